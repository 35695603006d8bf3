"""Conversion of a track's position and heading to `geometry_msgs` types."""

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from utt_ros.boxes import Array
from utt_ros.tracking import Track

UNKNOWN_VARIANCE = 1e6  # finite, so that a consumer can invert the covariance
UNKNOWN_COVARIANCE = UNKNOWN_VARIANCE * np.eye(3)
_TILT_VARIANCE = 0.01  # radians squared: a walking person is upright to within 6°


def create_upright_pose(track: Track, up: Array) -> Pose:
    """Return the track's pose, with z along `up`, and x along its heading or else any horizontal axis."""
    heading = track.motion and track.motion.heading
    forward = np.array(heading) if heading else np.eye(3)[abs(up).argmin()]
    left = np.cross(up, forward)
    left = left / np.linalg.norm(left)
    x, y, z, w = Rotation.from_matrix(np.column_stack([np.cross(left, up), left, up])).as_quat().tolist()
    return Pose(position=create_point(track.position), orientation=Quaternion(x=x, y=y, z=z, w=w))


def create_pose_covariance(track: Track, up: Array) -> list[float]:
    """Return the 6 x 6 row-major covariance of `create_upright_pose`."""
    rotation_covariance = UNKNOWN_COVARIANCE
    if track.motion and track.motion.heading:
        yaw_variance = min(track.motion.heading_variance, UNKNOWN_VARIANCE)
        rotation_covariance = _TILT_VARIANCE * np.eye(3) + yaw_variance * np.outer(up, up)
    return join_covariances(track.position_covariance, rotation_covariance)


def create_vector(values: tuple[float, ...]) -> Vector3:
    """Convert (x, y, z) to a `Vector3`."""
    x, y, z = map(float, values)
    return Vector3(x=x, y=y, z=z)


def create_point(values: tuple[float, ...] | None) -> Point:
    """Convert (x, y, z) to a `Point`."""
    assert values is not None
    x, y, z = map(float, values)
    return Point(x=x, y=y, z=z)


def join_covariances(linear: tuple[float, ...] | Array | None, angular: Array) -> list[float]:
    """Return the row-major 6 x 6 block-diagonal matrix of two 3 x 3 covariances."""
    return list(block_diag(np.array(linear).reshape(3, 3), angular).ravel().tolist())
