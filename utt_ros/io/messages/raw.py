"""Decode a `sensor_msgs/Image`.

The output equals cv_bridge's. Common cv_bridge builds misread padded rows and fail under NumPy 2.
"""

from typing import Any, Protocol

import cv2
import numpy as np

from utt_ros.boxes import Array
from utt_ros.io.frame_errors import FrameError, validate_size
from utt_ros.io.messages.pixel_formats import PIXEL_FORMATS

_YUV420_CONVERSIONS = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_DEPTH_DTYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
# BT.601 with luma from 16 to 235, as in OpenCV's other YUV conversions; it has none for nv24.
_YUV_WEIGHTS = np.array([[1.164, 2.018, 0], [1.164, -0.391, -0.813], [1.164, 0, 1.596]])
_YUV_TO_BGR = np.column_stack([_YUV_WEIGHTS, -_YUV_WEIGHTS @ (16, 128, 128)])

# Drivers pad rows to at most this many bytes, and buffers to whole macroblocks and memory pages.
_MAX_ROW_ALIGNMENT, _MAX_PADDING_ROWS, _PAGE_BYTES = 256, 64, 4096

ENCODINGS = (*PIXEL_FORMATS, *_YUV420_CONVERSIONS, "nv24")


class RawMessage(Protocol):
    """A `sensor_msgs/Image`, from rclpy or from a recording."""

    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any


def unpack_image(message: RawMessage) -> Array:
    """Return BGR or grey at 8 or 16 bits. The result may share the message's memory."""
    validate_size(message.width, message.height)
    if pixel_format := PIXEL_FORMATS.get(message.encoding):
        _validate_multiple(message, "width", pixel_format.width_multiple)
        return pixel_format.convert_samples(
            _read_samples(message, f"u{pixel_format.sample_bytes}", pixel_format.channel_count)
        )
    if message.encoding in _YUV420_CONVERSIONS:
        return _unpack_yuv420(message)
    if message.encoding == "nv24":
        return _unpack_yuv444(message)
    raise FrameError(
        "encoding", f"{message.encoding!r} is not a supported color, mono, YUV or Bayer encoding"
    )


def unpack_depth(message: RawMessage) -> Array:
    """Return (H, W) uint16 millimetres or float32 metres, possibly sharing the message's memory."""
    validate_size(message.width, message.height)
    if message.encoding not in _DEPTH_DTYPES:
        raise FrameError(
            "encoding", f"{message.encoding!r} is not a depth encoding: {', '.join(_DEPTH_DTYPES)}"
        )
    return _read_samples(message, _DEPTH_DTYPES[message.encoding], 1)[..., 0]


def _read_samples(message: RawMessage, dtype: str, channel_count: int) -> Array:
    """Return (H, W, channels) in native byte order."""
    stored_dtype = np.dtype((">" if message.is_bigendian else "<") + dtype)
    row_bytes = message.width * channel_count * stored_dtype.itemsize
    rows = _read_rows(message, message.height, row_bytes, message.step)
    _validate_padding(message, row_bytes)
    return (
        rows.view(stored_dtype)
        .astype(stored_dtype.type, copy=False)
        .reshape(message.height, message.width, channel_count)
    )


def _validate_padding(message: RawMessage, row_bytes: int) -> None:
    """Raise `FrameError` if the padding exceeds any alignment, which implies a wrong encoding or size."""
    if message.step - row_bytes > _MAX_ROW_ALIGNMENT and message.step % message.width == 0:
        pixel_bytes = message.step // message.width
        raise FrameError(
            "step", f"{message.step} implies {pixel_bytes} bytes per pixel, too many for {message.encoding}"
        )
    if len(message.data) > message.step * (message.height + _MAX_PADDING_ROWS) + _PAGE_BYTES:
        expected_bytes = message.step * message.height
        raise FrameError("data", f"has {len(message.data)} bytes, but step × height is only {expected_bytes}")


def _unpack_yuv420(message: RawMessage) -> Array:
    """Convert a luma plane followed by a half-height chroma plane."""
    for field in ("width", "height"):
        _validate_multiple(message, field, 2)
    row_count = message.height * 3 // 2
    planes = _read_rows(message, row_count, message.width, _get_plane_step(message, row_count))
    return cv2.cvtColor(planes, _YUV420_CONVERSIONS[message.encoding])


def _unpack_yuv444(message: RawMessage) -> Array:
    """Convert a luma plane followed by a chroma plane with rows of twice the length."""
    height, width = message.height, message.width
    step = _get_plane_step(message, 3 * height)
    luma = _read_rows(message, height, width, step)
    chroma = _read_rows(message, height, 2 * width, 2 * step, start=height * step).reshape(height, width, 2)
    return cv2.transform(cv2.merge([luma, chroma]), _YUV_TO_BGR)


def _get_plane_step(message: RawMessage, row_count: int) -> int:
    """Return the luma plane's step. With some drivers, `step` × `height` is the size of both planes."""
    total_bytes = message.step * message.height
    return (
        total_bytes // row_count
        if total_bytes == len(message.data) >= row_count * message.width
        else message.step
    )


def _read_rows(message: RawMessage, row_count: int, row_bytes: int, step: int, start: int = 0) -> Array:
    """Return (row_count, row_bytes) bytes, without row padding."""
    if step < row_bytes:
        raise FrameError("step", f"{step} is less than the {row_bytes} bytes of a {message.encoding} row")
    if len(message.data) < (end := start + row_count * step):
        raise FrameError("data", f"has {len(message.data)} bytes, and {message.height} rows need {end}")
    padded_rows = np.frombuffer(message.data, np.uint8, row_count * step, start).reshape(row_count, step)
    return np.ascontiguousarray(padded_rows[:, :row_bytes])


def _validate_multiple(message: RawMessage, field: str, multiple: int) -> None:
    if (value := getattr(message, field)) % multiple:
        raise FrameError(field, f"{value} is odd, which {message.encoding} does not allow")
