"""Transports, QoS and message loss on the image topic of a running node."""

import signal
import time
from array import array

import cv2
import numpy as np
import pytest
from packet_fixtures import encode_video_packets
from rclpy.qos import ReliabilityPolicy
from ros.camera_messages import create_compressed_message
from ros.harness import (
    TIMEOUT_SECONDS,
    get_tracked_objects,
    has_message,
    open_publisher,
    spin_until,
    subscribe_to_topic,
)
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from utt_ros.ros.images import decode, encode


@pytest.fixture
def client(idle_color_client):
    """Each test here opens a camera with its own message type and QoS."""
    return idle_color_client


def test_compressed_images_are_tracked(client, color_node, frames):
    with client.open_camera(CompressedImage):
        assert get_tracked_objects(
            client.publish_images(*(create_compressed_message(frame, "jpeg") for frame in frames[:10]))
        )
        corrupt_header = client.publish_image(
            CompressedImage(format="jpeg", data=array("B", b"\xff\xd8 truncated"))
        )
        color_node.wait_for_output("data is not a JPEG", TIMEOUT_SECONDS)
        assert get_tracked_objects(client.publish_images(create_compressed_message(frames[10], "png")))
    assert corrupt_header not in [result.header for result in client.results]


def test_h264_packets_are_decoded_while_tracker_skips_frames(client, frames):
    packets = encode_video_packets(frames[:12], keyframe_interval=100)
    with (
        client.open_camera(CompressedImage),
        subscribe_to_topic(client.node, Image, "/robot/utt/debug_image") as images,
    ):
        assert not client.set_parameters(max_rate=2)
        result_count = len(client.results)
        for packet in packets:
            header = client.publish_image(CompressedImage(format="h264", data=array("B", packet)))
            time.sleep(0.04)
        spin_until(client.node, lambda: images and images[-1].header == header)
        assert not client.set_parameters(max_rate=0)
    assert len(client.results) - result_count < len(packets) / 2
    errors = [cv2.norm(decode(images[-1]), frame, cv2.NORM_L1) for frame in frames[:12]]
    assert np.argmin(errors) == 11


def test_raw_images_cancel_compressed_subscription(ros, client, frames):
    topic = f"{client.topic}/compressed"
    with client.open_camera():
        assert spin_until(ros, lambda: client.publish_images(frames[0]) and not ros.count_subscribers(topic))


def test_second_camera_on_topic_is_ignored_and_named(client, color_node, frames):
    with client.open_camera(), open_publisher(client.node, Image, client.topic) as publisher:
        client.publish_images(frames[0])

        def is_reported():
            publisher.publish(encode(frames[9], Header(frame_id="rear")))
            client.publish_images(frames[0])
            return "tracking frame_id 'optical', and ignoring 'rear'" in color_node.output

        spin_until(client.node, is_reported)
    assert "rear" not in {result.header.frame_id for result in client.results}
    assert client.wait_for_diagnostic_status(has_message("two cameras"))


def test_transport_loss_is_counted_with_remedy(client, color_node, frames):
    """The stopped node reads nothing, so the reliable publisher overwrites its one-message history."""
    with client.open_camera():
        client.publish_images(frames[0])
        color_node.send_signal(signal.SIGSTOP)
        try:
            for _ in range(60):
                client.publish_image(frames[0])
        finally:
            color_node.send_signal(signal.SIGCONT)
        spin_until(client.node, lambda: client.publish_image(frames[0]) and "lost in" in color_node.output)
        status = client.wait_for_diagnostic_status(has_message("lost in transport"))
    assert int(status["frames_lost"]) > 0
    assert "fastdds.xml" in status["message"]


def test_best_effort_1080p_frames_are_delivered(client, frames):
    with client.open_camera(reliability=ReliabilityPolicy.BEST_EFFORT):
        result = client.publish_images(*(cv2.resize(frame, (1920, 1080)) for frame in frames[:10]))
    assert result.image_width == 1920
    assert get_tracked_objects(result)
