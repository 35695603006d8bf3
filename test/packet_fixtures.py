"""Payloads of compressed image messages: H.264 and H.265 access units, and `compressedDepth`."""

import struct
from fractions import Fraction
from itertools import groupby

import av
import cv2
import numpy as np


def encode_video_packets(images, codec="h264", keyframe_interval=5, b_frame_count=0):
    """Return one Annex B access unit per image, in decoding order."""
    encoder = {"h264": "x264", "h265": "x265"}[codec]
    context = av.CodecContext.create(f"lib{encoder}", "w")
    context.height, context.width = images[0].shape[:2]
    context.pix_fmt, context.time_base = "yuv420p", Fraction(1, 10)
    parameters = f"keyint={keyframe_interval}:scenecut=0:bframes={b_frame_count}:b-adapt=0:open-gop=0"
    context.options = {"preset": "veryfast", f"{encoder}-params": f"{parameters}:log-level=-1"}
    packets = []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts = index
        packets += context.encode(frame)
    return [bytes(packet) for packet in packets + context.encode()]


def encode_compressed_depth(depth, codec="png"):
    """Return the `format` and `data` that `compressed_depth_image_transport` sends by default."""
    encoding, scale, offset = "16UC1", 0.0, 0.0
    if depth.dtype == np.float32:
        encoding, scale, offset = "32FC1", 100 * 101, 1 - 100 * 101 / 10
        depth = np.where(depth < 10, scale / depth + offset, 0).astype(np.uint16)
    payload = _encode_rvl(depth) if codec == "rvl" else cv2.imencode(".png", depth)[1].tobytes()
    return f"{encoding}; compressedDepth {codec}", struct.pack("<iff", 0, scale, offset) + payload


def _encode_rvl(depth):
    integers, previous_value = [0] if depth.flat[0] else [], 0
    for is_nonzero, group in groupby(depth.ravel().tolist(), bool):
        run = list(group)
        integers.append(len(run))
        for value in run if is_nonzero else ():
            integers.append(2 * abs(value - previous_value) - (value < previous_value))
            previous_value = value
    nibbles = ""
    for integer in integers + ([] if depth.flat[-1] else [0]):
        *low_digits, high_digit = reversed(f"{integer:o}")
        nibbles += "".join(f"{8 + int(digit):x}" for digit in low_digits) + high_digit
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<II", *depth.shape[::-1]) + words.astype("<u4").tobytes()
