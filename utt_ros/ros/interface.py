"""The node's topics and services, from which the table in docs/ros.md is generated."""

from importlib import import_module
from typing import Any, NamedTuple

TOPIC_TIMEOUT = 2.0  # seconds without a message, after which a topic has timed out


class Endpoint(NamedTuple):
    """A topic or a service."""

    pattern: str  # `{}` is replaced by `camera/` for a named camera
    type_name: str
    note: str

    def format_name(self, camera: str = "") -> str:
        """Return the ROS name of this endpoint for `camera`."""
        return self.pattern.format(camera and f"{camera}/")

    def create_publisher(self, node: Any, camera: str, queue_size: int) -> Any:
        """Return a reliable publisher, which matches reliable and best-effort subscribers."""
        return node.create_publisher(self.message_type, self.format_name(camera), queue_size)

    @property
    def message_type(self) -> Any:
        """The message or service class. Raises `ModuleNotFoundError` if its package is missing."""
        *module, name = self.type_name.split("/")
        return getattr(import_module(".".join(module)), name)


IMAGE = Endpoint(
    "{}image",
    "sensor_msgs/msg/Image",
    "[Any camera's encoding](cameras.md). Reliable or best effort, to match the camera",
)
COMPRESSED_IMAGE = Endpoint(
    "{}image/compressed",
    "sensor_msgs/msg/CompressedImage",
    f"Follows the remapping of `image`. Used after `image` has had no message for {TOPIC_TIMEOUT:g} seconds",
)
CAMERA_INFO = Endpoint(
    "{}camera_info",
    "sensor_msgs/msg/CameraInfo",
    "Optional: for [bearings](#bearings-positions-and-velocities)",
)
DEPTH = Endpoint("{}depth", "sensor_msgs/msg/Image", "Optional, and aligned with the image: for positions")
COMPRESSED_DEPTH = Endpoint(
    "{}depth/compressedDepth", "sensor_msgs/msg/CompressedImage", "Used in the same way, in place of `depth`"
)
SELECT_POINT = Endpoint(
    "~/{}select_point",
    "geometry_msgs/msg/PointStamped",
    "[Selects](following.md#2-choose-the-person) the person nearest that point, such as a click in RViz",
)
MOUSE_CLICK = Endpoint(
    "~/{}debug_image_mouse_left",
    "geometry_msgs/msg/Point",
    "Selects the person at that pixel: a click in `rqt_image_view`",
)
INPUTS = (IMAGE, COMPRESSED_IMAGE, CAMERA_INFO, DEPTH, COMPRESSED_DEPTH, SELECT_POINT, MOUSE_CLICK)

TRACKS = Endpoint(
    "~/{}tracks",
    "utt_ros/msg/TrackedObjectArray",
    "One for each processed frame, even if empty, with the image's header",
)
TARGET_STATUS = Endpoint(
    "~/{}target_status",
    "utt_ros/msg/TargetStatus",
    "One for each `~/tracks`: [why the target is or is not `TRACKED`](#the-targets-status)",
)
TARGET_POSE = Endpoint(
    "~/{}target_pose",
    "geometry_msgs/msg/PoseStamped",
    "Only while the target is `TRACKED` and has a position. It has the image's stamp, but never a future one",
)
TARGET_TRANSFORM = Endpoint(
    "/tf", "tf2_msgs/msg/TFMessage", "`target_frame`, with each `~/target_pose`, where `tf2_ros` is installed"
)
TARGET_DIRECTION = Endpoint(
    "~/{}target_direction",
    "geometry_msgs/msg/Vector3Stamped",
    "A unit vector in the optical frame, while the target is `TRACKED`. It needs only `camera_info`",
)
MOTION_STATES = Endpoint(
    "~/{}motion_states",
    "utt_ros/msg/MotionStateArray",
    "[Everyone's](following.md#keeping-clear-of-people) heading, height and predicted path",
)
PEOPLE_POINTS = Endpoint(
    "~/{}people_points",
    "sensor_msgs/msg/PointCloud2",
    "A cylinder of points around each person, in the optical frame",
)
DETECTIONS_3D = Endpoint(
    "~/{}detections_3d",
    "vision_msgs/msg/Detection3DArray",
    "An upright box for each `TRACKED` object with a position, where that package is installed",
)
DETECTIONS = Endpoint(
    "~/{}detections",
    "vision_msgs/msg/Detection2DArray",
    "The `TRACKED` boxes, where that package is installed",
)
MARKERS = Endpoint(
    "~/{}markers",
    "visualization_msgs/msg/MarkerArray",
    "Positions, IDs and velocities: `rviz2 -d config/utt.rviz`",
)
DEBUG_IMAGE = Endpoint("~/{}debug_image", "sensor_msgs/msg/Image", "Boxes, IDs, trails and the mode")
DIAGNOSTICS = Endpoint(
    "/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", "Once a second: see [diagnostics](#diagnostics)"
)
OUTPUTS = (
    TRACKS,
    TARGET_STATUS,
    TARGET_POSE,
    TARGET_TRANSFORM,
    TARGET_DIRECTION,
    MOTION_STATES,
    PEOPLE_POINTS,
    DETECTIONS_3D,
    DETECTIONS,
    MARKERS,
    DEBUG_IMAGE,
    DIAGNOSTICS,
)

SELECT_TARGET = Endpoint(
    "~/{}select_target", "utt_ros/srv/SelectTarget", "Responds immediately, even during inference"
)
SAVE_TARGET = Endpoint(
    "~/{}save_target", "utt_ros/srv/SaveTarget", "[Stores](following.md#saved-targets) the followed person"
)
LOAD_TARGET = Endpoint(
    "~/{}load_target", "utt_ros/srv/LoadTarget", "Follows a saved person once they are seen"
)
DELETE_TARGET = Endpoint("~/{}delete_target", "utt_ros/srv/DeleteTarget", "Deletes a saved person's file")
SERVICES = (SELECT_TARGET, SAVE_TARGET, LOAD_TARGET, DELETE_TARGET)
