"""The center head's branch for classes other than `person`.

It shares no weights with the person branch, so training it changes neither people nor following. It also
reads the trunk's deeper levels, because the neck keeps only what those two tasks need.
"""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from utt_ros.model.backbone import Features
from utt_ros.model.center_head import PRIOR_LOGIT, decode_boxes
from utt_ros.model.config import ModelConfig
from utt_ros.model.layers import create_conv_block, flatten_positions

_HIDDEN_CHANNELS = 64
_CONTEXT_STRIDE = 16  # of the 3×3 convolutions, which would cost four times as much at stride 8


class ClassCandidates(NamedTuple):
    """One box for each position, with a score for each class."""

    logits: Tensor  # (B, P, classes)
    boxes: Tensor  # (B, P, 4) in pixels


class ClassHead(nn.Module):
    """Predict `config.custom_classes` at each position of the search feature map."""

    def __init__(self, config: ModelConfig, level_channels: list[int]) -> None:
        super().__init__()
        self.stride, hidden = config.stride, _HIDDEN_CHANNELS
        self.coarse = nn.Sequential(
            create_conv_block(level_channels[-1], hidden, 1),
            create_conv_block(hidden, hidden),
            create_conv_block(hidden, hidden, 3, 2),
        )
        self.lateral = create_conv_block(level_channels[-2], hidden, 1)
        self.context = nn.Sequential(
            create_conv_block(hidden, hidden), create_conv_block(hidden, hidden, 3, 2)[:2]
        )
        self.fine = nn.Conv2d(config.channels, hidden, 1, bias=False)
        self.out = nn.Conv2d(hidden, 4 + len(config.custom_classes), 1)

    def forward(self, features: Features) -> ClassCandidates:
        """Map the levels at strides 16 and 32, and the search features (B, C, H, W), to HW candidates."""
        coarse = functional.interpolate(self.coarse(features.levels[-1]), scale_factor=2.0)
        context = self.context(coarse + self.lateral(features.levels[-2]))
        context = functional.interpolate(context, scale_factor=_CONTEXT_STRIDE / self.stride, mode="bilinear")
        outputs = flatten_positions(self.out(functional.relu(context + self.fine(features.search)))).float()
        return ClassCandidates(
            outputs[..., 4:] + PRIOR_LOGIT, decode_boxes(outputs[..., :4], features.search, self.stride)
        )
