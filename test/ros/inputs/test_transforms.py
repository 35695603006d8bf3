import sys
from time import monotonic

import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from ros.rgbd_client import load_tf2_ros
from std_msgs.msg import Header

from utt_ros.errors import InputError
from utt_ros.ros.inputs.transforms import TransformResolver


def test_missing_pose_is_pending_only_until_timeout(ros, monkeypatch, request):
    """The caller polls, so that other cameras are processed meanwhile."""
    monkeypatch.setitem(sys.modules, "tf2_ros", load_tf2_ros())
    node = Node("transforms")
    request.addfinalizer(node.destroy_node)
    resolver, known_stamp, missing_stamp = TransformResolver(node), Time(sec=1), Time(sec=2)
    arrival_time = monotonic()
    monkeypatch.setattr("utt_ros.ros.inputs.transforms.monotonic", lambda: arrival_time + 0.01)
    assert not resolver.is_pose_pending(
        "odom", "optical", known_stamp, arrival_time
    )  # no lookup has succeeded yet
    transform = TransformStamped(header=Header(stamp=known_stamp, frame_id="odom"), child_frame_id="optical")
    resolver._buffer.set_transform(transform, "test")
    assert resolver.lookup_pose("odom", "optical", known_stamp).shape == (4, 4)
    assert resolver.is_pose_pending("odom", "optical", missing_stamp, arrival_time)
    assert not resolver.is_pose_pending("odom", "optical", missing_stamp, arrival_time - 0.1)
    with pytest.raises(InputError, match="TF has no 'optical' in 'odom'"):
        resolver.lookup_pose("odom", "optical", missing_stamp)


def test_only_identity_lookup_succeeds_without_tf2(ros, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2_ros", None)
    resolver = TransformResolver(ros)
    assert resolver.lookup_pose("optical", "/optical", Time()).trace() == 4
    with pytest.raises(InputError, match="needs the ROS package tf2_ros_py"):
        resolver.lookup_pose("odom", "optical", Time())
