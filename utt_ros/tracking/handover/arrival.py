"""Evidence, as log odds, that a track of one camera continues the target's path from another camera."""

from math import log, pi

import numpy as np
from scipy.linalg import null_space

from utt_ros.boxes import Array, get_center
from utt_ros.tracking.geometry.position_state import PositionState

# On one robot, whoever leaves an image by its right side enters the next by its left.
SIDE_FRACTION = 1 / 3  # of the image's width
SIDE_LOG_ODDS = 1.4  # the highest value tried that took no stranger in crossings of training video
SIDE_TIMEOUT = 4.0  # seconds since the target was seen; enough to walk through a blind spot
STRANGER_AREA = 50.0  # m² of ground over which another person's position is uniform: a camera's view to 8 m
MAX_POSITION_LOG_ODDS = 3.0  # so that appearance can still reject someone at the predicted position


def find_image_sides(boxes: Array, image_width: int) -> Array:
    """Return -1 for each box that is on the left side of the image, 1 on the right side, and otherwise 0."""
    fractions = get_center(boxes)[..., 0] / image_width
    return np.asarray(1 * (fractions > 1 - SIDE_FRACTION) - (fractions < SIDE_FRACTION))


def compute_position_log_odds(target: PositionState, time: float, candidate: PositionState) -> float:
    """Compare `candidate` with `target` at `time`. Return 0 unless both are in the fixed frame."""
    kalman_filter, measurement = target.kalman_filter, candidate.measurement
    if not (
        kalman_filter
        and kalman_filter.measurement.is_fixed_frame
        and measurement
        and measurement.is_fixed_frame
    ):
        return 0.0
    state, state_covariance = kalman_filter.predict(time)
    ground_axes = null_space(measurement.up[None])
    residual = (measurement.point - state[:3]) @ ground_axes
    covariance = state_covariance[:3, :3] + kalman_filter.measurement.covariance + measurement.covariance
    covariance = ground_axes.T @ covariance @ ground_axes
    log_density = -(
        residual @ np.linalg.solve(covariance, residual) + log(np.linalg.det(covariance))
    ) / 2 - log(2 * pi)
    return float(np.clip(log_density + log(STRANGER_AREA), 0, MAX_POSITION_LOG_ODDS))
