"""The queue in which a camera's images wait for their depth, and for the tracker."""

from collections import deque
from math import inf
from threading import Lock
from typing import NamedTuple

from builtin_interfaces.msg import Time
from sensor_msgs.msg import CompressedImage, Image

from utt_ros.boxes import Array
from utt_ros.ros.stamps import StampConverter, compute_stamp_difference, is_stamp_set
from utt_ros.tracking.clock import PeriodEstimator

# Seconds. The timeout for an image's depth is the maximum recent lag plus the margin, within these limits.
MIN_DEPTH_TIMEOUT, MAX_DEPTH_TIMEOUT, DEPTH_TIMEOUT_MARGIN = 0.03, 0.25, 0.015
_DEFAULT_PERIOD = 0.03  # seconds, until two stamps give the period
_MAX_PERIOD = 0.25  # seconds; at a larger offset, a walking person is misaligned in the depth image
_PERIOD_JITTER = 1.05  # so that depth at half the image rate pairs with every image
_MAX_ARRIVAL_DIFFERENCE = 1.0  # seconds; beyond it, an equal stamp is a repeated one
QUEUE_SIZE = 8  # images, and depth images; it holds `MIN_DEPTH_TIMEOUT` at up to 250 Hz
_EPOCH_CONVERTER = StampConverter(Time())


class ReceivedFrame(NamedTuple):
    """An image or depth message."""

    message: Image | CompressedImage
    stamp: Time  # the header's, or the ROS time of arrival if that is zero
    arrival_time: float  # seconds on the monotonic clock
    depth: Image | CompressedImage | None = None
    image: Array | None = None  # if `message` is a video packet, which is decoded on arrival


