import os
from pathlib import Path
from unittest.mock import patch

import pytest

from utt_ros.ros.transport import get_large_image_environment, isolate_ros_domain

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"


@pytest.fixture(autouse=True)
def _clear_ros_environment():
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("ROS_", "FAST"))}
    with patch.dict(os.environ, variables, clear=True):
        yield


def read_profile():
    return Path(get_large_image_environment()[PROFILE_VARIABLE]).read_text()


def test_default_profile_includes_udp():
    assert "<type>SHM" in read_profile()
    assert "<type>UDPv4" in read_profile()


@pytest.mark.parametrize("distro", ["humble", "jazzy"])
def test_isolated_profile_excludes_udp(distro):
    os.environ.update({"ROS_DISTRO": distro, PROFILE_VARIABLE: "robot.xml"})
    isolate_ros_domain()
    assert "<type>SHM" in read_profile()
    assert "<type>UDP" not in read_profile()


def test_discovery_range_does_not_remove_udp_on_humble():
    os.environ.update(ROS_DISTRO="humble", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    assert "<type>UDPv4" in read_profile()


@pytest.mark.parametrize("name", [PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE"])
def test_user_profile_takes_precedence(name):
    os.environ[name] = "robot.xml"
    assert get_large_image_environment() == {}
