"""A subscription whose QoS matches its publishers."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node, SubscriptionEventCallbacks  # defined in a release-specific module
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Messages. With 2, a frame that arrives during another callback is still received and counted. More would
# cost memory, because DDS never frees a buffer, and one is 25 MB at 4K.
_QUEUE_SIZE = 2


class MatchedSubscription:
    """Reliable while every publisher is, and best effort otherwise. Use it on ROS's thread.

    Best effort matches both types of publisher, but loses a whole image with any one of its fragments.
    With `latched`, it is transient-local if every publisher is. `on_lost` takes a count of lost messages.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        callback: Callable[[Any], None],
        *,
        latched: bool = False,
        queue_size: int = _QUEUE_SIZE,
        on_lost: Callable[[int], None] | None = None,
    ) -> None:
        self.publisher_names: list[str] = []  # a node name for each publisher, at the last update
        self._node, self._message_type, self._topic, self._callback = node, message_type, topic, callback
        self._latched, self._queue_size = latched, queue_size
        self._event_callbacks = SubscriptionEventCallbacks(
            message_lost=(lambda event: on_lost(event.total_count_change)) if on_lost else None
        )
        self._subscription: Any = None

    def update_subscription(self, enabled: bool) -> None:
        """Subscribe, unsubscribe, or change the QoS to match the current publishers."""
        publishers = self._node.get_publishers_info_by_topic(self._topic) if enabled else []
        self.publisher_names = sorted(publisher.node_name for publisher in publishers)
        qos = self._select_qos([publisher.qos_profile for publisher in publishers]) if enabled else None
        if self._subscription is not None and self._subscription.qos_profile != qos:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
        if self._subscription is None and enabled:
            self._subscription = self._node.create_subscription(
                self._message_type, self._topic, self._callback, qos, event_callbacks=self._event_callbacks
            )

    def _select_qos(self, offered_profiles: list[QoSProfile]) -> QoSProfile:
        is_reliable = {profile.reliability for profile in offered_profiles} == {ReliabilityPolicy.RELIABLE}
        durabilities = {profile.durability for profile in offered_profiles}
        is_latched = self._latched and durabilities == {DurabilityPolicy.TRANSIENT_LOCAL}
        return QoSProfile(
            depth=self._queue_size,
            reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )
