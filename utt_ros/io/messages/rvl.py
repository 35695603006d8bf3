"""Decode RVL, the lossless depth codec of Wilson, "Fast Lossless Depth Image Compression" (2017).

After the width and height comes a list of variable-length integers. Each run is a count of zero pixels, a
count of nonzero pixels, and the zigzag-coded difference of each nonzero pixel from the previous one.
"""

import struct

import numpy as np

from utt_ros.boxes import Array
from utt_ros.io.frame_errors import FrameError, validate_size

_HEADER = struct.Struct("<II")
_MAX_DIGITS = 9  # of 3 bits: enough for a run that fills an 8K image


def decode_rvl(data: bytes) -> Array:
    """Return the (H, W) uint16 image. Raises `FrameError`."""
    if len(data) < _HEADER.size:
        raise FrameError("data", f"has {len(data)} bytes of RVL, and its header needs {_HEADER.size}")
    width, height = _HEADER.unpack_from(data)
    validate_size(width, height)
    integers = _decode_integers(np.frombuffer(data, "<u4", (len(data) - _HEADER.size) // 4, _HEADER.size))
    run_indices, index, pixel_count = [], 0, 0
    while pixel_count < width * height and index + 1 < len(integers):
        zero_count, nonzero_count = integers.item(index), integers.item(index + 1)
        if not zero_count + nonzero_count:
            break
        run_indices += [index, index + 1]
        pixel_count += zero_count + nonzero_count
        index += 2 + nonzero_count
    if pixel_count != width * height or index > len(integers):
        raise FrameError("data", f"is truncated or corrupt RVL: its runs do not fill {width}x{height} pixels")
    zigzag = np.delete(integers[:index], run_indices)
    pixels = np.zeros(pixel_count, np.uint16)
    is_nonzero = np.repeat(np.arange(len(run_indices)) % 2 == 1, integers[run_indices])
    pixels[is_nonzero] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return pixels.reshape(height, width)


def _decode_integers(words: Array) -> Array:
    """Split `words` into nibbles, highest first. Each is a continuation bit and a digit, lowest first."""
    octets = words.astype(">u4").view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    end_indices = np.flatnonzero(nibbles < 8)
    digit_counts = np.diff(end_indices, prepend=-1)
    if digit_counts.max(initial=0) > _MAX_DIGITS:
        raise FrameError("data", f"is corrupt RVL: an integer has more than {_MAX_DIGITS} digits")
    integers, incomplete_indices = nibbles[end_indices].astype(np.int32), np.flatnonzero(digit_counts > 1)
    for digit_index in range(1, _MAX_DIGITS):
        integers[incomplete_indices] = (
            integers[incomplete_indices] << 3 | nibbles[end_indices[incomplete_indices] - digit_index] & 7
        )
        incomplete_indices = incomplete_indices[digit_counts[incomplete_indices] > digit_index + 1]
    return integers
