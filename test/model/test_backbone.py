"""The backbone's stages, with random weights."""

import pytest
import timm
import torch
from safetensors.torch import load_file

from utt_ros.model.backbone import Backbone, create_timm_trunk
from utt_ros.model.config import LEGACY_LAYOUT_ARCHITECTURE, ModelConfig
from utt_ros.model.files import resolve_weights_path

MOBILENETS = timm.list_models("mobilenetv3*", exclude_filters=[LEGACY_LAYOUT_ARCHITECTURE])


@pytest.mark.parametrize("stride", [8, 16])
@pytest.mark.parametrize("architecture", [*MOBILENETS, "resnet18"])
def test_feature_maps_have_expected_strides(architecture, stride):
    config = ModelConfig(backbone=f"timm/{architecture}", stride=stride)
    backbone = Backbone(config, create_timm_trunk(config, pretrained=False)).eval()
    with torch.no_grad():
        features = backbone(torch.zeros(1, 64, 96, 3))
    assert [level.shape[2:] for level in features.levels] == [(8, 12), (4, 6), (2, 3)]
    assert features.search.shape == (1, config.channels, 64 // stride, 96 // stride)


def test_large_trunk_tensors_match_shipped_weights():
    trunk = create_timm_trunk(ModelConfig(), pretrained=False)
    expected = {
        name.removeprefix("backbone.trunk."): tensor.shape
        for name, tensor in load_file(resolve_weights_path("light")).items()
        if name.startswith("backbone.trunk.")
    }
    assert {name: tensor.shape for name, tensor in trunk.state_dict().items()} == expected
