"""Validation of one frame's calibration, depth and camera pose."""

from typing import NamedTuple

from builtin_interfaces.msg import Time
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from utt_ros.boxes import Array
from utt_ros.errors import InputError
from utt_ros.io.messages import FrameError, decode_depth
from utt_ros.io.topic_names import is_rectified_topic
from utt_ros.ros.inputs.calibration import parse_intrinsics
from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.inputs.transforms import TransformResolver, is_same_frame
from utt_ros.ros.stamps import compute_stamp_difference
from utt_ros.ros.statistics import CameraStatistics, WarningCause
from utt_ros.tracking import Intrinsics
from utt_ros.tracking.geometry.rotation import MAX_UPWARD_COMPONENT
from utt_ros.tracking.geometry.surface import MAX_DEPTH, MIN_DEPTH, convert_to_meters
from utt_ros.tracking.inputs import validate_depth, validate_ground_plane, validate_pose

_REWIND_THRESHOLD = 1.0  # seconds; a larger step back in the stamps is a bag or a simulation restarting
_MAX_DOWNWARD_COMPONENT = 0.9  # of the z axis; a larger value suggests an inverted body frame
_DEPTH_SAMPLE_STEP = 11  # pixels; odd, so that it samples both parities of an interlaced pattern


class FrameGeometry(NamedTuple):
    """The optional arguments of `Tracker.update`, and the TF frame that positions will then be in."""

    position_frame: str
    intrinsics: Intrinsics | None = None
    depth: Array | None = None
    camera_pose: Array | None = None
    ground_plane: Array | None = None

    @property
    def has_range(self) -> bool:
        """Whether a person in view can have a position."""
        return self.ground_plane is not None or (self.depth is not None and _has_valid_depth(self.depth))


