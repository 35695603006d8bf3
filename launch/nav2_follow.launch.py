"""Start Nav2's FollowObject server behind its collision monitor: ros2 launch utt_ros nav2_follow.launch.py"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import EnvironmentVariable, LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

_SMOOTHER_REMAPPINGS = [("cmd_vel", "cmd_vel_follow")]  # only the monitor may write cmd_vel
_NODES = [  # package, executable, name, remappings
    ("opennav_following", "opennav_following", "following_server", _SMOOTHER_REMAPPINGS),
    ("nav2_velocity_smoother", "velocity_smoother", "velocity_smoother", _SMOOTHER_REMAPPINGS),
    ("nav2_collision_monitor", "collision_monitor", "collision_monitor", []),
    ("nav2_lifecycle_manager", "lifecycle_manager", "lifecycle_manager_following", []),
]


def generate_launch_description() -> LaunchDescription:
    """Start the server, velocity smoother, collision monitor and lifecycle manager. They need no map."""
    default_file = [FindPackageShare("utt_ros"), "/config/nav2_", EnvironmentVariable("ROS_DISTRO"), ".yaml"]
    arguments = [
        DeclareLaunchArgument(
            "nav2_params_file", default_value=default_file, description="Nav2's parameters"
        ),
        DeclareLaunchArgument("use_sim_time", default_value="false", description="Take the time from /clock"),
    ]
    parameters = [
        LaunchConfiguration("nav2_params_file"),
        {"use_sim_time": LaunchConfiguration("use_sim_time")},
    ]
    nodes = [
        Node(
            package=package,
            executable=executable,
            name=name,
            remappings=remappings,
            parameters=parameters,
            output="screen",
        )
        for package, executable, name, remappings in _NODES
    ]
    return LaunchDescription([*arguments, *nodes])
