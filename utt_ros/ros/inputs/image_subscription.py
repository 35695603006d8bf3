"""A subscription to an image topic and to its compressed transport."""

from collections.abc import Callable
from math import inf
from time import monotonic

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from utt_ros.ros.inputs.subscription import MatchedSubscription
from utt_ros.ros.interface import TOPIC_TIMEOUT

_COMPRESSED_QUEUE_SIZE = 30  # messages; they are small, and a video decoder needs every one


class ImageSubscription:
    """Uses `topic`, or `topic/transport` while that has timed out. Drivers compress only on demand."""

    def __init__(
        self,
        node: Node,
        topic: str,
        transport: str,
        callback: Callable[[Image | CompressedImage], None],
        on_lost: Callable[[int], None] | None = None,
    ) -> None:
        self.topic: str = node.resolve_topic_name(topic)
        self._node, self._callback, self._last_raw_time = node, callback, -inf
        self._compressed_topic = f"{self.topic}/{transport}"
        self._raw_subscription = MatchedSubscription(node, Image, topic, self._on_raw, on_lost=on_lost)
        self._compressed_subscription = MatchedSubscription(
            node,
            CompressedImage,
            self._compressed_topic,
            self._on_compressed,
            queue_size=_COMPRESSED_QUEUE_SIZE,
            on_lost=on_lost,
        )

    def get_publisher_names(self) -> list[str]:
        """Return a node name for each publisher of the transport in use, at the last update."""
        return self._compressed_subscription.publisher_names or self._raw_subscription.publisher_names

    def count_publishers(self) -> int:
        """Return the current number of publishers of the transport in use."""
        topic = self._compressed_topic if self._is_raw_timed_out() else self.topic
        return int(self._node.count_publishers(topic))

    def update_subscriptions(self, enabled: bool) -> None:
        """Subscribe to the transports that are needed, or unsubscribe."""
        self._raw_subscription.update_subscription(enabled)
        self._compressed_subscription.update_subscription(enabled and self._is_raw_timed_out())

    def _is_raw_timed_out(self) -> bool:
        return monotonic() - self._last_raw_time > TOPIC_TIMEOUT

    def _on_raw(self, message: Image) -> None:
        self._last_raw_time = monotonic()
        self._callback(message)

    def _on_compressed(self, message: CompressedImage) -> None:
        if self._is_raw_timed_out():
            self._callback(message)
