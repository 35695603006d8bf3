"""The relief of a box's depth, which tells a person from a picture of one.

A body stands out from whatever shows beside its head and limbs. A printed or displayed figure lies in one
plane with its surroundings.
"""

import numpy as np

from utt_ros.boxes import Array
from utt_ros.tracking.geometry.surface import create_grid, sample_depth

# Meters. A body against a wall or on the floor stands out by 0.2 m or more, and so by over 0.1 m from the
# best plane.
MAX_PICTURE_RELIEF = 0.06
MAX_RESOLVED_RANGE = 5.0  # meters, beyond which a sensor's smoothing can merge a body with a wall
CELL_COUNT, CELL_SIDE = 8, 3  # cells along each side of a box, and samples along each side of a cell
SIDE_MARGIN = 0.1  # box widths; a torso that fills its box is flat too, but ends there
_SCENE_SAMPLE_STEP = 31  # pixels

_SIDE = CELL_COUNT * CELL_SIDE
_POINTS = (
    create_grid(-SIDE_MARGIN, 1 + SIDE_MARGIN, 0.02, 0.98, _SIDE, _SIDE)
    .reshape(CELL_COUNT, CELL_SIDE, CELL_COUNT, CELL_SIDE, 2)
    .swapaxes(1, 2)
    .reshape(CELL_COUNT**2, CELL_SIDE**2, 2)
)
_DESIGN = np.c_[_POINTS.mean(1), np.ones(CELL_COUNT**2)]
_PLANE_PROJECTION = _DESIGN @ np.linalg.pinv(_DESIGN)  # a plane's inverse depth is linear in the pixel


def compute_reliefs(depth: Array, boxes: Array) -> Array:
    """Return the deviation (N, cells) of each box from a plane, in meters, or NaN if it is unknown."""
    samples = sample_depth(depth, boxes, _POINTS.reshape(-1, 2)).reshape(len(boxes), *_POINTS.shape[:2])
    medians = np.median(samples, axis=2)
    is_resolved = ((medians > 0) & (medians <= MAX_RESOLVED_RANGE)).all(1) & _has_shape(depth)
    medians = np.where(is_resolved[:, None], medians, np.nan)
    return np.asarray(abs(1 / medians - 1 / medians @ _PLANE_PROJECTION) * medians**2)


def is_flat(relief: Array, *, was_flat: bool) -> bool:
    """Test one box's `relief`. A known picture is judged by the mean, since stereo errors come in patches."""
    return bool((relief.mean() if was_flat else relief.max()) < MAX_PICTURE_RELIEF)


def _has_shape(depth: Array) -> bool:
    """Test that `depth` is a measurement, and not one constant that stands in for a known range."""
    samples = depth[::_SCENE_SAMPLE_STEP, ::_SCENE_SAMPLE_STEP]
    return len(np.unique(samples[np.isfinite(samples) & (samples > 0)])) > 1
