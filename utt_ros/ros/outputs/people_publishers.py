"""The publishers for planners that avoid people. They list everyone, in either mode."""

from contextlib import suppress

from rclpy.node import Node
from std_msgs.msg import Header

from utt_ros.ros.inputs.geometry_resolver import FrameGeometry
from utt_ros.ros.interface import DETECTIONS_3D, MOTION_STATES, PEOPLE_POINTS
from utt_ros.ros.outputs.lazy_publishers import LazyPublishers
from utt_ros.ros.outputs.motion_states import create_motion_states_message
from utt_ros.ros.outputs.people_points import create_people_points_message, has_near_track_without_position
from utt_ros.tracking import Tracks


class PeoplePublishers:
    """An empty message means that nobody is there, so none is published when that is not known."""

    def __init__(self, node: Node, camera: str) -> None:
        self._cloud_publisher = PEOPLE_POINTS.create_publisher(node, camera, 1)
        self._lazy_publishers = LazyPublishers(node, camera)
        self._lazy_publishers.add_topic(MOTION_STATES, 10, create_motion_states_message)
        with suppress(ModuleNotFoundError):  # vision_msgs is optional
            from utt_ros.ros.outputs.detections import create_detections_3d_message

            self._lazy_publishers.add_topic(DETECTIONS_3D, 10, create_detections_3d_message)

    def has_subscriber(self) -> bool:
        """Test whether everyone must be tracked, even while one target is followed."""
        return bool(self._cloud_publisher.get_subscription_count()) or self._lazy_publishers.has_subscriber()

    def publish(
        self, tracks: Tracks, geometry: FrameGeometry, image_shape: tuple[int, ...], header: Header
    ) -> None:
        """Publish the `tracks` of an image with that `header`."""
        if not (tracks.image_state.is_valid and tracks.all_people and geometry.has_range):
            return
        is_cloud_needed = self._cloud_publisher.get_subscription_count()
        if is_cloud_needed and not has_near_track_without_position(tracks, image_shape):
            self._cloud_publisher.publish(create_people_points_message(tracks, header, geometry.camera_pose))
        self._lazy_publishers.publish(tracks, Header(stamp=header.stamp, frame_id=geometry.position_frame))
