"""One camera's path through its tracker: message -> array -> tracks -> message."""

import logging
from collections import deque
from dataclasses import replace
from functools import partial
from math import inf
from threading import Event
from time import monotonic

from rclpy.node import Node

from utt_ros.errors import InputError
from utt_ros.io.messages import Decoder, FrameError
from utt_ros.ros.inputs.camera_subscriber import CameraSubscriber
from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.inputs.geometry_resolver import GeometryResolver
from utt_ros.ros.inputs.transforms import TransformResolver
from utt_ros.ros.node.click_subscriber import ClickSubscriber
from utt_ros.ros.node.saved_target_services import SavedTargetServices
from utt_ros.ros.node.select_service import SelectService, apply_request
from utt_ros.ros.node.settings import Settings
from utt_ros.ros.node.stream_warnings import StreamWarnings
from utt_ros.ros.node.tracker_handle import TrackerContext, TrackerHandle
from utt_ros.ros.outputs.publishers import ResultPublishers
from utt_ros.ros.outputs.target_publishers import TargetPublishers
from utt_ros.ros.stamps import StampConverter, compute_stamp_difference
from utt_ros.ros.statistics import CameraStatistics
from utt_ros.tracking import HandoverTracker, Tracker

_log = logging.getLogger(__name__)

_STALE_LATENCY = 0.5  # seconds since its image arrived, after which a result is too old for a planner
_STALE_FACTOR = 2.0  # minimum ratio to the typical latency, so that a slow computer still publishes
_POSE_POLL_PERIOD = 0.002  # seconds between TF lookups for a waiting frame


