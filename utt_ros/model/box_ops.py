"""Box arithmetic in PyTorch. The last axis holds the corners (x0, y0, x1, y1)."""

import torch
from torch import Tensor


def convert_to_center_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Convert corners (..., 4) to the center (..., 2) and the size (..., 2)."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def convert_to_corners(center: Tensor, size: Tensor) -> Tensor:
    """Convert the center (..., 2) and the size (..., 2) to corners (..., 4)."""
    return torch.cat([center - size / 2, center + size / 2], -1)


def apply_box_deltas(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Move each box by `deltas[:2]` of its size, and scale it by `exp(deltas[2:])`."""
    center, size = convert_to_center_size(boxes)
    return convert_to_corners(center + deltas[..., :2] * size, size * deltas[..., 2:].clamp(-2, 2).exp())
