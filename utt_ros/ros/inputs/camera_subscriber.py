"""One camera's subscriptions: images, depth and calibration."""

from collections import deque
from math import inf
from threading import Event
from time import monotonic

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from utt_ros.io.messages import Decoder, FrameError, NoFrameError, is_video_packet
from utt_ros.ros.inputs.frame_synchronizer import FrameSynchronizer, ReceivedFrame
from utt_ros.ros.inputs.image_subscription import ImageSubscription
from utt_ros.ros.inputs.source_filter import SourceFilter
from utt_ros.ros.inputs.subscription import MatchedSubscription
from utt_ros.ros.interface import CAMERA_INFO, DEPTH, IMAGE, TOPIC_TIMEOUT
from utt_ros.ros.process import create_steady_timer
from utt_ros.ros.stamps import is_stamp_set
from utt_ros.ros.statistics import WINDOW_DURATION, CameraStatistics, WarningCause
from utt_ros.ros.transport import TRANSPORT_ADVICE

_DISCOVERY_PERIOD = 0.25  # seconds between queries of the publishers
_MAX_LOSS_FRACTION = 0.05  # of recent frames; an occasional lost frame is only counted


class CameraSubscriber:
    """Fills `synchronizer` on ROS's thread, and sets `wake_event`."""

    def __init__(self, node: Node, name: str, wake_event: Event, statistics: CameraStatistics) -> None:
        self.synchronizer = FrameSynchronizer()
        self.camera_info: CameraInfo | None = None  # the latest message
        self.is_subscribed = False
        self.last_message_time = self.last_frame_time = -inf  # monotonic; any image, and a queued one
        self.lost_count = 0  # images that DDS did not deliver
        self.rejected_count = 0  # images of a second camera, and corrupt video packets
        self._clock, self._wake_event, self._statistics = node.get_clock(), wake_event, statistics
        self.images = ImageSubscription(
            node, IMAGE.format_name(name), "compressed", self._on_image, self._on_lost
        )
        self._depth_subscription = ImageSubscription(
            node, DEPTH.format_name(name), "compressedDepth", self._on_depth
        )
        self._info_subscription = MatchedSubscription(
            node, CameraInfo, CAMERA_INFO.format_name(name), self._on_info, latched=True
        )
        self._source_filter, self._video_decoder = SourceFilter(self.images.count_publishers), Decoder()
        self._count_history = deque[tuple[int, int]](maxlen=round(WINDOW_DURATION / _DISCOVERY_PERIOD))
        self._update_guard = node.create_guard_condition(self._update_subscriptions)
        create_steady_timer(node, _DISCOVERY_PERIOD, self._update_subscriptions)

    @property
    def topic(self) -> str:
        """The resolved name of the raw image topic."""
        return self.images.topic

    def set_subscribed(self, enabled: bool) -> None:
        """Subscribe or unsubscribe, from any thread."""
        self.last_message_time = self.last_frame_time = monotonic()
        self.is_subscribed = enabled
        self.synchronizer.clear()
        self._update_guard.trigger()

    def _update_subscriptions(self) -> None:
        self._info_subscription.update_subscription(self.is_subscribed)
        self._depth_subscription.update_subscriptions(self.is_subscribed)
        self.images.update_subscriptions(self.is_subscribed)
        self.synchronizer.expects_depth = bool(self._depth_subscription.get_publisher_names())
        self._count_history.append((self.synchronizer.received_count, self.lost_count))

    def _on_lost(self, count: int) -> None:
        self.lost_count += count
        initial_received_count, initial_lost_count = self._count_history[0] if self._count_history else (0, 0)
        lost_count = self.lost_count - initial_lost_count
        sent_count = lost_count + self.synchronizer.received_count - initial_received_count
        if lost_count > _MAX_LOSS_FRACTION * sent_count:
            self._statistics.report_warning(
                WarningCause.TRANSPORT_LOSS,
                f"{lost_count} of the last {sent_count} images were lost in transport: {TRANSPORT_ADVICE}",
            )

    def _on_image(self, message: Image | CompressedImage) -> None:
        frame = self._create_frame(message)
        self.last_message_time = frame.arrival_time
        if not self._source_filter.accept_image(message.header.frame_id, frame.arrival_time):
            self._reject_image(
                WarningCause.MULTIPLE_CAMERAS,
                f"{self.topic} carries two cameras: tracking frame_id {self._source_filter.frame_id!r}, "
                f"and ignoring {message.header.frame_id!r}",
            )
            return
        if len(node_names := self.images.get_publisher_names()) > 1:
            self._statistics.report_warning(
                WarningCause.MULTIPLE_PUBLISHERS,
                f"{self.topic} has {len(node_names)} publishers: {', '.join(node_names)}",
            )
        try:
            if is_video_packet(message):  # later packets depend on it, even if the tracker skips it
                frame = frame._replace(image=self._video_decoder(message))
        except NoFrameError as error:
            if frame.arrival_time - self.last_frame_time > TOPIC_TIMEOUT:
                self._statistics.report_warning(WarningCause.NO_KEYFRAME, str(error))
        except FrameError as error:
            self._reject_image(error.field, f"dropped a video packet: {error}")
        else:
            self.last_frame_time = frame.arrival_time
            self.synchronizer.add_image(frame)
            self._wake_event.set()

    def _on_depth(self, message: Image | CompressedImage) -> None:
        if message.header.frame_id != self._source_filter.ignored_frame_id:
            self.synchronizer.add_depth(self._create_frame(message))
            self._wake_event.set()

    def _on_info(self, message: CameraInfo) -> None:
        if message.header.frame_id != self._source_filter.ignored_frame_id:
            self.camera_info = message

    def _reject_image(self, cause: WarningCause | str, text: str) -> None:
        self.rejected_count += 1
        self._statistics.report_warning(cause, text)

    def _create_frame(self, message: Image | CompressedImage) -> ReceivedFrame:
        stamp = message.header.stamp if is_stamp_set(message.header.stamp) else self._clock.now().to_msg()
        return ReceivedFrame(message, stamp, monotonic())