class CameraPipeline:
    """Owns one camera's inputs, tracker, services and publishers. Use it on the tracker's thread."""

    def __init__(
        self,
        node: Node,
        name: str,
        wake_event: Event,
        transforms: TransformResolver | None,
        settings: Settings,
        handover_publishers: TargetPublishers | None,
    ) -> None:
        self.name, self._clock = name, node.get_clock()
        self.statistics = CameraStatistics(name and f"{name}: ")
        self.camera = CameraSubscriber(node, name, wake_event, self.statistics)
        self._decoder, self._stream_warnings = Decoder(), StreamWarnings(self.statistics)
        self._geometry_resolver = GeometryResolver(
            self.camera.topic, transforms, self.statistics, settings.fixed_frame, settings.ground_frame
        )
        self._publishers = ResultPublishers(node, name, settings.target_frame)
        self._handover_publishers = handover_publishers
        self.handle = TrackerHandle(self._get_image_age)
        SelectService(node, name, partial(apply_request, self.handle))
        SavedTargetServices(node, name, self.handle, settings.gallery_directory)
        ClickSubscriber(node, name, self.handle, transforms)
        self._tracker: Tracker | None = None
        self._stamp_converter: StampConverter | None = None
        self._pending_frame: ReceivedFrame | None = None  # waiting for TF
        self._last_start_time = self._last_result_time = -inf
        self._was_last_frame_usable = True
        self._latencies = deque([0.0], maxlen=2)  # of the last frames; compiling can delay two in a row

    def set_tracker(self, tracker: Tracker | None) -> None:
        """Close the current tracker, if any, and use `tracker`."""
        if self._tracker:
            self._tracker.close()
        self._tracker, self._stamp_converter = tracker, None

    def activate(self) -> None:
        """Subscribe to the camera, and accept service requests."""
        self.handle.set_active_tracker(self._tracker)
        self.camera.set_subscribed(True)
        _log.info("ready for images on %s or %s/compressed", self.camera.topic, self.camera.topic)

    def deactivate(self) -> None:
        """Unsubscribe, refuse service requests, and log the frame counts. The tracks are kept."""
        if self.camera.is_subscribed:
            self.handle.set_active_tracker(None)
            self.camera.set_subscribed(False)
            self._pending_frame = None
            _log.info(
                "%(topic)s: %(answered)d frames answered, %(skipped)d skipped, %(stale)d stale, "
                "%(unusable)d unusable, %(lost)d lost",
                {"topic": self.camera.topic, **self.get_frame_counts()},
            )

    def get_frame_counts(self) -> dict[str, int]:
        """Return the number of frames with each outcome. Any thread may call it."""
        camera, statistics = self.camera, self.statistics
        dropped_counts = {
            "skipped": camera.synchronizer.skipped_count,
            "stale": statistics.stale_count,
            "unusable": statistics.unusable_count + camera.rejected_count,
        }
        return {
            "received": camera.synchronizer.received_count + camera.rejected_count,
            "answered": statistics.processed_count,
            "dropped": sum(dropped_counts.values()),
            **dropped_counts,
            "lost": camera.lost_count,
        }

    def process_next_frame(self, settings: Settings) -> float:
        """Process a frame if one is due. Return the maximum seconds to wait before the next call.

        It never blocks on input. An invalid frame is dropped; any other error would recur, and is raised.
        """
        if self._tracker is None or not self.camera.is_subscribed:
            return inf
        now, statistics = monotonic(), self.statistics
        if settings.max_rate and (delay := self._last_start_time + 1 / settings.max_rate - now) > 0:
            return delay
        frame, self._pending_frame = self._pending_frame or self.camera.synchronizer.pop_frame(now), None
        if frame is None:
            return self.camera.synchronizer.get_deadline() - now
        if self._geometry_resolver.is_pose_pending(frame):
            self._pending_frame = frame
            return _POSE_POLL_PERIOD
        options = (
            replace(settings, people_while_following=True)
            if self._publishers.people.has_subscriber()
            else settings
        )
        if self._tracker.options is not options:
            self._tracker.configure(options)
        self._last_start_time = statistics.processing_start_time = now
        try:
            self._process_frame(frame, self._tracker, settings)
        except InputError as error:
            self._was_last_frame_usable = False
            statistics.unusable_count += 1
            cause = error.field if isinstance(error, FrameError) else "tracker"
            statistics.report_warning(
                cause, f"dropped a frame ({statistics.unusable_count} in total): {error}"
            )
        statistics.processing_start_time = inf
        return 0.0

    def _process_frame(self, frame: ReceivedFrame, tracker: Tracker, settings: Settings) -> None:
        image = self._decoder(frame.message) if frame.image is None else frame.image
        height, width = image.shape[:2]
        geometry = self._geometry_resolver.resolve_geometry(frame, self.camera.camera_info, width, height)
        converter = self._stamp_converter or StampConverter(frame.stamp)
        seconds = converter.convert_to_seconds(frame.stamp)
        tracks = tracker.update(
            image,
            seconds,
            depth=geometry.depth,
            intrinsics=geometry.intrinsics,
            camera_pose=geometry.camera_pose,
            ground_plane=geometry.ground_plane,
            arrival_time=frame.arrival_time,
        )
        self._stamp_converter = converter
        converter.earliest_seconds = min(converter.earliest_seconds, seconds)
        self._was_last_frame_usable, self._last_result_time = True, monotonic()
        self.handle.set_context(TrackerContext(tracker, converter, geometry.position_frame))
        stamp_lead = compute_stamp_difference(self._clock.now().to_msg(), frame.stamp)
        self._stream_warnings.check_result(tracks, frame.arrival_time, stamp_lead)
        if self._is_stale(frame):
            self.statistics.stale_count += 1
            return
        if self._handover_publishers and isinstance(tracker, HandoverTracker) and tracker.is_status_current():
            self._handover_publishers.publish(tracks, frame, geometry.position_frame)
        self._publishers.publish(
            tracks, image, frame, geometry, converter, people_while_following=settings.people_while_following
        )
        self.statistics.record_result(
            frame.arrival_time, was_paired=frame.depth is not None, had_depth=geometry.depth is not None
        )

    def _get_image_age(self) -> float:
        """Return the seconds since a usable image last arrived or finished processing."""
        last_arrival = self.camera.last_frame_time if self._was_last_frame_usable else -inf
        return monotonic() - max(last_arrival, self._last_result_time)

    def _is_stale(self, frame: ReceivedFrame) -> bool:
        """Test whether the result of `frame` is unusually late, and a newer frame can replace it."""
        latency, typical_latency = monotonic() - frame.arrival_time, min(self._latencies)
        self._latencies.append(latency)
        is_late = latency > max(_STALE_LATENCY, _STALE_FACTOR * typical_latency)
        return is_late and len(self.camera.synchronizer) > 0
