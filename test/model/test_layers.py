import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st

from utt_ros.model.config import ModelConfig
from utt_ros.model.correlation import apply_correlation_attention
from utt_ros.model.layers import Attention
from utt_ros.model.roi_align import apply_roi_align
from utt_ros.model.target_decoder import TargetDecoder
from utt_ros.model.target_transformer import TargetTransformer

SIDES, BINS = st.integers(1, 12), st.integers(1, 7)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 2**32), st.tuples(SIDES, SIDES), st.tuples(BINS, BINS), st.integers(1, 8))
def test_roi_align_matches_torchvision_inside_and_outside_feature_map(seed, shape, bins, sampling_ratio):
    generator = torch.Generator().manual_seed(seed)
    features = torch.randn(2, 3, *shape, generator=generator)
    top_left, size = 16 * torch.rand(2, 2, 5, 2, generator=generator)
    boxes = torch.cat([top_left - 4, top_left - 4 + size], -1)
    expected = torchvision.ops.roi_align(
        features, list(boxes), bins, sampling_ratio=sampling_ratio, aligned=True
    )
    actual = apply_roi_align(features, boxes, bins, sampling_ratio)
    torch.testing.assert_close(actual.flatten(0, 1), expected.flatten(2).transpose(1, 2), atol=1e-4, rtol=0)


def test_correlation_attention_scales_features_by_1x1_kernel_response():
    torch.manual_seed(0)
    targets, search = torch.randn(3, 16), torch.randn(3, 16, 4, 5)
    actual = apply_correlation_attention(targets, search.flatten(2).transpose(1, 2))
    for target, features, attended in zip(targets, search, actual, strict=True):
        response = torch.nn.functional.conv2d(features, target.reshape(1, 16, 1, 1)) / np.sqrt(16)
        torch.testing.assert_close(attended.T.reshape(16, 4, 5), response * features)


def test_attend_to_frame_matches_cross_attention():
    torch.manual_seed(0)
    attention, queries, frame = Attention(16, 4), torch.randn(2, 3, 16), torch.randn(2, 20, 16)
    torch.testing.assert_close(attention.attend_to_frame(queries, frame), attention(queries, frame, frame))


@pytest.mark.parametrize("attention", ["correlation", "cross"])
def test_padding_does_not_change_target_estimates(attention):
    torch.manual_seed(0)
    config = ModelConfig(attention=attention)
    decoder, transformer = TargetDecoder(config), TargetTransformer(config)
    search, vectors, top_left = torch.randn(1, 96, 16, 16), torch.randn(1, 8, 96), 80 * torch.rand(1, 8, 2)
    proposals = torch.cat([top_left, top_left + 40], -1)

    def predict_first_three_targets(slot_count, target_count):
        mask = (torch.arange(slot_count) < target_count).float().reshape(1, 1, slot_count)
        estimate = transformer(
            decoder(vectors[:, :slot_count], search), search, proposals[:, :slot_count], mask
        )[-1]
        return torch.cat([estimate.boxes[0, :3], estimate.logits[0, :3, None]], -1)

    expected = predict_first_three_targets(3, target_count=3)
    torch.testing.assert_close(predict_first_three_targets(8, target_count=3), expected, atol=1e-4, rtol=0)
    # Unmasked targets do change the estimates.
    assert (predict_first_three_targets(8, target_count=8) - expected).abs().max() > 1e-3
