"""Box geometry in NumPy.

Inside the package a box is its corners `x0, y0, x1, y1`, in pixels counted from 0, along the last axis.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # (H, W, 3) uint8, BGR

EMPTY_BOX = np.zeros(4, np.float32)
MIN_IN_VIEW_FRACTION = 0.1  # of a box's area
_MIN_UNION_AREA = 1e-9  # keeps the IoU of two empty boxes at 0
_EDGE_MARGIN = 0.005  # of the image's side; a box this close to an edge is truncated by it
_EDGE_LIMITS = _EDGE_MARGIN - np.array([0, 0, 1, 1])


def from_xywh(boxes: ArrayLike) -> Array:
    """Convert top-left corners and sizes to corners."""
    values = np.asarray(boxes, np.float32)
    return np.concatenate([values[..., :2], values[..., :2] + values[..., 2:]], axis=-1)


def to_xywh(boxes: Array) -> Array:
    """Convert corners to top-left corners and sizes."""
    return np.concatenate([boxes[..., :2], get_size(boxes)], axis=-1)


def stack_boxes(boxes: Sequence[Array]) -> Array:
    """Stack N >= 0 boxes into an array (N, 4)."""
    return np.array(boxes, np.float32).reshape(-1, 4)


def from_center_size(centers: Array, sizes: Array) -> Array:
    """Convert centers and sizes to corners."""
    half_sizes = sizes / 2
    return np.concatenate([centers - half_sizes, centers + half_sizes], axis=-1, dtype=np.float32)


def get_center(boxes: Array) -> Array:
    """Return the x and y of each center: (..., 4) -> (..., 2)."""
    centers: Array = (boxes[..., :2] + boxes[..., 2:]) / 2
    return centers


def get_size(boxes: Array) -> Array:
    """Return each width and height: (..., 4) -> (..., 2)."""
    extent: Array = boxes[..., 2:] - boxes[..., :2]
    return extent


def compute_area(boxes: Array) -> Array:
    """Return each area, or 0 for an inverted box: (..., 4) -> (...)."""
    extent = np.maximum(get_size(boxes), 0)
    return np.asarray(extent[..., 0] * extent[..., 1])


def clip_boxes(boxes: Array, width: float, height: float) -> Array:
    """Clip boxes to an image of `width` by `height` pixels."""
    limits = np.array([width, height, width, height], np.float32)
    return np.asarray(np.minimum(np.maximum(boxes, 0), limits))


def clip_to_image(boxes: Array, image: Image) -> Array:
    """Clip boxes to `image`, keeping each side at least 2 pixels long."""
    return clip_to_size(boxes, image.shape[1], image.shape[0])


def clip_to_size(boxes: Array, width: int, height: int) -> Array:
    """Apply `clip_to_image` for an image of `width` by `height` pixels."""
    limits = np.array([width - 2, height - 2, width, height], np.float32)
    clipped: Array = np.minimum(np.maximum(boxes, 0), limits)
    np.maximum(clipped[..., 2:], clipped[..., :2] + 2, out=clipped[..., 2:])
    return clipped


def find_truncated_edges(boxes: Array, width: int, height: int) -> Array:
    """Test whether each box touches the image's left, top, right and bottom edge: (..., 4) -> (..., 4)."""
    return np.asarray(boxes / np.array([width, height, -width, -height]) < _EDGE_LIMITS)


def find_boxes_in_view(boxes: Array, image_size: tuple[int, int]) -> Array:
    """Test whether enough of each box is inside an image of that width and height."""
    return np.asarray(
        compute_area(clip_boxes(boxes, *image_size)) > MIN_IN_VIEW_FRACTION * compute_area(boxes)
    )


def find_smallest_box_at(boxes: Array, point: ArrayLike) -> int | None:
    """Return the index of the smallest of (N, 4) boxes that contains `point` (2,), if any does."""
    rows = np.flatnonzero(((boxes[:, :2] <= point) & (boxes[:, 2:] >= point)).all(1))
    return int(rows[compute_area(boxes[rows]).argmin()]) if len(rows) else None


def compute_intersection(first: Array, second: Array) -> Array:
    """Return the common area of each pair: (N, 4), (M, 4) -> (N, M)."""
    rows, columns = first.T[:, :, None], np.ascontiguousarray(second.T)[:, None]
    extents = np.minimum(rows[2:], columns[2:], order="C") - np.maximum(rows[:2], columns[:2], order="C")
    np.maximum(extents, 0, out=extents)
    return np.asarray(extents[0] * extents[1])


def compute_iou(first: Array, second: Array) -> Array:
    """Return the intersection over union of each pair: (N, 4), (M, 4) -> (N, M)."""
    common_areas = compute_intersection(first, second)
    return np.asarray(
        common_areas
        / np.maximum(
            compute_area(first)[:, None] + compute_area(second)[None] - common_areas, _MIN_UNION_AREA
        )
    )


def compute_max_iou(box: Array, others: Array) -> float:
    """Return the highest IoU of `box` with `others`, which is one box or (M, 4)."""
    return float(compute_iou(box[None], others.reshape(-1, 4)).max(initial=0))


def transform_boxes(boxes: Array, affine: Array) -> Array:
    """Apply a (2, 3) affine map. The boxes stay axis-aligned, and a rotation does not enlarge them."""
    linear = affine[:, :2]
    return from_center_size(
        get_center(boxes) @ linear.T + affine[:, 2], np.sqrt(get_size(boxes) ** 2 @ linear.T**2)
    )
