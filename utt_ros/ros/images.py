"""Conversion between image messages and arrays. The decoders are in `utt_ros.io`, which needs no ROS."""

from array import array

from sensor_msgs import msg
from std_msgs.msg import Header

from utt_ros.boxes import Array, Image
from utt_ros.io.messages import ENCODINGS, Decoder, FrameError, decode, decode_depth

__all__ = ["ENCODINGS", "Decoder", "FrameError", "decode", "decode_depth", "encode", "encode_depth"]


def encode(image: Image, header: Header) -> msg.Image:
    """Create a `bgr8` message."""
    return _create_message(image, "bgr8", header)


def encode_depth(depth: Array, header: Header) -> msg.Image:
    """Create a `16UC1` message from integer millimeters, or a `32FC1` message from meters."""
    dtype, encoding = ("<u2", "16UC1") if depth.dtype.kind == "u" else ("<f4", "32FC1")
    return _create_message(depth.astype(dtype), encoding, header)


def _create_message(pixels: Array, encoding: str, header: Header) -> msg.Image:
    height, width = pixels.shape[:2]
    data = array("B")  # rclpy checks any other type byte by byte
    data.frombytes(pixels.ravel().view("u1").data)
    return msg.Image(
        header=header, height=height, width=width, encoding=encoding, step=len(data) // height, data=data
    )
