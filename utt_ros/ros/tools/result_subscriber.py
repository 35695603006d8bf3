"""A subscriber to a running node's debug image and tracks."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import rclpy
from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs import msg

from utt_ros.boxes import Image
from utt_ros.errors import UttError
from utt_ros.msg import TrackedObject, TrackedObjectArray
from utt_ros.ros.images import decode
from utt_ros.ros.stamps import compute_stamp_difference
from utt_ros.ros.tools.select_client import format_missing_node_hint
from utt_ros.tracking import Box

_POLL_PERIOD = 0.02  # seconds; short enough to keep a window responsive


class DebugView(NamedTuple):
    """One debug image, with the box of each `TRACKED` object by its ID."""

    image: Image
    stamp: Time
    boxes: dict[int, Box]

    def compute_elapsed_time(self, other: "DebugView") -> float:
        """Return the seconds from the stamp of `other` to this view's."""
        return compute_stamp_difference(other.stamp, self.stamp)


class ResultSubscriber:
    """A subscriber to the tracker node named `tracker_name`."""

    def __init__(self, node: Node, tracker_name: str = "utt") -> None:
        self._node, self._tracker_name = node, tracker_name
        self._boxes: dict[int, Box] = {}
        self._view: DebugView | None = None
        node.create_subscription(TrackedObjectArray, f"{tracker_name}/tracks", self._on_tracks, 1)
        node.create_subscription(msg.Image, f"{tracker_name}/debug_image", self._on_image, 1)

    def poll_view(self) -> DebugView | None:
        """Spin the node once, and return the view received since the last call, if any."""
        rclpy.spin_once(self._node, timeout_sec=_POLL_PERIOD)
        view, self._view = self._view, None
        return view

    def generate_views(self, timeout: float) -> Iterator[DebugView | None]:
        """Yield `poll_view()` indefinitely. Raises `UttError` if no view arrives within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while not (first_view := self.poll_view()):
            if time.monotonic() > deadline:
                topic = self._node.resolve_topic_name(f"{self._tracker_name}/debug_image")
                has_publisher = self._node.count_publishers(topic)
                advice = "is its camera running?" if has_publisher else format_missing_node_hint(self._node)
                raise UttError(f"no image arrived on {topic} within {timeout:g} seconds: {advice}")
        yield first_view
        while True:
            yield self.poll_view()

    def _on_tracks(self, message: TrackedObjectArray) -> None:
        self._boxes = {
            track.id: Box(track.box.x, track.box.y, track.box.width, track.box.height)
            for track in message.objects
            if track.state == TrackedObject.TRACKED
        }

    def _on_image(self, message: msg.Image) -> None:
        # The node publishes a frame's tracks before its debug image.
        self._view = DebugView(decode(message), message.header.stamp, self._boxes)
