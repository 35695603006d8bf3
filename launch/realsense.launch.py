"""Start a RealSense and the tracker: ros2 launch utt_ros realsense.launch.py fixed_frame:=odom"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

# Relative, like the driver's own names, so that both follow `namespace`.
_TOPICS = {
    "image": "camera/color/image_raw",
    "camera_info": "camera/color/camera_info",
    "depth": "camera/aligned_depth_to_color/image_raw",
}


def generate_launch_description() -> LaunchDescription:
    """Include utt.launch.py, which sets the DDS profile and takes other arguments, then start the driver."""
    arguments = [
        DeclareLaunchArgument(
            "serial_no",
            default_value="",
            description="The camera's serial number; if empty, the first camera",
        ),
        DeclareLaunchArgument("profile", default_value="640x480x30", description="Width, height and rate"),
    ]
    tracker_launch_path = PathJoinSubstitution([FindPackageShare("utt_ros"), "launch", "utt.launch.py"])
    tracker = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(tracker_launch_path), launch_arguments=_TOPICS.items()
    )
    profile = ParameterValue(LaunchConfiguration("profile"), value_type=str)
    driver_parameters = {
        "serial_no": ParameterValue(["_", LaunchConfiguration("serial_no")], value_type=str),
        "rgb_camera.color_profile": profile,
        "depth_module.depth_profile": profile,
        "enable_color": True,
        "enable_depth": True,
        "align_depth.enable": True,
        "enable_sync": True,  # gives color and depth one stamp
        # By default the driver starts every stream, which can exceed the USB bandwidth.
        **{f"enable_{stream}": False for stream in ("infra", "infra1", "infra2", "gyro", "accel")},
    }
    driver = Node(
        package="realsense2_camera",
        executable="realsense2_camera_node",
        namespace=LaunchConfiguration("namespace"),
        name="camera",
        parameters=[driver_parameters],
        output="screen",
    )
    return LaunchDescription([*arguments, tracker, driver])
