"""Start the tracker: ros2 launch utt_ros utt.launch.py image:=/camera/image_raw"""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from utt_ros.ros.transport import get_large_image_environment

TOPICS = {
    "image": "The camera's image topic",
    "depth": "The topic of depth aligned with that image",
    "camera_info": "That image's calibration topic",
}
PARAMETERS = {
    "fixed_frame": (str, "The TF frame of positions and velocities; if empty, as in params_file"),
    "ground_frame": (str, "A TF frame whose z = 0 is the ground; if empty, as in params_file"),
    "use_sim_time": (bool, "Take the time from /clock; if empty, as in params_file"),
}


def generate_launch_description() -> LaunchDescription:
    """Start the node, and set the DDS profile for it and for every process that is launched after it."""
    default_file = PathJoinSubstitution([FindPackageShare("utt_ros"), "config", "utt.yaml"])
    arguments = [
        *(
            DeclareLaunchArgument(name, default_value=name, description=description)
            for name, description in TOPICS.items()
        ),
        *(
            DeclareLaunchArgument(name, default_value="", description=description)
            for name, (_, description) in PARAMETERS.items()
        ),
        DeclareLaunchArgument("namespace", default_value="", description="The node's namespace"),
        DeclareLaunchArgument("params_file", default_value=default_file, description="The node's parameters"),
    ]
    environment = [
        SetEnvironmentVariable(name, value) for name, value in get_large_image_environment().items()
    ]
    return LaunchDescription([*arguments, *environment, OpaqueFunction(function=_create_node)])


def _create_node(context: LaunchContext) -> list[Node]:
    """Create the node action from the launch arguments. An empty argument is ignored."""
    non_empty_names = {name for name, value in context.launch_configurations.items() if value}
    parameter_files = [LaunchConfiguration("params_file")] if "params_file" in non_empty_names else []
    overrides = [
        {name: ParameterValue(LaunchConfiguration(name), value_type=value_type)}
        for name, (value_type, _) in PARAMETERS.items()
        if name in non_empty_names
    ]
    node = Node(
        package="utt_ros",
        executable="utt",
        name="utt",  # scopes the overrides to this node, so that they take precedence over the file
        arguments=["node"],
        namespace=LaunchConfiguration("namespace"),
        parameters=[*parameter_files, *overrides],
        remappings=[(name, LaunchConfiguration(name)) for name in TOPICS if name in non_empty_names],
        output="screen",
    )
    return [node]
