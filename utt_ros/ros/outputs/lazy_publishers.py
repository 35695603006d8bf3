"""Publishers whose messages are created only while they have a subscriber."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from utt_ros.ros.interface import Endpoint


class LazyPublishers:
    """A group of one camera's topics, whose message factories all take the same arguments."""

    def __init__(self, node: Node, camera: str) -> None:
        self._node, self._camera = node, camera
        self._factories: dict[Any, Callable[..., Any]] = {}  # by publisher

    def add_topic(self, endpoint: Endpoint, queue_size: int, create_message: Callable[..., Any]) -> None:
        """Create the publisher of `endpoint`."""
        self._factories[endpoint.create_publisher(self._node, self._camera, queue_size)] = create_message

    def has_subscriber(self) -> bool:
        """Test whether any of the topics has a subscriber."""
        return any(publisher.get_subscription_count() for publisher in self._factories)

    def publish(self, *arguments: Any) -> None:
        """Publish `create_message(*arguments)` on each topic that has a subscriber."""
        for publisher, create_message in self._factories.items():
            if publisher.get_subscription_count():
                publisher.publish(create_message(*arguments))
