"""Positions of people from the ground plane, alone or as a check of their depth."""

from dataclasses import replace

import numpy as np

from utt_ros.boxes import Array
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.geometry.box_angles import BoxAngles
from utt_ros.tracking.geometry.camera_geometry import (
    BODY_SWAY,
    BOX_CENTER_ERROR,
    TRUNCATION_ERROR,
    CameraGeometry,
    PositionMeasurement,
)
from utt_ros.tracking.geometry.ground_range import PersonView, RangeEstimate
from utt_ros.tracking.geometry.position_state import PositionState

EDGE_MARGIN = 0.015  # of the image's side; the box of a truncated person can end this far inside the edge


def measure_on_ground(
    state: PositionState, box: Array, frame: Frame, depth_measurement: PositionMeasurement | None
) -> tuple[PositionState, PositionMeasurement | None]:
    """Return `state` with the height that `box` shows, and the measurement to use.

    That is `depth_measurement` if the ground agrees with it. Otherwise it is the nearer of the two, which is
    the safe one to drive by, with a covariance that covers both.
    """
    geometry = frame.geometry
    assert geometry is not None
    assert geometry.ground_plane is not None
    angles, fractions = geometry.compute_box_angles(box[None]), box / np.tile(frame.size, 2)
    left, top, right, bottom = (np.r_[fractions[:2], 1 - fractions[2:]] < EDGE_MARGIN).tolist()
    view = PersonView(
        float(geometry.ground_plane[3]), angles.top_slopes[0], angles.bottom_slopes[0], top, bottom
    )
    depth_range = None
    if depth_measurement is not None:
        depth_range = float(
            (depth_measurement.point - depth_measurement.camera) @ angles.horizontal_directions[0]
        )
    posterior, estimate = state.height_posterior.update(view, frame.time, depth_range)
    state = replace(state, height_posterior=posterior)
    if estimate is None or (depth_range is not None and estimate.agrees_with(depth_range)):
        return state, depth_measurement
    measurement = _create_measurement(geometry, angles, estimate, is_side_truncated=left or right)
    if depth_measurement is None or depth_range is None:
        if geometry.depth is not None:  # a change of sensor must not look like motion
            measurement = measurement._replace(
                filter_covariance=measurement.filter_covariance + measurement.covariance
            )
        return state, measurement
    nearer = measurement if estimate.range < depth_range else depth_measurement
    difference = measurement.point - depth_measurement.point
    spread = np.outer(difference, difference)
    return state, nearer._replace(
        covariance=nearer.covariance + spread, filter_covariance=nearer.filter_covariance + spread
    )


def _create_measurement(
    geometry: CameraGeometry, angles: BoxAngles, estimate: RangeEstimate, *, is_side_truncated: bool
) -> PositionMeasurement:
    pose, up, forward = geometry.get_pose(), geometry.up_direction, angles.horizontal_directions[0]
    slope = np.tan(np.arctan(angles.center_slopes[0]) + estimate.pitch_error)
    offset = estimate.range * (forward + slope * up)
    size = angles.compute_sizes(offset[None])[0]
    lateral_error, vertical_error = BODY_SWAY + BOX_CENTER_ERROR * size
    covariance, filter_covariance = (
        axes.T @ axes
        for axes in (
            np.array([offset * radial, np.cross(up, forward) * lateral, up * vertical_error])
            for radial, lateral in (
                (estimate.relative_error, lateral_error),
                (estimate.relative_noise, TRUNCATION_ERROR if is_side_truncated else lateral_error),
            )
        )
    )
    is_fixed_frame = geometry.pose is not None
    return PositionMeasurement(
        pose[:3, 3] + offset,
        pose,
        covariance,
        filter_covariance,
        is_fixed_frame,
        geometry.timing_start,
        size,
        up,
    )
