"""Decode `sensor_msgs` image messages, from a live topic or a recording. This needs no ROS."""

from utt_ros.io.frame_errors import FrameError, NoFrameError
from utt_ros.io.messages.decoder import Decoder, decode, decode_depth, is_video_packet
from utt_ros.io.messages.raw import ENCODINGS

__all__ = [
    "ENCODINGS",
    "Decoder",
    "FrameError",
    "NoFrameError",
    "decode",
    "decode_depth",
    "is_video_packet",
]
