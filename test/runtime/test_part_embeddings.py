"""`Networks.extract_part_embeddings` with the shipped descriptor."""

import shutil

import numpy as np
import pytest
import torch

from utt_ros.datasets import open_dataset
from utt_ros.errors import UttError
from utt_ros.model.companions import DESCRIPTOR_FILE
from utt_ros.model.descriptor import EMBEDDING_SIZE, PART_COUNT, compute_part_overlap, compute_similarity
from utt_ros.runtime.networks import Networks

IMAGE = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)


@pytest.fixture(scope="module")
def networks():
    return Networks("light", "torch", None)


@pytest.fixture(scope="module")
def sequence(data):
    return open_dataset(data / "mot/val/PETS09-S2L1")[0]


def test_degenerate_boxes_give_unit_embeddings(networks):
    boxes = np.float32([[-50, -50, 40, 300], [0, 0, 40, 240], [9.5, 5, 11.5, 99], [400, 300, 500, 400]])
    embeddings, fractions = networks.extract_part_embeddings(IMAGE, boxes)
    assert (embeddings.shape, fractions.shape) == ((4, PART_COUNT, EMBEDDING_SIZE), (4, PART_COUNT))
    assert embeddings.dtype == fractions.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=-1), 1, atol=1e-4)
    np.testing.assert_array_equal(embeddings[0], embeddings[1])  # the first box is clipped to the second
    assert 0 <= fractions.min() <= fractions.sum(1).max() <= 1 + 1e-5


def test_invalid_descriptor_beside_weights_is_an_error(networks, tmp_path):
    shutil.copyfile(networks.weights_path, tmp_path / "model.safetensors")
    (tmp_path / DESCRIPTOR_FILE).write_bytes(b"truncated")
    with pytest.raises(UttError, match=f"{DESCRIPTOR_FILE} is damaged"):
        Networks(str(tmp_path), "torch", None)


HALF_BODY_MISS = pytest.mark.xfail(
    reason="the shipped descriptor is not yet accurate on half a body", strict=True
)


@pytest.mark.parametrize(
    ("top", "bottom", "gain", "hidden_part"),
    [
        (0, 1, 0.5, None),
        pytest.param(0, 0.5, 1, 3, marks=HALF_BODY_MISS),
        pytest.param(0.5, 1, 1, 0, marks=HALF_BODY_MISS),
    ],
)
def test_dimmed_or_truncated_person_matches_earlier_view(top, bottom, gain, hidden_part, networks, sequence):
    frame_gap = 7  # one second
    first_image, *_, last_image = sequence.frames(0, frame_gap + 1)
    first_labels, last_labels = sequence.labels(0), sequence.labels(frame_gap)
    boxes = last_labels.boxes.copy()
    boxes[:, [1, 3]] = boxes[:, [1]] + (boxes[:, [3]] - boxes[:, [1]]) * [top, bottom]
    (queries, query_fractions), (gallery, gallery_fractions) = (
        map(torch.from_numpy, networks.extract_part_embeddings(*arguments))
        for arguments in (((gain * last_image).astype(np.uint8), boxes), (first_image, first_labels.boxes))
    )
    similarity = compute_similarity(
        queries, gallery, compute_part_overlap(query_fractions, gallery_fractions)
    )
    assert len(boxes) == 3
    assert first_labels.ids[similarity.argmax(1).numpy()].tolist() == last_labels.ids.tolist()
    assert gallery_fractions.min() > 0.1
    if hidden_part is not None:
        assert query_fractions[:, hidden_part].max() < 0.05
