"""examples/follower.py: its control law, and its process connected to a running node."""

import math
import runpy
import sys

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Point,
    Quaternion,
    Transform,
    Twist,
)
from rclpy.qos import ReliabilityPolicy
from rclpy.time import Time as RosTime
from ros.camera_messages import create_camera_info
from ros.harness import (
    ROOT,
    TIMEOUT_SECONDS,
    advance_stamps,
    create_next_header,
    get_tracked_objects,
    open_publisher,
    spin_until,
    start_process,
    subscribe_to_topic,
)
from ros.rgbd_client import DEPTH_2M, FOCAL_LENGTH, HEIGHT, WIDTH
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from utt_ros.msg import TrackedObject, TrackedObjectArray
from utt_ros.ros.outputs.messages import create_box_message

FOLLOWER_PATH = ROOT / "examples/follower.py"
PERSON_BOX = (252, 219, 32, 90)  # left of the center of the first frame
compute_command = runpy.run_path(str(FOLLOWER_PATH))["compute_command"]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, (0.4, 0.3)),
        ({"bearing": -1.0, "position": Point(z=9.0)}, (0.8, -1)),
        ({"position": Point(z=1.0)}, (0, 0.3)),
        ({"has_position": False}, (0, 0.3)),
        ({"position_frame": "odom"}, (0, 0.3)),
        ({"has_bearing": False}, (0, 0)),
        ({"state": TrackedObject.PREDICTED}, (0, 0)),
        ({"state": TrackedObject.LOST}, (0, 0)),
        ({"selected_id": 0}, (0, 0)),
        ({"selected_id": 4}, (0, 0)),
        ({"last_seen": Time(sec=99)}, (0, 0)),
        ({"last_seen": Time(sec=101)}, (0, 0)),
    ],
)
def test_follower_drives_only_on_recent_target_range(overrides, expected):
    target = TrackedObject(id=3, state=TrackedObject.TRACKED, last_seen=Time(sec=100))
    target.has_bearing, target.bearing, target.has_position, target.position = True, 0.2, True, Point(z=2.0)
    tracks = TrackedObjectArray(header=Header(frame_id="optical"), position_frame="optical", selected_id=3)
    tracks.objects = [target]
    for field, value in overrides.items():
        setattr(target if hasattr(target, field) else tracks, field, value)
    command = compute_command(tracks, RosTime.from_msg(Time(sec=100)))
    assert (command.linear.x, command.angular.z) == pytest.approx(expected)


@pytest.mark.parametrize("degrees", [90, 180, 270, 0])
def test_follower_turns_toward_target_at_rotation_from_tf(rgbd_client, degrees):
    image = np.rot90(rgbd_client.image, degrees // 90).copy()
    rgbd_client.publish_camera_info(create_camera_info(*image.shape[1::-1], FOCAL_LENGTH))
    x, y, z, w = (
        (Rotation.from_quat([-0.5, 0.5, -0.5, 0.5]) * Rotation.from_euler("z", degrees, degrees=True))
        .as_quat()
        .tolist()
    )
    pose = Transform(rotation=Quaternion(x=x, y=y, z=z, w=w))
    depth = np.rot90(DEPTH_2M, degrees // 90).copy()
    tracks = get_tracked_objects(rgbd_client.publish_after_gap(depth, pose=pose, image=image)).values()
    assert len(tracks) >= 3
    rgbd_client.select_target(
        track_id=max(tracks, key=lambda track: track.position.y).id
    )  # the leftmost in TF
    result = rgbd_client.publish_rgbd_frame(depth, pose=pose, image=image)
    command = compute_command(result, RosTime.from_msg(result.header.stamp))
    assert command.angular.z == pytest.approx(1.5 * math.atan((WIDTH / 2 - 267) / FOCAL_LENGTH), abs=0.03)


def is_driving(command):
    return command.linear.x > 0 and command.angular.z > 0


def is_only_turning(command):
    return command.linear.x == 0 and command.angular.z > 0


def is_stopped(command):
    return command == Twist()


def test_follower_process_drives_on_node_output_and_stops(ros, rgbd_client):
    """The follower uses simulated time, so that a slow computer does not make the results stale."""
    scene, scene_without_person = rgbd_client.image, rgbd_client.image.copy()
    scene_without_person[200:330, 230:310] = scene[330:460, 230:310]

    def publish_frame(image=scene, meters=4):
        header = create_next_header()
        clock_publisher.publish(Clock(clock=header.stamp))
        depth = np.full((HEIGHT, WIDTH), meters, np.float32)
        return rgbd_client.publish_rgbd_frame(depth, header=header, image=image)

    def collect_commands(count):
        commands.clear()
        spin_until(ros, lambda: len(commands) >= count)
        return commands

    def wait_for_command(predicate, meters=4):
        spin_until(ros, lambda: publish_frame(meters=meters) and predicate(collect_commands(2)[-1]))

    arguments = ("--ros-args", "-r", "__ns:=/rgbd", "-r", "/clock:=/rgbd/clock", "-p", "use_sim_time:=true")
    with (
        start_process(sys.executable, FOLLOWER_PATH, *arguments) as follower,
        open_publisher(ros, Clock, "/rgbd/clock", ReliabilityPolicy.BEST_EFFORT) as clock_publisher,
        subscribe_to_topic(ros, Twist, "/rgbd/cmd_vel") as commands,
    ):
        advance_stamps(5)
        publish_frame()
        assert all(map(is_stopped, collect_commands(3)))  # no target is selected
        publish_frame()
        assert rgbd_client.select_target(box=create_box_message(PERSON_BOX)).success
        wait_for_command(is_only_turning, meters=0)
        wait_for_command(is_driving)
        spin_until(ros, lambda: is_stopped(commands[-1]))  # no more images are published
        wait_for_command(is_driving)
        result = [publish_frame(scene_without_person) for _ in range(3)][-1]
        assert result.selected_id not in get_tracked_objects(result)
        assert is_stopped(collect_commands(3)[-1])
        wait_for_command(is_driving)
        follower.terminate()
        assert follower.wait(TIMEOUT_SECONDS) == 0
        spin_until(ros, lambda: is_stopped(commands[-1]))
