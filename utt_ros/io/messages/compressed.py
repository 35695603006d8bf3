"""Decode a `sensor_msgs/CompressedImage` that contains a JPEG, PNG or TIFF file."""

import re
from io import BytesIO
from typing import Any, Protocol, runtime_checkable

import cv2
import numpy as np

from utt_ros.boxes import Array
from utt_ros.io.frame_errors import FrameError, validate_size
from utt_ros.io.image_header import read_image_size
from utt_ros.io.jpeg import JPEG_SIGNATURE, decode_jpeg
from utt_ros.io.messages.pixel_formats import PIXEL_FORMATS

# image_transport writes "rgb8; jpeg compressed bgr8". Without the last encoding, the first one applies.
_FORMAT_PATTERN = re.compile(r"(?P<source_encoding>\w+); \w+ compressed\b *(?P<stored_encoding>\w*)")


@runtime_checkable
class CompressedMessage(Protocol):
    """A `sensor_msgs/CompressedImage`, from rclpy or from a recording."""

    format: str
    data: Any


def decompress_image(message: CompressedMessage) -> Array:
    """Return BGR or grey, at 8 or 16 bits. Raises `FrameError`."""
    samples = decode_image_data(bytes(message.data), message.format)
    channel_count = samples.shape[2]
    default_format = PIXEL_FORMATS.get(f"{8 * samples.itemsize}UC{channel_count}")
    if default_format is None or samples.dtype.kind != "u":
        raise FrameError(
            "data", f"has {channel_count} channels of {samples.dtype}, not 1, 3 or 4 of uint8 or uint16"
        )
    format_match = _FORMAT_PATTERN.match(message.format)
    encoding = (format_match["stored_encoding"] or format_match["source_encoding"]) if format_match else ""
    pixel_format = PIXEL_FORMATS.get(encoding, default_format)
    return (pixel_format if pixel_format.channel_count == channel_count else default_format).convert_samples(
        samples
    )


def decode_image_data(data: bytes, message_format: str) -> Array:
    """Return the (H, W, channels) samples of an image file. `message_format` is for the error message."""
    size = read_image_size(BytesIO(data), ("JPEG", "PNG", "TIFF"))
    if size is None:
        raise FrameError("data", f"is not a JPEG, PNG or TIFF image; its format is {message_format[:60]!r}")
    validate_size(*size)
    if data.startswith(JPEG_SIGNATURE):
        return decode_jpeg(data)
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        image = None
    if image is None:
        raise FrameError("data", "is a corrupt PNG or TIFF image")
    return np.atleast_3d(image)
