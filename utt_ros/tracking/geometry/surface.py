"""Selection of an object's depth among the depths in its box.

The object is the surface that fills the center of the box and ends at its edges. A wall behind it, a post
across it and a person in front of it all continue outside the box.
"""

import numpy as np

from utt_ros.boxes import Array, get_size

MIN_DEPTH, MAX_DEPTH = 0.1, 100.0  # meters; any other value means no measurement
SATURATED_MILLIMETERS = 65000  # from which a 16-bit value is a sensor's code for no measurement
BIN_WIDTH = 0.15  # meters, at short range. One surface may span three bins
LINEAR_RANGE = 4.0  # meters, beyond which the bins grow with depth, as sensor noise does
BIN_COUNT = int(LINEAR_RANGE / BIN_WIDTH * np.log1p(MAX_DEPTH / LINEAR_RANGE)) + 2
OUTSIDE_PENALTY = 3.0  # weight of a surface's fraction outside the box, relative to its fraction inside
MIN_SURFACE_SCORE = 0.09  # a wall around an object that has no depth scores lower
RELIABLE_SURFACE_SCORE = 0.2  # a reliable surface also scores twice as high as any other
EXPECTED_DEPTH_GAIN = 4.0
ROBOT_RANGE = 1.0  # meters within which a surface may be a part of the robot
_NEAR_BIN_COUNT = int(LINEAR_RANGE / BIN_WIDTH * np.log1p(ROBOT_RANGE / LINEAR_RANGE)) + 1
# Fractions of the box's columns and of its rows that a surface within `ROBOT_RANGE` must reach.
MIN_NEAR_WIDTH, MIN_NEAR_HEIGHT = 0.6, 0.8
MIN_CORE_FRACTION = 0.15  # of valid samples at the box's center, below which the object itself has no depth
MAX_BORDER_FRACTION = 0.5  # of the valid samples at the box's sides; a surface with more is the background


def create_grid(left: float, right: float, top: float, bottom: float, columns: int, rows: int) -> Array:
    """Return one jittered point per cell, so that no regular pattern of missing depth covers all points."""
    cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 2)
    fractions = (cells + np.random.default_rng(0).random(cells.shape)) / [columns, rows]
    return np.asarray([left, top] + fractions * [right - left, bottom - top])


# In box sizes. The floor has the depth of the feet, so nothing is sampled beside or below them.
_COLUMN_COUNT, _ROW_COUNT = 12, 16
_INSIDE = create_grid(0, 1, 0, 0.9, _COLUMN_COUNT, _ROW_COUNT)
_IS_CORE = (abs(_INSIDE - [0.5, 0.4]) < [0.2, 0.2]).all(1)
_IS_BORDER = (abs(_INSIDE[:, 0] - 0.5) > 0.35) & (_INSIDE[:, 1] < 0.7)
_STRIPS = [
    create_grid(-0.3, -0.1, 0, 0.7, 2, 12),
    create_grid(1.1, 1.3, 0, 0.7, 2, 12),
    create_grid(0, 1, -0.15, -0.05, 12, 2),
]
_POINTS = np.concatenate([_INSIDE, *_STRIPS])
_REGIONS = np.repeat(np.arange(4), [len(points) for points in (_INSIDE, *_STRIPS)])
_CENTER_WEIGHTS = np.exp(-0.5 * (((_INSIDE - [0.5, 0.45]) / [0.3, 0.4]) ** 2).sum(1))
_WEIGHTS = np.concatenate(
    [_CENTER_WEIGHTS / _CENTER_WEIGHTS.sum(), *(np.full(len(strip), 1 / len(strip)) for strip in _STRIPS)]
)


