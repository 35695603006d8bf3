"""The publishers of one camera's results."""

from contextlib import suppress
from dataclasses import replace

from geometry_msgs.msg import Vector3Stamped
from rclpy.node import Node
from std_msgs.msg import Header

from utt_ros.boxes import Image
from utt_ros.drawing import TrackAnnotator
from utt_ros.ros.images import encode
from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.inputs.geometry_resolver import FrameGeometry
from utt_ros.ros.interface import DEBUG_IMAGE, DETECTIONS, MARKERS, TARGET_DIRECTION, TRACKS
from utt_ros.ros.outputs.geometry_messages import create_vector
from utt_ros.ros.outputs.lazy_publishers import LazyPublishers
from utt_ros.ros.outputs.markers import create_markers_message
from utt_ros.ros.outputs.messages import create_tracks_message
from utt_ros.ros.outputs.people_publishers import PeoplePublishers
from utt_ros.ros.outputs.target_publishers import TargetPublishers, find_tracked_target
from utt_ros.ros.stamps import StampConverter, get_earlier_stamp
from utt_ros.tracking import Tracks


class ResultPublishers:
    """All the outputs of one camera."""

    def __init__(self, node: Node, camera: str, target_frame: str) -> None:
        self._annotator, self._clock = TrackAnnotator(), node.get_clock()
        self.people = PeoplePublishers(node, camera)
        self._target_publishers = TargetPublishers(node, camera, target_frame)
        self._tracks_publisher = TRACKS.create_publisher(node, camera, 10)
        self._direction_publisher = TARGET_DIRECTION.create_publisher(node, camera, 1)
        self._debug_image_publisher = DEBUG_IMAGE.create_publisher(node, camera, 1)
        self._lazy_publishers = LazyPublishers(node, camera)
        self._lazy_publishers.add_topic(MARKERS, 1, create_markers_message)
        with suppress(ModuleNotFoundError):  # vision_msgs is optional
            from utt_ros.ros.outputs.detections import create_detections_message

            self._lazy_publishers.add_topic(DETECTIONS, 10, create_detections_message)

    def publish(
        self,
        tracks: Tracks,
        image: Image,
        frame: ReceivedFrame,
        geometry: FrameGeometry,
        stamp_converter: StampConverter,
        *,
        people_while_following: bool,
    ) -> None:
        """Publish one frame's results, starting with the topics that planners use.

        Without `people_while_following`, only `PeoplePublishers` report anyone but the target.
        """
        is_target_only = tracks.selected_id and not people_while_following
        listed_tracks = _keep_only_target(tracks) if is_target_only else tracks
        result = create_tracks_message(listed_tracks, image, frame, geometry.position_frame, stamp_converter)
        self._tracks_publisher.publish(result)
        self._target_publishers.publish(tracks, frame, geometry.position_frame)
        stamp = get_earlier_stamp(frame.stamp, self._clock.now().to_msg())
        header = Header(stamp=stamp, frame_id=result.header.frame_id)
        if (target := find_tracked_target(tracks)) and target.direction:
            direction = Vector3Stamped(header=header, vector=create_vector(target.direction))
            self._direction_publisher.publish(direction)
        self.people.publish(tracks, geometry, image.shape, header)
        self._lazy_publishers.publish(result)
        if self._debug_image_publisher.get_subscription_count():
            seconds = stamp_converter.convert_to_seconds(frame.stamp)
            debug_image = self._annotator.draw(image, listed_tracks, seconds)
            self._debug_image_publisher.publish(encode(debug_image, result.header))


def _keep_only_target(tracks: Tracks) -> Tracks:
    objects = tuple(track for track in tracks if track.id == tracks.selected_id)
    return replace(tracks, objects=objects, all_people=False)
