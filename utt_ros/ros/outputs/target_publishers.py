"""The target's status, and its pose, which is published only while it is `TRACKED`."""

from contextlib import suppress
from typing import Any

from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.node import Node
from std_msgs.msg import Header

from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.interface import TARGET_POSE, TARGET_STATUS
from utt_ros.ros.outputs.geometry_messages import create_point, create_vector
from utt_ros.ros.outputs.messages import create_status_message
from utt_ros.ros.stamps import get_earlier_stamp
from utt_ros.tracking import State, Track, Tracks


def find_tracked_target(tracks: Tracks) -> Track | None:
    """Return the selected target if it is `TRACKED`."""
    return next(
        (track for track in tracks if track.id == tracks.selected_id and track.state == State.TRACKED), None
    )


class TargetPublishers:
    """An empty `target_frame` disables the TF frame. A named camera's is `camera/target_frame`."""

    def __init__(self, node: Node, camera: str, target_frame: str) -> None:
        self._pose_publisher = TARGET_POSE.create_publisher(node, camera, 1)
        self._status_publisher = TARGET_STATUS.create_publisher(node, camera, 10)
        self._clock = node.get_clock()
        self._target_frame = f"{camera}/{target_frame.lstrip('/')}".lstrip("/")
        self._broadcaster: Any = None
        with suppress(ModuleNotFoundError):  # tf2_ros is optional
            import tf2_ros

            self._broadcaster = tf2_ros.TransformBroadcaster(node) if target_frame else None

    def publish(self, tracks: Tracks, frame: ReceivedFrame, position_frame: str) -> None:
        """Publish the target of `tracks`, which are the result of `frame`."""
        if (target := find_tracked_target(tracks)) and target.position:
            stamp = get_earlier_stamp(frame.stamp, self._clock.now().to_msg())
            pose = PoseStamped(header=Header(stamp=stamp, frame_id=position_frame))
            pose.pose.position = create_point(target.position)
            self._pose_publisher.publish(pose)
            if self._broadcaster and position_frame:  # every TF listener logs an error for an unnamed parent
                transform = TransformStamped(header=pose.header, child_frame_id=self._target_frame)
                transform.transform.translation = create_vector(target.position)
                self._broadcaster.sendTransform(transform)
        self._status_publisher.publish(create_status_message(tracks.target_status, frame.message.header))
