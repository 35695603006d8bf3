"""RoIAlign as two matrix products, because TensorRT's parsers mishandle `RoiAlign` and `GridSample`."""

import torch
from torch import Tensor


def apply_roi_align(
    features: Tensor, boxes: Tensor, bins: tuple[int, int], sampling_ratio: int = 2
) -> Tensor:
    """Pool each box to (rows, columns) bins: (B, C, H, W), (B, N, 4) in cells -> (B, N, rows * columns, C).

    Equal to torchvision's with `aligned=True` and the same `sampling_ratio`.
    """
    batch_size, channels, height, width = features.shape
    row_weights = _compute_bin_weights(boxes[..., 1], boxes[..., 3], bins[0], sampling_ratio, int(height))
    column_weights = _compute_bin_weights(boxes[..., 0], boxes[..., 2], bins[1], sampling_ratio, int(width))
    rows = row_weights.flatten(1, 2) @ features.permute(0, 2, 3, 1).flatten(2)
    rows = rows.reshape(batch_size, -1, bins[0], width, channels)
    return (column_weights.unsqueeze(2) @ rows).flatten(2, 3)


def _compute_bin_weights(
    low: Tensor, high: Tensor, bin_count: int, sampling_ratio: int, cell_count: int
) -> Tensor:
    """Return each cell's weight in each bin along one axis: (B, N), (B, N) -> (B, N, bins, cells)."""
    point_count = bin_count * sampling_ratio
    steps = (torch.arange(point_count, device=low.device) + 0.5).reshape(
        bin_count, sampling_ratio, 1
    ) / point_count
    points = low[..., None, None, None] + (high - low)[..., None, None, None] * steps - 0.5
    is_inside = (points >= -1).float() * (points <= cell_count).float()
    distances = (points.clamp(0, cell_count - 1) - torch.arange(cell_count, device=low.device)).abs()
    return (torch.relu(1 - distances) * is_inside).mean(-2)
