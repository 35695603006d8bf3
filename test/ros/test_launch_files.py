"""The launch files, run with stub executables that record their arguments."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from rclpy.node import Node

from ros.harness import ROOT, TIMEOUT_SECONDS

pytest.importorskip("launch_ros", reason="needs a full ROS installation")

EXECUTABLES = {
    "utt_ros": "utt",
    "realsense2_camera": "realsense2_camera_node",
    "opennav_following": "opennav_following",
    "nav2_velocity_smoother": "velocity_smoother",
    "nav2_collision_monitor": "collision_monitor",
    "nav2_lifecycle_manager": "lifecycle_manager",
}
RECORDING_STUB = f"""#!{sys.executable}
import json, os, pathlib, sys
profile_path = os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE")
pathlib.Path(pathlib.Path(sys.argv[0]).name + ".json").write_text(json.dumps([sys.argv, profile_path]))
"""
LAUNCHER = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource as Source
arguments = [argument.split(":=") for argument in sys.argv[2:]]
included = IncludeLaunchDescription(Source(sys.argv[1]), launch_arguments=arguments)
service = LaunchService()
service.include_launch_description(LaunchDescription([included]))
sys.exit(service.run())
"""


def run_launch_file(directory, name, *arguments):
    """Return each executable's argv and DDS profile path, by executable name."""
    package_index = directory / "share/ament_index/resource_index/packages"
    package_index.mkdir(parents=True)
    (directory / "share/utt_ros").symlink_to(ROOT)
    for package, executable in EXECUTABLES.items():
        (package_index / package).touch()
        path = directory / "lib" / package / executable
        path.parent.mkdir(parents=True)
        path.write_text(RECORDING_STUB)
        path.chmod(0o755)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("FAST")}
    environment |= {"ROS_DISTRO": "jazzy", "ROS_LOG_DIR": str(directory), "TMPDIR": str(directory)}
    environment["AMENT_PREFIX_PATH"] = f"{directory}:{environment['AMENT_PREFIX_PATH']}"
    arguments = [sys.executable, "-c", LAUNCHER, ROOT / "launch" / name, *arguments]
    subprocess.run(arguments, cwd=directory, env=environment, check=True, timeout=TIMEOUT_SECONDS)
    return {path.stem: json.loads(path.read_text()) for path in directory.glob("*.json")}


def test_realsense_launch_connects_aligned_depth(tmp_path):
    invocations = run_launch_file(tmp_path, "realsense.launch.py", "namespace:=robot", "serial_no:=0123")
    (tracker_argv, profile_path), (camera_argv, camera_profile) = (
        invocations["utt"],
        invocations["realsense2_camera_node"],
    )
    assert camera_profile == profile_path
    assert Path(profile_path).is_file()
    assert {"__ns:=/robot", "__node:=camera"} <= set(camera_argv)
    assert {"__ns:=/robot", "depth:=camera/aligned_depth_to_color/image_raw"} <= set(tracker_argv)
    (node,) = yaml.safe_load(Path(camera_argv[camera_argv.index("--params-file") + 1]).read_text()).values()
    expected = {"align_depth.enable": True, "enable_sync": True, "serial_no": "_0123"}
    assert expected.items() <= node["ros__parameters"].items()


def test_only_collision_monitor_publishes_cmd_vel(tmp_path):
    invocations = run_launch_file(tmp_path, "nav2_follow.launch.py")
    remapped = {
        name for name, (arguments, _) in invocations.items() if "cmd_vel:=cmd_vel_follow" in arguments
    }
    assert remapped == {"opennav_following", "velocity_smoother"}
    assert any(
        argument.endswith("config/nav2_jazzy.yaml") for argument in invocations["collision_monitor"][0]
    )


@pytest.mark.parametrize("node_pattern", ["/**", "utt"])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [((), ["map", True]), (("fixed_frame:=odom", "use_sim_time:=false", "depth:="), ["odom", False])],
)
def test_launch_argument_overrides_file_only_if_set(ros, tmp_path, node_pattern, arguments, expected):
    params_file = tmp_path / "parameters.yaml"
    params_file.write_text(f"{node_pattern}:\n  ros__parameters: {{fixed_frame: map, use_sim_time: true}}")
    command, profile_path = run_launch_file(
        tmp_path, "utt.launch.py", f"params_file:={params_file}", "image:=/camera/image", *arguments
    )["utt"]
    node = Node("utt", cli_args=command[2:], automatically_declare_parameters_from_overrides=True)
    values = [parameter.value for parameter in node.get_parameters(["fixed_frame", "use_sim_time"])]
    topics = [node.resolve_topic_name(name) for name in ("image", "depth")]
    node.destroy_node()
    assert (command[1], values, topics) == ("node", expected, ["/camera/image", "/depth"])
    assert Path(profile_path).is_file()