class GeometryResolver:
    """Collects one camera's geometry. An invalid part is omitted, with a warning."""

    def __init__(
        self,
        topic: str,
        transforms: TransformResolver | None,
        statistics: CameraStatistics,
        fixed_frame: str,
        ground_frame: str,
    ) -> None:
        self._is_rectified = is_rectified_topic(topic)
        self._fixed_frame, self._ground_frame = fixed_frame.lstrip("/"), ground_frame.lstrip("/")
        self._transforms, self._statistics = transforms, statistics
        self._last_stamp = Time()
        self._body_frame_id: str | None = None  # the image's `frame_id`, while TF shows it is not optical

    def is_pose_pending(self, frame: ReceivedFrame) -> bool:
        """Test whether `frame` should wait for TF."""
        if self._transforms is None:
            return False
        if compute_stamp_difference(frame.stamp, self._last_stamp) > _REWIND_THRESHOLD:
            self._transforms.clear_buffer()
        self._last_stamp = frame.stamp
        return any(
            self._transforms.is_pose_pending(
                parent_frame, frame.message.header.frame_id, frame.stamp, frame.arrival_time
            )
            for parent_frame in (self._fixed_frame, self._ground_frame)
        )

    def resolve_geometry(
        self, frame: ReceivedFrame, camera_info: CameraInfo | None, width: int, height: int
    ) -> FrameGeometry:
        """Return the valid geometry of `frame`, whose image has that size."""
        frame_id, statistics = frame.message.header.frame_id, self._statistics
        geometry = FrameGeometry(frame_id)
        if self._transforms and self._fixed_frame:
            with statistics.warn_on_error(
                WarningCause.NO_FIXED_FRAME_POSE, "no velocity, and positions are in the image's frame"
            ):
                pose = validate_pose(self._transforms.lookup_pose(self._fixed_frame, frame_id, frame.stamp))
                is_fixed_frame = is_same_frame(frame_id, self._fixed_frame)
                is_body_frame = not is_fixed_frame and _is_body_frame(frame_id, pose)
                self._body_frame_id = frame_id if is_body_frame else None
                if self._body_frame_id is None:
                    geometry = FrameGeometry(self._fixed_frame, camera_pose=pose)
        if camera_info or frame.depth or self._ground_frame:
            with statistics.warn_on_error(WarningCause.INVALID_CALIBRATION, "no bearing or position"):
                intrinsics = self._resolve_intrinsics(camera_info, frame_id, width, height)
                geometry = geometry._replace(intrinsics=intrinsics)
        if self._transforms and self._ground_frame and geometry.intrinsics:
            with statistics.warn_on_error(WarningCause.NO_GROUND_PLANE, "no position from ground_frame"):
                pose = self._transforms.lookup_pose(self._ground_frame, frame_id, frame.stamp)
                plane = validate_ground_plane(pose[2])
                self._body_frame_id = frame_id if _is_body_frame(frame_id, pose) else None
                if self._body_frame_id is None:
                    geometry = geometry._replace(ground_plane=plane)
        if frame_id == self._body_frame_id:
            statistics.report_warning(
                WarningCause.BODY_FRAME_AXES,
                f"no position: the z axis of frame_id {frame_id!r} is vertical in TF, as a body frame's is; "
                "stamp the images with the camera's optical frame (z forward, x right, y down)",
            )
        elif geometry.intrinsics and frame.depth:
            with statistics.warn_on_error(WarningCause.INVALID_DEPTH, "no position"):
                depth = _decode_aligned_depth(frame.depth, frame_id, width, height)
                geometry = geometry._replace(depth=depth)
                self._check_depth_plausibility(depth, frame_id)
        return geometry

    def _resolve_intrinsics(
        self, camera_info: CameraInfo | None, frame_id: str, width: int, height: int
    ) -> Intrinsics:
        if camera_info is None:
            consumer = "ground_frame" if self._ground_frame else "depth"
            raise InputError(f"no camera_info has been received, which {consumer} requires")
        if _are_different_frames(camera_info.header.frame_id, frame_id):
            raise InputError(
                f"camera_info has frame_id {camera_info.header.frame_id!r}, and the image {frame_id!r}"
            )
        return parse_intrinsics(camera_info, width, height, is_rectified=self._is_rectified)

    def _check_depth_plausibility(self, depth: Array, frame_id: str) -> None:
        if not _has_valid_depth(depth):
            self._statistics.report_warning(
                WarningCause.DEPTH_OUT_OF_RANGE,
                f"no position: depth has no value from {MIN_DEPTH:g} to {MAX_DEPTH:g} m "
                "(16UC1 is read as millimeters, and 32FC1 as meters)",
            )
        if self._transforms is None and frame_id.endswith("_link") and "optical" not in frame_id:
            self._statistics.report_warning(
                WarningCause.BODY_FRAME_NAME,
                f"frame_id {frame_id!r} is named like a body frame, but positions have optical axes "
                "(z forward); stamp the images with the optical frame, or set fixed_frame to have it checked",
            )


def _has_valid_depth(depth: Array) -> bool:
    return bool(convert_to_meters(depth[::_DEPTH_SAMPLE_STEP, ::_DEPTH_SAMPLE_STEP]).any())


def _is_body_frame(frame_id: str, pose: Array) -> bool:
    """Test whether the frame's z axis is too close to vertical to be the optical axis."""
    is_inverted = -pose[2, 2] > _MAX_DOWNWARD_COMPONENT and "optical" not in frame_id
    return bool(pose[2, 2] > MAX_UPWARD_COMPONENT or is_inverted)


def _decode_aligned_depth(message: Image | CompressedImage, frame_id: str, width: int, height: int) -> Array:
    if _are_different_frames(message.header.frame_id, frame_id):
        raise InputError(
            f"depth has frame_id {message.header.frame_id!r}, and the image {frame_id!r}: use aligned depth"
        )
    try:
        depth = decode_depth(message)
    except FrameError as error:
        raise InputError(f"the depth image's {error}") from error
    validate_depth(depth, width, height)
    return depth


def _are_different_frames(frame_id: str, other_frame_id: str) -> bool:
    """Test whether two frames are known to differ. Some drivers leave `frame_id` empty."""
    return bool(frame_id and other_frame_id) and not is_same_frame(frame_id, other_frame_id)
