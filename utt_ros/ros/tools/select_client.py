"""A client of a running node's `select_target` service."""

from collections.abc import Iterable
from typing import Any

import rclpy
from rclpy.node import Node

from utt_ros.errors import SelectionError, UttError
from utt_ros.ros.outputs.messages import create_box_message
from utt_ros.srv import SelectTarget


def format_missing_node_hint(node: Node) -> str:
    """Return advice for a tracker that was not found, listing the running ones."""
    tracker_names = sorted(
        topic.removesuffix("/tracks")
        for topic, type_names in node.get_topic_names_and_types()
        if "utt_ros/msg/TrackedObjectArray" in type_names and node.count_publishers(topic)
    )
    if not tracker_names:
        return "is the node running, in this ROS_DOMAIN_ID?"
    return f"choose with --node from {', '.join(tracker_names)}"


class SelectTargetClient:
    """A client of the tracker node named `tracker_name`. It spins `node` while it waits."""

    def __init__(self, node: Node, tracker_name: str = "utt", timeout: float = 10.0) -> None:
        self._node, self._timeout = node, timeout
        self._client = node.create_client(SelectTarget, f"{tracker_name}/select_target")

    def select_target(self, *, box: Iterable[float] | None = None, **fields: Any) -> str:
        """Send a request with these fields, and return the response's message. Raises `SelectionError`."""
        request = SelectTarget.Request(box=create_box_message(box or (0, 0, 0, 0)), **fields)
        if not self._client.wait_for_service(self._timeout):
            raise UttError(f"no node offers {self._client.srv_name}: {format_missing_node_hint(self._node)}")
        future = self._client.call_async(request)
        rclpy.spin_until_future_complete(self._node, future, timeout_sec=self._timeout)
        if not future.done():
            raise UttError(f"{self._client.srv_name} did not respond within {self._timeout:g} seconds")
        if not future.result().success:
            raise SelectionError(future.result().message)
        return str(future.result().message)
