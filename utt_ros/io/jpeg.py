"""Decode a JPEG, and detect corrupt entropy-coded data, which OpenCV decodes as shifted or grey blocks."""

import re

import cv2
import numpy as np

from utt_ros.boxes import Array
from utt_ros.io.frame_errors import FrameError

JPEG_SIGNATURE = b"\xff\xd8\xff"
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
# The libjpeg warnings that always mean lost data. Webcams cause others, with padding or no end marker.
_DATA_LOSS_WARNING = re.compile(r"Corrupt JPEG data: (premature end|bad |found marker)")
_STANDARD_HUFFMAN_TABLE = bytes.fromhex("00 02 01 03 03 02 04 03 05 05 04 04 00 00 01 7d")  # luma AC lengths
_MIN_ZERO_GAP = bytes(128)  # with the standard tables, 5 blocks in which every coefficient is -1


def decode_jpeg(data: bytes, min_side: int = 0) -> Array:
    """Return (H, W, 3) BGR or (H, W, 1) grey, ignoring EXIF orientation. Raises `FrameError`.

    A nonzero `min_side` allows a smaller result, down to 1/8 scale, which validates the data faster.
    """
    import simplejpeg

    if _has_zero_filled_gap(data):
        raise FrameError(
            "data", f"is a corrupt JPEG: its scan has {len(_MIN_ZERO_GAP)} or more zero bytes in a row"
        )
    try:
        colorspace = "GRAY" if simplejpeg.decode_jpeg_header(data)[2] == "Gray" else "BGR"
        return np.asarray(
            simplejpeg.decode_jpeg(data, colorspace, min_height=min_side, min_width=min_side, strict=True)
        )
    except (KeyError, ValueError) as warning:
        pixels = None
        if not _DATA_LOSS_WARNING.search(str(warning)) and _has_complete_scans(data):
            pixels = cv2.imdecode(np.frombuffer(data + _END_OF_IMAGE, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise FrameError("data", f"is a corrupt JPEG: {warning}") from warning
        return np.atleast_3d(pixels)


def _has_zero_filled_gap(data: bytes) -> bool:
    """Return whether a transport replaced a lost packet with zeros, which are valid Huffman codes.

    Zeros before a marker are padding, and optimized tables can encode a flat region as zeros.
    """
    header, _, scan = data.rpartition(_START_OF_SCAN)
    after_gap = scan.partition(_END_OF_IMAGE)[0].partition(_MIN_ZERO_GAP)[2].lstrip(b"\0")
    is_scan_data = after_gap[:1] not in b"\xff" or after_gap.startswith(b"\xff\0")
    return is_scan_data and _STANDARD_HUFFMAN_TABLE in header


def _has_complete_scans(data: bytes) -> bool:
    """Return whether FFmpeg decodes every block. libjpeg reports only its first warning, even if benign."""
    import av

    from utt_ros.io.ffmpeg import create_packet

    context = av.CodecContext.create("mjpeg", "r")
    context.options = {"err_detect": "explode", "lowres": "3"}  # 1/8 scale skips the inverse DCT
    context.thread_count = 1
    try:
        return bool(context.decode(create_packet(data)))
    except av.FFmpegError:
        return False
