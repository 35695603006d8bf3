"""The shared backbone: one forward pass per image serves detection and both tracking modes."""

from typing import Any, NamedTuple

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

from utt_ros.errors import UttError
from utt_ros.model.config import LEGACY_LAYOUT_ARCHITECTURE, ModelConfig, parse_architecture
from utt_ros.model.files import HUB_WEIGHTS, fetch_pretrained_model
from utt_ros.model.layers import create_conv_block


class Features(NamedTuple):
    """The backbone's output for a batch of images."""

    levels: list[Tensor]  # the trunk's maps at strides 8, 16 and 32
    search: Tensor  # (B, C, H, W) at the model's stride: the paper's R and S


class InputNormalisation(nn.Module):
    """Convert images to network input: (B, H, W, 3) BGR from 0 to 255 -> (B, 3, H, W) RGB."""

    mean: Tensor
    gain: Tensor

    def __init__(self, mean: Any = IMAGENET_DEFAULT_MEAN, std: Any = IMAGENET_DEFAULT_STD) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).reshape(3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / (255 * torch.tensor(std).reshape(3, 1, 1)), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images.float().permute(0, 3, 1, 2).flip(1) - self.mean) * self.gain


def create_timm_trunk(config: ModelConfig, pretrained: bool) -> Any:
    """Create the feature stages of the classifier `config.backbone`. Only `pretrained` can need the Hub."""
    architecture = parse_architecture(config.backbone)
    if not (architecture.startswith(("resnet", "mobilenetv3")) and timm.is_model(architecture)):
        raise UttError(
            f"model.backbone must be one of timm's ResNets or MobileNetV3s, not {config.backbone!r}"
        )
    config_overlay = (
        {"file": fetch_pretrained_model(config.backbone, config.revision, (HUB_WEIGHTS,)) / HUB_WEIGHTS}
        if pretrained
        else {}
    )
    classifier: Any = timm.create_model(architecture, pretrained, pretrained_cfg_overlay=config_overlay)
    return _Stages(classifier)


def _find_stage_ends(classifier: Any) -> tuple[int, int, int]:
    """Return the exclusive end indices in a MobileNetV3's `blocks` of the stages at strides 8, 16 and 32."""
    if classifier.pretrained_cfg["architecture"] == LEGACY_LAYOUT_ARCHITECTURE:
        return 3, 5, 6
    ends = {feature["reduction"]: feature["stage"] for feature in classifier.feature_info}
    return ends[8], ends[16], ends[32] - 1  # the last block only expands the channels


class _Stages(nn.Module):
    """The last three feature stages of a ResNet or a MobileNet."""

    def __init__(self, classifier: Any) -> None:
        super().__init__()
        if hasattr(classifier, "blocks"):
            stem = [classifier.conv_stem, classifier.bn1]
            blocks, (end8, end16, end32) = classifier.blocks, _find_stage_ends(classifier)
            stages = [[*stem, *blocks[:end8]], blocks[end8:end16], blocks[end16:end32]]
        else:
            stem = [classifier.conv1, classifier.bn1, classifier.act1, classifier.maxpool, classifier.layer1]
            stages = [[*stem, classifier.layer2], [classifier.layer3], [classifier.layer4]]
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)

    def forward(self, image: Tensor) -> list[Tensor]:
        return [image := stage(image) for stage in self.stages]


class Backbone(nn.Module):
    """A pretrained trunk, and a neck that merges its stages top-down into one feature map."""

    def __init__(self, config: ModelConfig, trunk: nn.Module) -> None:
        super().__init__()
        self.normalise = InputNormalisation()
        self.trunk = trunk.requires_grad_(not config.frozen_backbone)
        with torch.no_grad():
            self.level_channels = [level.shape[1] for level in trunk.eval()(torch.zeros(1, 3, 64, 64))[-3:]]
        lateral_channels = self.level_channels[::-1][: 3 if config.stride == 8 else 2]
        channels = config.channels
        self.laterals = nn.ModuleList(
            create_conv_block(input_channels, channels, 1)[:2] for input_channels in lateral_channels
        )
        self.blocks = nn.ModuleList(create_conv_block(channels, channels) for _ in lateral_channels[2:])
        self.out = nn.Sequential(nn.ReLU(), *create_conv_block(channels, channels)[:2])

    def forward(self, images: Tensor) -> Features:
        """Encode BGR images (B, H, W, 3) with values from 0 to 255. H and W are multiples of 32."""
        levels = self.trunk(self.normalise(images))[-3:]
        merged = self.laterals[0](levels[-1])
        for index, lateral in enumerate(self.laterals[1:]):
            if index:
                merged = self.blocks[index - 1](merged)
            merged = functional.interpolate(merged, scale_factor=2.0) + lateral(levels[-2 - index])
        return Features(levels, self.out(merged))
