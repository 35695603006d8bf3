"""The target model fitted at run time, an addition to the paper that feeds the proposal decoder.

It has two parts: a 1×1 kernel from ridge regression, which discriminates the target from the background,
and a small template, which preserves the spatial layout that a single vector loses.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from utt_ros.model.box_ops import convert_to_center_size
from utt_ros.model.config import TEMPLATE_BINS, ModelConfig
from utt_ros.model.layers import (
    compute_cell_centers,
    create_conv_block,
    flatten_positions,
    unflatten_positions,
)
from utt_ros.model.roi_align import apply_roi_align

_RIDGE_PENALTY = 0.05  # λ, relative to XᵀX of unit vectors summed over a crop
_LABEL_STD = 0.2  # the label's standard deviation, in target sizes


class TargetSample(NamedTuple):
    """The target's statistics in one crop. Samples can be averaged, and the kernel solved from the mean."""

    template: Tensor  # (B, 16, C)
    gram: Tensor  # (B, C, C): XᵀX + λI
    moment: Tensor  # (B, C): Xᵀy


def create_gaussian_label(features: Tensor, boxes: Tensor, stride: int) -> Tensor:
    """Create the kernel's regression target, 1 at each box's center: (B, C, H, W), (B, 4) -> (B, HW)."""
    center, size = convert_to_center_size(boxes.unsqueeze(1))
    offsets = (compute_cell_centers(features, stride) - center) / (_LABEL_STD * size).clamp(min=stride / 2)
    return torch.exp(-0.5 * (offsets * offsets).sum(-1))


class TargetModel(nn.Module):
    """A learned projection to the feature space in which the kernel and the template are fitted."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.stride = config.stride
        self.projection = nn.Sequential(nn.ReLU(), *create_conv_block(config.channels, config.channels)[:2])

    def forward(self, features: Tensor) -> Tensor:
        """Project `features` to unit length at each position: (B, C, H, W) -> (B, C, H, W)."""
        projected = flatten_positions(self.projection(features)).float()
        return unflatten_positions(
            projected / ((projected * projected).sum(-1, keepdim=True) + 1e-6).sqrt(), features
        )

    def compute_sample(self, projected_features: Tensor, boxes: Tensor) -> TargetSample:
        """Compute the statistics of `boxes` (B, 4), in pixels, in `projected_features` (B, C, H, W)."""
        with torch.autocast(projected_features.device.type, enabled=False):
            points = flatten_positions(projected_features)
            label = create_gaussian_label(projected_features, boxes, self.stride).unsqueeze(1)
            return TargetSample(
                template=apply_roi_align(
                    projected_features, boxes.unsqueeze(1) / self.stride, TEMPLATE_BINS
                ).squeeze(1),
                gram=points.transpose(1, 2) @ points
                + _RIDGE_PENALTY
                * torch.eye(int(projected_features.shape[1]), device=projected_features.device),
                moment=(label @ points).squeeze(1),
            )

    @staticmethod
    def compute_responses(projected_features: Tensor, template: Tensor, kernel: Tensor) -> Tensor:
        """Correlate with the kernel, then with each cell of the template: -> (B, 1 + 16, H, W)."""
        responses = flatten_positions(projected_features) @ torch.cat(
            [kernel.unsqueeze(1), template], 1
        ).transpose(1, 2)
        return unflatten_positions(responses, projected_features)