def estimate_object_depths(
    depth: Array, boxes: Array, expected_depths: Array | None = None
) -> tuple[Array, Array]:
    """Return the depth of N boxes in meters, or NaN, and whether each depth is reliable.

    A surface near `expected_depths` (N,), where that is not NaN, scores higher.
    """
    samples = sample_depth(depth, boxes, _POINTS)
    is_valid = samples > 0
    bins = _convert_to_bins(samples).astype(int)
    cells = (np.arange(len(boxes))[:, None] * 4 + _REGIONS) * BIN_COUNT + bins
    counts = np.bincount(cells.ravel(), (is_valid * _WEIGHTS).ravel(), len(boxes) * 4 * BIN_COUNT)
    counts = counts.reshape(-1, 4, BIN_COUNT)
    fractions = counts + np.roll(counts, 1, -1) + np.roll(counts, -1, -1)
    fractions = fractions / (counts.sum(2).max(1)[:, None, None] + 1e-9)  # invariant to uniform dropout
    inside, outside = fractions[:, 0], fractions[:, 1:].max(1)
    scores = inside**2 / (inside + OUTSIDE_PENALTY * outside + 1e-9)
    scores[:, :_NEAR_BIN_COUNT] *= _find_spanning_surfaces(bins, is_valid)
    is_expected = (
        expected_depths is not None
        and abs(np.arange(BIN_COUNT) + 0.5 - _convert_to_bins(expected_depths)[:, None]) <= 2
    )
    weighted_scores = scores * np.where(is_expected, EXPECTED_DEPTH_GAIN, 1)
    best_bins = weighted_scores.argmax(1)[:, None]
    best_scores = np.take_along_axis(scores, best_bins, 1)[:, 0]
    second_scores = (scores * (abs(np.arange(BIN_COUNT) - best_bins) > 3)).max(1)
    is_member = is_valid & (_REGIONS == 0) & (abs(bins - best_bins) <= 1)
    medians = np.sort(np.where(is_member, samples, np.inf), 1)[np.arange(len(boxes)), is_member.sum(1) // 2]
    is_reliable = best_scores >= np.maximum(RELIABLE_SURFACE_SCORE, 2 * second_scores)
    has_depth = (weighted_scores.max(1) >= MIN_SURFACE_SCORE) & ~_find_backgrounds(is_member, is_valid)
    return np.where(has_depth, medians, np.nan), is_reliable & has_depth


def convert_to_meters(values: Array) -> Array:
    """Convert uint16 millimeters or float meters to meters, with 0 for no measurement."""
    meters = values * 0.001 * (values < SATURATED_MILLIMETERS) if values.dtype.kind == "u" else values
    return np.where((meters >= MIN_DEPTH) & (meters <= MAX_DEPTH), meters, 0).astype(float)


def _find_spanning_surfaces(bins: Array, is_valid: Array) -> Array:
    """Test whether the surface at each near bin spans each box, as an arm or a mast of the robot does not."""
    inside_bins = np.where(is_valid, bins, -BIN_COUNT)[:, None, : len(_INSIDE)]
    is_member = abs(inside_bins - np.arange(_NEAR_BIN_COUNT)[:, None]) <= 1
    grid = is_member.reshape(-1, _NEAR_BIN_COUNT, _ROW_COUNT, _COLUMN_COUNT)
    return np.asarray((grid.any(2).mean(2) >= MIN_NEAR_WIDTH) & (grid.any(3).mean(2) >= MIN_NEAR_HEIGHT))


def _find_backgrounds(is_member: Array, is_valid: Array) -> Array:
    """Test whether each box's chosen surface only surrounds an object that has no depth."""
    is_member, is_valid = is_member[:, : len(_INSIDE)], is_valid[:, : len(_INSIDE)]
    border_count = is_valid[:, _IS_BORDER].sum(1)
    is_hollow = is_valid[:, _IS_CORE].mean(1) < MIN_CORE_FRACTION * border_count / _IS_BORDER.sum()
    return np.asarray(is_hollow & (is_member[:, _IS_BORDER].sum(1) > MAX_BORDER_FRACTION * border_count))


def _convert_to_bins(depths: Array) -> Array:
    return np.asarray(LINEAR_RANGE / BIN_WIDTH * np.log1p(depths / LINEAR_RANGE))


def sample_depth(depth: Array, boxes: Array, box_points: Array) -> Array:
    """Return meters (N, P) at `box_points` (P, 2), in box sizes, with 0 for none or outside the image."""
    points = np.floor(boxes[:, None, :2] + get_size(boxes)[:, None] * box_points).astype(int)
    x, y = points[..., 0], points[..., 1]
    is_inside = (x >= 0) & (y >= 0) & (x < depth.shape[1]) & (y < depth.shape[0])
    return np.asarray(is_inside * convert_to_meters(depth[y * is_inside, x * is_inside]))
