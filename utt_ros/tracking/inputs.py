"""Validation of the arguments of `Tracker.update`, before any state changes."""

import math
from numbers import Real

import numpy as np

from utt_ros.boxes import Array, Image, clip_boxes, get_size
from utt_ros.errors import InputError
from utt_ros.rotation import ImageRotation
from utt_ros.tracking.detection.detections import MIN_DETECTION_SCORE, Detections
from utt_ros.tracking.geometry.camera_geometry import CameraGeometry
from utt_ros.tracking.geometry.intrinsics import Intrinsics

MIN_IMAGE_SIDE, MAX_IMAGE_SIDE = 8, 8192  # pixels
MAX_DETECTIONS = 2000  # in one frame
ASPECT_RATIO_TOLERANCE = 0.03  # of depth to image; decimation pads each side to a multiple of 4 pixels
RIGID_TOLERANCE = 1e-3  # admits a rotation that was rounded to a few digits
MIN_CAMERA_HEIGHT, MAX_CAMERA_HEIGHT = 0.05, 100.0  # meters above the ground


def validate_image(image: Image) -> None:
    """Raise `InputError` unless `image` is 8-bit BGR, of a supported size."""
    if not (
        isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.ndim == 3 and image.shape[2] == 3
    ):
        actual = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise InputError(f"the image must be a uint8 array of height x width x 3, in BGR, not {actual}")
    height, width = image.shape[:2]
    if min(height, width) < MIN_IMAGE_SIDE or max(height, width) > MAX_IMAGE_SIDE:
        raise InputError(
            f"the image is {width}x{height}; "
            f"each side must be from {MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE} pixels"
        )


def validate_time(name: str, value: float) -> float:
    """Return the argument `name` as a float."""
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise InputError(f"{name} must be a time in seconds, not {value!r}")
    return float(value)


def validate_depth(depth: Array, width: int, height: int) -> None:
    """Raise `InputError` unless `depth` can show the same view as an image of that size."""
    if not (isinstance(depth, np.ndarray) and (depth.dtype.kind == "f" or depth.dtype.name == "uint16")):
        raise InputError("depth must be an array of uint16 millimetres or of float metres")
    if not (
        depth.ndim == 2
        and depth.size
        and math.isclose(depth.shape[1] / depth.shape[0], width / height, rel_tol=ASPECT_RATIO_TOLERANCE)
    ):
        raise InputError(
            f"depth is {'x'.join(map(str, depth.shape[::-1]))}, which is not the aspect ratio of the "
            f"{width}x{height} image: use aligned depth"
        )


def validate_pose(pose: Array) -> Array:
    """Return a copy of `pose`, which must be a rigid (4, 4) transform."""
    pose = np.array(pose, float)
    if pose.shape != (4, 4) or not np.isfinite(pose).all() or not _is_rigid(pose):
        raise InputError("camera_pose must be a 4 x 4 rotation and translation, from the optical frame")
    return pose


def validate_ground_plane(ground_plane: Array) -> Array:
    """Return a copy of `ground_plane` (4,), which must have a unit normal and lie under the camera."""
    plane = np.array(ground_plane, float)
    if plane.shape != (4,) or not abs(np.linalg.norm(plane[:3]) - 1) < RIGID_TOLERANCE:
        raise InputError("ground_plane must be four numbers: an upward unit normal, and the camera's height")
    if not MIN_CAMERA_HEIGHT <= plane[3] <= MAX_CAMERA_HEIGHT:
        raise InputError(
            f"the camera is {plane[3]:.2f} m above the ground; "
            f"it must be from {MIN_CAMERA_HEIGHT:g} to {MAX_CAMERA_HEIGHT:g} m"
        )
    return plane


def resolve_ground_plane(
    ground_z: float | None, ground_plane: Array | None, pose: Array | None
) -> Array | None:
    """Return the ground plane in the optical frame, from whichever of the two arguments is given."""
    if ground_z is None:
        return None if ground_plane is None else validate_ground_plane(ground_plane)
    if pose is None or ground_plane is not None or not isinstance(ground_z, Real):
        raise InputError(
            "ground_z must be a height in meters, given with camera_pose and without ground_plane"
        )
    return validate_ground_plane(pose[2] - [0, 0, 0, ground_z])


def validate_geometry(
    image: Image,
    depth: Array | None,
    intrinsics: Intrinsics | None,
    pose: Array | None,
    ground_plane: Array | None,
) -> CameraGeometry | None:
    """Return the frame's geometry, or None without `intrinsics`."""
    if intrinsics is None:
        if depth is not None or ground_plane is not None:
            raise InputError(f"{'the ground' if depth is None else 'depth'} needs intrinsics too")
        return None
    if not isinstance(intrinsics, Intrinsics):
        raise InputError(f"intrinsics must be an Intrinsics(fx, fy, cx, cy), not {type(intrinsics).__name__}")
    if depth is not None:
        validate_depth(depth, image.shape[1], image.shape[0])
    return CameraGeometry(intrinsics, depth, pose, ground_plane=ground_plane)


def _is_rigid(pose: Array) -> bool:
    rotation = pose[:3, :3]
    error = max(abs(rotation @ rotation.T - np.eye(3)).max(), abs(pose[3] - [0, 0, 0, 1]).max())
    return bool(error < RIGID_TOLERANCE and np.linalg.det(rotation) > 0)


def validate_detections(detections: Detections, rotation: ImageRotation, class_count: int) -> Detections:
    """Return `detections` clipped to the image and made upright, without weak boxes or duplicates."""
    boxes, scores, class_ids = (
        np.asarray(detections.boxes, np.float32),
        np.asarray(detections.scores, float),
        np.asarray(detections.class_ids),
    )
    if boxes.size != 4 * len(scores) or len(class_ids) != len(scores) or not np.isfinite(boxes).all():
        raise InputError("detections need four finite corners, and one score, each")
    if not ((scores >= 0) & (scores <= 1) & np.isin(class_ids, range(class_count))).all():
        raise InputError(f"detections need scores from 0 to 1, and classes from 0 to {class_count - 1}")
    if len(scores) > MAX_DETECTIONS:
        raise InputError(f"a frame has {len(scores)} detections; the limit is {MAX_DETECTIONS}")
    clipped = Detections(
        rotation.to_upright_boxes(clip_boxes(boxes.reshape(-1, 4), *rotation.source_size)),
        scores,
        class_ids.astype(int),
    )
    return clipped[(get_size(clipped.boxes).min(-1) >= 2) & (scores > MIN_DETECTION_SCORE)].merge_duplicates()
