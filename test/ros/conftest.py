"""Fixtures of the ROS tests. ROS is imported inside them, so that the tests skip where it is missing."""

import os
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from utt_ros.io.video import Video


def pytest_pycollect_makemodule():
    pytest.importorskip("utt_ros.msg", reason="needs ROS 2 and the built package: use ./run test")


@pytest.fixture(scope="package")
def ros():
    """The test process's node, restricted to localhost and a private domain."""
    from utt_ros.ros.process import open_ros_node
    from utt_ros.ros.transport import isolate_ros_domain

    with patch.dict(os.environ):
        isolate_ros_domain()
        with open_ros_node("test") as node:
            yield node


@pytest.fixture(scope="package")
def frames(clip):
    return [image for _, _, image in Video(clip).read_frames(stop=20)]


@pytest.fixture(scope="package")
def color_node(ros):
    """The process of a shared node that receives only images."""
    from ros.harness import start_node

    with start_node("/robot", "image:=camera/image_raw") as process:
        yield process


@pytest.fixture(scope="package")
def idle_color_client(ros, color_node):
    """A client of `color_node` whose camera is not open."""
    from ros.harness import NodeTestClient

    return NodeTestClient(ros, "/robot", "camera/image_raw")


@pytest.fixture(scope="module")
def _open_color_client(idle_color_client):
    with idle_color_client.open_camera():
        yield idle_color_client


@pytest.fixture
def color_client(_open_color_client):
    """A client of `color_node` whose camera is open until the module ends."""
    yield _open_color_client
    _open_color_client.select_target(perceive=True)


@pytest.fixture(scope="package")
def rgbd_node(ros, tmp_path_factory):
    """The process of a shared node that also receives calibration, depth and TF."""
    from ros.rgbd_client import start_rgbd_node

    with start_rgbd_node(tmp_path_factory.mktemp("gallery")) as process:
        yield process


@pytest.fixture(scope="package")
def _open_rgbd_client(ros, rgbd_node, frames):
    from ros.rgbd_client import RgbdTestClient

    with ExitStack() as stack:
        yield RgbdTestClient(ros, frames[0], stack)


@pytest.fixture
def rgbd_client(_open_rgbd_client):
    """A client of `rgbd_node` that has published the default calibration."""
    _open_rgbd_client.publish_camera_info()
    _open_rgbd_client.tf_buffer.clear()  # it would reject transforms older than those of an earlier test
    yield _open_rgbd_client
    _open_rgbd_client.select_target(perceive=True)
