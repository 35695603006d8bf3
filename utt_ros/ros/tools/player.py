"""Playback of frames on the topics of a camera driver."""

import time
from collections.abc import Iterable
from functools import cache
from typing import Any

from rclpy.node import Node
from sensor_msgs import msg
from std_msgs.msg import Header

from utt_ros.io.sources import PlaybackFrame
from utt_ros.ros.images import encode, encode_depth
from utt_ros.ros.interface import CAMERA_INFO, DEPTH, Endpoint
from utt_ros.ros.process import POLL_PERIOD

_DELIVERY_TIMEOUT = 0.5  # seconds for the last frame to be delivered


def publish_frames(
    node: Node, frames: Iterable[PlaybackFrame], *, topic: str, frame_id: str, wait: bool
) -> None:
    """Publish each image after its delay in seconds, stamped with the node's time.

    With `wait`, publish nothing until `topic` has a subscriber.
    """
    publisher = node.create_publisher(msg.Image, topic, 1)

    @cache
    def get_publisher(endpoint: Endpoint) -> Any:
        """Create a publisher on first use, because the node waits for depth if that has a publisher."""
        return endpoint.create_publisher(node, "", 1)

    while wait and not publisher.get_subscription_count():
        time.sleep(POLL_PERIOD)
    publish_time = time.monotonic()
    for delay, image, depth, camera_info in frames:
        now = time.monotonic()
        publish_time = max(publish_time + delay, now)  # no burst after a stall
        time.sleep(publish_time - now)
        header = Header(stamp=node.get_clock().now().to_msg(), frame_id=frame_id)
        if camera_info is not None:
            fields = camera_info | {"header": header, "roi": msg.RegionOfInterest(**camera_info["roi"])}
            get_publisher(CAMERA_INFO).publish(msg.CameraInfo(**fields))
        if depth is not None:
            get_publisher(DEPTH).publish(encode_depth(depth, header))
        publisher.publish(encode(image, header))
    time.sleep(_DELIVERY_TIMEOUT)
