"""Conversion of `CameraInfo` to the intrinsics of one image, as REP 104 defines them."""

import math
from functools import lru_cache

import numpy as np
from sensor_msgs.msg import CameraInfo

from utt_ros.errors import InputError
from utt_ros.tracking import Intrinsics
from utt_ros.tracking.geometry.intrinsics import COEFFICIENT_COUNTS

# The names that drivers and calibration tools give to OpenCV's two models, in lower case.
_FISHEYE_MODELS = ("equidistant", "fisheye", "equi", "kannala_brandt", "kannala_brandt4", "opencv_fisheye")
_PINHOLE_MODELS = (
    *("", "plumb_bob", "rational_polynomial", "thin_prism", "tilted", "pinhole", "opencv"),
    *("brown_conrady", "radtan", "radial_tangential"),
)
_MIN_COEFFICIENT_COUNT = 4  # of any distortion model
_MAX_COEFFICIENT = 1e5  # absolute value; those of a rational model reach the thousands
_ASPECT_RATIO_TOLERANCE = 0.01  # relative; rounding the sides of a resized image causes this much
_RELATIVE_FOCAL_RANGE = (0.05, 200.0)  # in image widths: beyond any fisheye, and any telephoto lens
_MAX_PIXEL_ASPECT_RATIO = 2.2  # it is 2 for one field of an interlaced image
_MAX_CENTER_OFFSET = 0.15  # fraction of each side; a calibration at 2/3 of the resolution exceeds it


def parse_intrinsics(camera_info: CameraInfo, width: int, height: int, *, is_rectified: bool) -> Intrinsics:
    """Return the intrinsics of an image of that size, which may be binned or resized from the ROI.

    Raises `InputError`, naming the field, for implausible values.
    """
    is_rectified = is_rectified and bool(camera_info.p[0])
    fx, cx, fy, cy = (camera_info.p[[0, 2, 5, 6]] if is_rectified else camera_info.k[[0, 2, 4, 5]]).tolist()
    binning = max(camera_info.binning_x, 1), max(camera_info.binning_y, 1)
    full_size = camera_info.width or width * binning[0], camera_info.height or height * binning[1]
    _validate_matrix("p" if is_rectified else "k", (fx, fy), (cx, cy), full_size)
    roi_width, roi_height = _get_roi_size(camera_info, *full_size)
    scale_x, scale_y = width / roi_width, height / roi_height
    if not math.isclose(scale_x * binning[0], scale_y * binning[1], rel_tol=_ASPECT_RATIO_TOLERANCE):
        raise InputError(
            f"camera_info width and height are for {roi_width // binning[0]}x{roi_height // binning[1]} "
            f"images, not {width}x{height}"
        )
    distortion, is_fisheye = ((), False) if is_rectified else _parse_distortion(camera_info)
    _validate_distortion(Intrinsics(fx, fy, cx, cy, distortion, is_fisheye))
    center = (cx - camera_info.roi.x_offset) * scale_x, (cy - camera_info.roi.y_offset) * scale_y
    return Intrinsics(fx * scale_x, fy * scale_y, *center, distortion, is_fisheye)


def _validate_matrix(
    field: str, focal_lengths: tuple[float, float], center: tuple[float, float], size: tuple[int, int]
) -> None:
    min_ratio, max_ratio = _RELATIVE_FOCAL_RANGE
    if not (
        all(min_ratio < focal_length / size[0] < max_ratio for focal_length in focal_lengths)
        and max(focal_lengths) < _MAX_PIXEL_ASPECT_RATIO * min(focal_lengths)
        and (abs(np.divide(center, size) - 0.5) <= _MAX_CENTER_OFFSET).all()
    ):
        raise InputError(
            f"camera_info.{field} has focal lengths {focal_lengths[0]:g}, {focal_lengths[1]:g} and principal "
            f"point {center[0]:g}, {center[1]:g}, which are implausible for its width and height, "
            f"{size[0]}x{size[1]}: calibrate the camera at this size"
        )


def _get_roi_size(camera_info: CameraInfo, width: int, height: int) -> tuple[int, int]:
    roi = camera_info.roi
    size = roi.width or width, roi.height or height
    if roi.x_offset + size[0] > width or roi.y_offset + size[1] > height:
        raise InputError(
            f"camera_info.roi of {size[0]}x{size[1]} at {roi.x_offset}, {roi.y_offset} "
            f"exceeds the image size {width}x{height}"
        )
    return size


def _parse_distortion(camera_info: CameraInfo) -> tuple[tuple[float, ...], bool]:
    """Return the coefficients, padded to a count that OpenCV accepts, and whether the model is a fisheye."""
    model = camera_info.distortion_model.strip().lower().replace(" ", "_").replace("-", "_")
    is_fisheye = model in _FISHEYE_MODELS
    if not any(camera_info.d):
        return (), is_fisheye
    if not (is_fisheye or model in _PINHOLE_MODELS):
        raise InputError(f"camera_info.distortion_model {camera_info.distortion_model!r} is unknown")
    used_count = int(np.flatnonzero(camera_info.d)[-1]) + 1
    valid_counts = [count for count in COEFFICIENT_COUNTS[is_fisheye] if count >= used_count]
    if (
        not valid_counts
        or len(camera_info.d) < _MIN_COEFFICIENT_COUNT
        or not (np.abs(camera_info.d) < _MAX_COEFFICIENT).all()
    ):
        raise InputError(
            f"camera_info.d is invalid for the distortion model {model!r}: {list(camera_info.d)}"
        )
    return (*camera_info.d[:used_count], *[0.0] * (valid_counts[0] - used_count)), is_fisheye


@lru_cache(maxsize=16)
def _validate_distortion(intrinsics: Intrinsics) -> None:
    """Raise `InputError` if the distortion is not invertible halfway to the image's corners."""
    points = np.outer([0.5, 1.5], [intrinsics.cx, intrinsics.cy])
    if np.isnan(intrinsics.compute_directions(points)).any():
        raise InputError(f"camera_info.d is a distortion that cannot be inverted: {intrinsics.distortion}")
