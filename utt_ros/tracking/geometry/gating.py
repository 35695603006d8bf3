"""Reliable 3D fixes of people, and the speed limit that rules out pairs of them."""

import numpy as np
from numpy.linalg import norm

from utt_ros.boxes import Array

# `point` and `camera` are in the fixed frame if `is_fixed_frame`. `range_error` is a standard deviation.
FIX_DTYPE = np.dtype(
    [
        ("time", float),
        ("point", float, 3),
        ("camera", float, 3),
        ("range_error", float),
        ("is_fixed_frame", bool),
    ]
)
NO_FIX = np.array((np.nan, [np.nan] * 3, [0] * 3, 0, False), FIX_DTYPE)[()]

MAX_PERSON_SPEED = 3.0  # m/s: a running person
MAX_CAMERA_SPEED = 1.5  # m/s, added when the camera's pose is unknown
GATE_SIGMAS = 2.0
# Meters by which the center of the visible surface can jump: in range, and in any direction.
RANGE_TOLERANCE, POSITION_TOLERANCE = 0.3, 1.0


def find_unreachable_pairs(earlier: Array, later: Array) -> Array:
    """Test whether moving from each of N fixes to each of M fixes exceeds the speed limit: (N, M).

    A missing fix rules out nothing. Without the camera's pose only ranges are compared, since they are
    invariant to rotation.
    """
    start, elapsed = earlier[:, None], later["time"] - earlier["time"][:, None]
    is_fixed_frame = start["is_fixed_frame"] & later["is_fixed_frame"]
    max_distance = (MAX_PERSON_SPEED + MAX_CAMERA_SPEED * ~is_fixed_frame) * elapsed
    max_distance += GATE_SIGMAS * (start["range_error"] + later["range_error"])
    viewpoint = np.where(is_fixed_frame[..., None], later["camera"], start["camera"])
    later_range = norm(later["point"] - later["camera"], axis=-1)
    range_change = abs(norm(start["point"] - viewpoint, axis=-1) - later_range)
    distance = is_fixed_frame * norm(start["point"] - later["point"], axis=-1)
    excess = np.fmax(range_change - RANGE_TOLERANCE, distance - POSITION_TOLERANCE)
    return np.asarray((elapsed > 0) & (excess > max_distance))