class FrameSynchronizer:
    """Pairs each image with the depth of the nearest stamp, within one image period. It is thread-safe.

    A frame is not replaced by a newer one that is still waiting, or a fast camera would never be processed.
    """

    def __init__(self) -> None:
        self.expects_depth = False
        self.received_count = 0
        self.skipped_count = 0  # frames that a newer one replaced
        self._frames = deque[ReceivedFrame]()
        self._depths = deque[ReceivedFrame](maxlen=QUEUE_SIZE)
        self._image_arrivals = deque[tuple[Time, float]](maxlen=2 * QUEUE_SIZE)  # stamp and arrival time
        self._depth_lags = deque[float](maxlen=QUEUE_SIZE)  # seconds from an image's arrival to its depth's
        self._image_period, self._depth_period = PeriodEstimator(), PeriodEstimator()
        self._popped_depth: tuple[Time, ReceivedFrame | None] = Time(), None  # with its image's stamp
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._frames)

    def add_image(self, frame: ReceivedFrame) -> None:
        """Queue an image, and drop those that are older than the newest ready one."""
        with self._lock:
            self.received_count += 1
            self._image_period.add_stamp(_EPOCH_CONVERTER.convert_to_seconds(frame.stamp))
            self._image_arrivals.append((frame.stamp, frame.arrival_time))
            self._frames.append(frame)
            self._skip_to_ready(frame.arrival_time)

    def add_depth(self, depth: ReceivedFrame) -> None:
        """Queue a depth image, and record its lag behind the image with the same stamp."""
        with self._lock:
            self._depth_period.add_stamp(_EPOCH_CONVERTER.convert_to_seconds(depth.stamp))
            self._depths.append(depth)
            lags = [
                depth.arrival_time - arrival_time
                for stamp, arrival_time in self._image_arrivals
                if abs(compute_stamp_difference(stamp, depth.stamp)) <= self._get_tolerance() / 2
            ]
            self._depth_lags.append(lags[-1] if lags and lags[-1] < MAX_DEPTH_TIMEOUT else 0.0)

    def pop_frame(self, now: float) -> ReceivedFrame | None:
        """Remove and return the newest frame that has its depth or has timed out, if there is one."""
        with self._lock:
            if not self._skip_to_ready(now):
                return None
            frame = self._frames.popleft()
            if depth := self._find_depth(frame):
                self._popped_depth = frame.stamp, depth
                while self._depths[0] is not depth:
                    self._depths.popleft()
            return frame._replace(depth=depth.message) if depth else frame

    def get_deadline(self) -> float:
        """Return the monotonic time at which `pop_frame` returns a frame even if nothing more arrives."""
        with self._lock:
            return self._get_frame_deadline(self._frames[0]) if self._frames else inf

    def describe_missing_depth(self, now: float) -> str:
        """Return why recent images were not paired with depth."""
        with self._lock:
            if not self._depths or now - self._depths[-1].arrival_time > _MAX_ARRIVAL_DIFFERENCE:
                return "depth has a publisher, but no message arrives"
            image_stamp = self._image_arrivals[-1][0] if self._image_arrivals else Time()
            offset = compute_stamp_difference(image_stamp, self._depths[-1].stamp)
            return (
                f"the newest depth stamp is {offset:+.3f} s from the newest image's; depth must be stamped "
                f"within {self._get_tolerance():.3f} s, and arrive within {MAX_DEPTH_TIMEOUT:g} s"
            )

    def clear(self) -> None:
        """Drop all queued messages, and count the images as skipped."""
        with self._lock:
            self.skipped_count += len(self._frames)
            self._frames.clear()
            self._depths.clear()

    def _get_tolerance(self) -> float:
        return _PERIOD_JITTER * min(self._image_period.get_period(_DEFAULT_PERIOD), _MAX_PERIOD)

    def _get_frame_deadline(self, frame: ReceivedFrame) -> float:
        has_recent_depth = (
            self._depths and frame.arrival_time - self._depths[-1].arrival_time < _MAX_ARRIVAL_DIFFERENCE
        )
        lag = max(self._depth_lags) if has_recent_depth else 0.0
        return frame.arrival_time + max(lag + DEPTH_TIMEOUT_MARGIN, MIN_DEPTH_TIMEOUT)

    def _skip_to_ready(self, now: float) -> bool:
        """Drop all frames older than the newest ready one, and return whether there is one."""
        for newer_count, frame in enumerate(reversed(self._frames)):
            is_timed_out = now >= self._get_frame_deadline(frame) or newer_count + 1 == QUEUE_SIZE
            if is_timed_out or not self.expects_depth or self._has_nearest_depth(frame):
                break
        else:
            return False
        while len(self._frames) > newer_count + 1:
            self._frames.popleft()
            self.skipped_count += 1
        return True

    def _has_nearest_depth(self, frame: ReceivedFrame) -> bool:
        """Test whether `frame` has a depth, and no depth with a nearer stamp can still arrive."""
        depth = self._find_depth(frame)
        half_period = self._depth_period.get_period(self._get_tolerance()) / 2
        return depth is not None and compute_stamp_difference(depth.stamp, frame.stamp) <= half_period

    def _find_depth(self, frame: ReceivedFrame) -> ReceivedFrame | None:
        popped_stamp, popped_depth = self._popped_depth
        candidates = [
            depth
            for depth in reversed(self._depths)
            if self._are_synchronized(frame, depth)
            and not (depth is popped_depth and frame.stamp == popped_stamp)  # a repeated stamp is a new image
        ]
        return min(
            candidates,
            key=lambda depth: abs(compute_stamp_difference(frame.stamp, depth.stamp)),
            default=None,
        )

    def _are_synchronized(self, frame: ReceivedFrame, depth: ReceivedFrame) -> bool:
        lag, tolerance = abs(depth.arrival_time - frame.arrival_time), self._get_tolerance()
        if not (is_stamp_set(frame.message.header.stamp) and is_stamp_set(depth.message.header.stamp)):
            return lag <= tolerance
        stamp_difference = abs(compute_stamp_difference(frame.stamp, depth.stamp))
        return lag <= _MAX_ARRIVAL_DIFFERENCE and stamp_difference <= tolerance
