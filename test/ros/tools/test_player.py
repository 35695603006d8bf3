import cv2
import numpy as np
import pytest
from bag_fixtures import create_camera_info_message, create_image_message, write_bag
from ros.harness import (
    START_TIMEOUT_SECONDS,
    TIMEOUT_SECONDS,
    UTT,
    spin_until,
    start_node,
    start_process,
    subscribe_to_topic,
)
from sensor_msgs.msg import Image

from utt_ros.msg import MotionStateArray
from utt_ros.ros.images import decode


def test_play_publishes_frames_in_order_and_loops(ros, frames, tmp_path):
    for index in range(3):
        cv2.imwrite(str(tmp_path / f"{index}.png"), frames[index])
    messages = []
    subscription = ros.create_subscription(Image, "/played", messages.append, 10)
    flags = ("--topic", "/played", "--frame-id", "optical", "--rate", "4", "--loop", "--wait")
    with start_process(*UTT, "play", tmp_path, *flags) as process:
        spin_until(ros, lambda: len(messages) >= 4)
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 0
    ros.destroy_subscription(subscription)
    frame_indices = [
        [np.array_equal(decode(message), frame) for frame in frames].index(True) for message in messages[:4]
    ]
    assert frame_indices == [(frame_indices[0] + step) % 3 for step in range(4)]
    assert {message.header.frame_id for message in messages} == {"optical"}
    assert all(message.header.stamp.sec for message in messages)


def test_play_publishes_recording_under_its_topic_name(ros, frames, tmp_path):
    rows = [
        (f"/{name}/compressed", 1, create_image_message(frames[index], 0, codec="png"))
        for index, name in enumerate(["front", "rear"])
    ]
    messages = []
    subscription = ros.create_subscription(Image, "/rear", messages.append, 10)
    flags = ("--topic", "/rear/compressed", "--loop", "--wait")
    with start_process(*UTT, "play", write_bag(tmp_path / "bag", rows, "db3"), *flags):
        spin_until(ros, lambda: messages)
    ros.destroy_subscription(subscription)
    np.testing.assert_array_equal(decode(messages[0]), frames[1])
    assert messages[0].header.stamp.sec


def test_played_depth_gives_velocities_in_camera_frame_without_tf(ros, frames, tmp_path):
    depth = np.full((144, 192), 12000, np.uint16)
    rows = [("/color/camera_info", 0, create_camera_info_message(768, 576, 600))]
    for index, image in enumerate(frames):
        stamp = 1 + index / 10
        rows += [("/color/image_raw", stamp, create_image_message(image, stamp))]
        rows += [("/aligned_depth/image_raw", stamp, create_image_message(depth, stamp, "16UC1"))]
    namespace_arguments = ("--ros-args", "-r", "__ns:=/stationary")
    with (
        start_node("/stationary", fixed_frame="camera", detector="none"),
        start_process(
            *UTT, "play", write_bag(tmp_path / "bag", rows), "--loop", "--wait", *namespace_arguments
        ),
        subscribe_to_topic(ros, MotionStateArray, "/stationary/utt/motion_states") as arrays,
    ):
        spin_until(ros, lambda: arrays, START_TIMEOUT_SECONDS)  # the first frame may compile the networks
        state, *_ = spin_until(
            ros, lambda: [state for array in arrays for state in array.states if state.is_moving]
        )
    assert {array.header.frame_id for array in arrays} == {"camera"}
    assert state.pose.pose.position.z == pytest.approx(12)
