"""Decode the `compressedDepth` transport: a 12-byte header, then a 16-bit PNG or RVL image."""

import struct

import numpy as np

from utt_ros.boxes import Array
from utt_ros.io.frame_errors import FrameError
from utt_ros.io.messages.compressed import CompressedMessage, decode_image_data
from utt_ros.io.messages.rvl import decode_rvl

_HEADER = struct.Struct("<iff")  # an unused enum, then the scale and offset of quantized inverse depth
_PNG_SIGNATURE = b"\x89PNG"


def decompress_depth(message: CompressedMessage) -> Array:
    """Return (H, W) uint16 millimetres, or float32 metres with NaN for no measurement."""
    data, is_float = bytes(message.data), message.format.startswith("32FC1")
    if data.startswith(_PNG_SIGNATURE) and not is_float:  # the `compressed` transport has no header
        return _decode_png(data, message.format)
    if len(data) <= _HEADER.size:
        raise FrameError(
            "data", f"has {len(data)} bytes, and the compressedDepth header needs {_HEADER.size}"
        )
    payload = data[_HEADER.size :]
    values = decode_rvl(payload) if "rvl" in message.format else _decode_png(payload, message.format)
    if not is_float:
        return values
    _, scale, offset = _HEADER.unpack_from(data)
    if not (0 < scale < np.inf and -np.inf < offset <= 1):
        raise FrameError("data", f"has invalid depth quantization: scale={scale:g}, offset={offset:g}")
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(values == 0, np.float32(np.nan), scale / (values.astype(np.float32) - offset))


def _decode_png(data: bytes, message_format: str) -> Array:
    if not data.startswith(_PNG_SIGNATURE):
        raise FrameError("data", f"is not PNG or RVL depth; its format is {message_format[:60]!r}")
    samples = decode_image_data(data, message_format)
    if samples.shape[2] != 1 or samples.dtype != np.uint16:
        raise FrameError(
            "data", f"has {samples.shape[2]} channels of {samples.dtype}; depth needs 1 channel of uint16"
        )
    return samples[..., 0]
