"""A center heat map with edge distances: the person head, and the proposal decoder's output layer."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from utt_ros.model.layers import compute_cell_centers, create_conv_block, flatten_positions

_HIDDEN_CHANNELS = 64
_PRIOR_EDGE_DISTANCE = 24.0  # pixels from a center to an edge; the regression's initial value
PRIOR_LOGIT = -4.5  # nearly every position is background


class Candidates(NamedTuple):
    """Scored boxes, before duplicates are suppressed."""

    logits: Tensor  # (B, P)
    boxes: Tensor  # (B, P, 4) in pixels


class CenterHead(nn.Module):
    """Predict one candidate for each position of a feature map."""

    def __init__(self, input_channels: int, stride: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.stride = stride
        self.tower = nn.Sequential(
            create_conv_block(input_channels, _HIDDEN_CHANNELS),
            *(create_conv_block(_HIDDEN_CHANNELS, _HIDDEN_CHANNELS, 3, dilation) for dilation in dilations),
        )
        self.out = nn.Conv2d(_HIDDEN_CHANNELS, 5, 1)

    def forward(self, features: Tensor) -> Candidates:
        """Map features (B, C, H, W) to HW candidates."""
        return self.predict_candidates(self.tower(features))

    def predict_candidates(self, features: Tensor) -> Candidates:
        """Map the tower's output (B, 64, H, W) to HW candidates."""
        outputs = flatten_positions(self.out(features)).float()
        boxes = decode_boxes(outputs[..., 1:], features, self.stride)
        return Candidates(outputs[..., 0] + PRIOR_LOGIT, boxes)


def decode_boxes(log_distances: Tensor, features: Tensor, stride: int) -> Tensor:
    """Convert each position's log distances to four edges (B, HW, 4) to corners, for a map (B, C, H, W)."""
    distances = _PRIOR_EDGE_DISTANCE * log_distances.clamp(max=4).exp()
    centers = compute_cell_centers(features, stride)
    return torch.cat([centers - distances[..., :2], centers + distances[..., 2:]], -1)
