"""Conversion of tracks to `MotionStateArray`."""

import numpy as np
from std_msgs.msg import Header

from utt_ros.boxes import Array
from utt_ros.msg import MotionState, MotionStateArray
from utt_ros.ros.outputs.geometry_messages import (
    UNKNOWN_COVARIANCE,
    create_point,
    create_pose_covariance,
    create_upright_pose,
    create_vector,
    join_covariances,
)
from utt_ros.tracking import Track, Tracks

PREDICTION_INTERVAL = 0.25  # seconds between predicted positions
PREDICTION_COUNT = 8  # constant-velocity extrapolation is unreliable beyond 2 s


def create_motion_states_message(tracks: Tracks, header: Header) -> MotionStateArray:
    """Convert the tracks that have a position, which is in the frame of `header`."""
    up = np.array(tracks.up_direction)
    states = [_create_motion_state(track, up) for track in tracks if track.position is not None]
    return MotionStateArray(header=header, states=states)


def _create_motion_state(track: Track, up: Array) -> MotionState:
    assert track.size is not None
    state = MotionState(
        track_id=int(track.id), height=float(track.size[1]), prediction_interval=PREDICTION_INTERVAL
    )
    state.pose.pose, state.pose.covariance = create_upright_pose(track, up), create_pose_covariance(track, up)
    state.twist.covariance = join_covariances(
        track.motion.velocity_covariance if track.motion else UNKNOWN_COVARIANCE, UNKNOWN_COVARIANCE
    )
    if track.motion and track.velocity:
        state.twist.twist.linear, state.is_moving = create_vector(track.velocity), track.motion.is_moving
        state.predicted_positions = [
            create_point(track.predict_position(PREDICTION_INTERVAL * (index + 1)))
            for index in range(PREDICTION_COUNT)
        ]
    return state
