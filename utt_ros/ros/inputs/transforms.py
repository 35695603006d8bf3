"""The poses of cameras, from TF."""

from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Transform
from rclpy import time
from rclpy.node import Node
from scipy.spatial.transform import Rotation

from utt_ros.boxes import Array
from utt_ros.errors import InputError

_LOOKUP_TIMEOUT = 0.05  # seconds after the image's arrival: the period of slow odometry
_INACTIVITY_TIMEOUT = 1.0  # seconds without a successful lookup, after which frames do not wait for TF


class TransformResolver:
    """A TF listener, shared by the cameras. No method blocks. An identity lookup needs no `tf2_ros`."""

    def __init__(self, node: Node) -> None:
        self._buffer: Any = None
        with suppress(ModuleNotFoundError):
            import tf2_ros

            self._buffer = tf2_ros.Buffer()
            self._listener = tf2_ros.TransformListener(self._buffer, node)
            self._lookup_errors = (tf2_ros.TransformException, ValueError)  # ValueError: a negative stamp
        self._last_lookup_times: dict[tuple[str, str], float] = {}  # of successes, by (parent, child)

    def is_pose_pending(self, parent_frame: str, frame_id: str, stamp: Time, arrival_time: float) -> bool:
        """Test whether the pose of an image received at `arrival_time` is missing, but expected soon."""
        last_lookup_time = self._last_lookup_times.get((parent_frame, frame_id), -inf)
        if (
            arrival_time >= last_lookup_time + _INACTIVITY_TIMEOUT
            or monotonic() >= arrival_time + _LOOKUP_TIMEOUT
        ):
            return False
        try:
            self.lookup_pose(parent_frame, frame_id, stamp)
        except InputError:
            return True
        return False

    def lookup_pose(self, parent_frame: str, frame_id: str, stamp: Time) -> Array:
        """Return the (4, 4) transform from `frame_id` to `parent_frame`. Raises `InputError`."""
        if is_same_frame(parent_frame, frame_id):
            return np.eye(4)
        if self._buffer is None:
            raise InputError(f"the pose of {frame_id!r} in {parent_frame!r} needs the ROS package tf2_ros_py")
        try:
            lookup_time = time.Time.from_msg(stamp)
            message = self._buffer.lookup_transform(parent_frame, frame_id.lstrip("/"), lookup_time)
            pose = _convert_to_matrix(message.transform)
        except self._lookup_errors as error:
            raise InputError(f"TF has no {frame_id!r} in {parent_frame!r}: {error}") from error
        self._last_lookup_times[parent_frame, frame_id] = monotonic()
        return pose

    def clear_buffer(self) -> None:
        """Discard the dynamic transforms. After time jumps back, tf2 would reject new ones as too old."""
        if self._buffer is not None:
            self._buffer.clear()


def is_same_frame(frame_id: str, other_frame_id: str) -> bool:
    """Compare two frames' names. Some drivers keep ROS 1's leading slash."""
    return frame_id.lstrip("/") == other_frame_id.lstrip("/")


def _convert_to_matrix(transform: Transform) -> Array:
    rotation, translation, matrix = transform.rotation, transform.translation, np.eye(4)
    matrix[:3, :3] = Rotation.from_quat([rotation.x, rotation.y, rotation.z, rotation.w]).as_matrix()
    matrix[:3, 3] = translation.x, translation.y, translation.z
    return matrix
