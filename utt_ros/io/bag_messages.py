"""Deserialize the image and video messages of a recording."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from utt_ros.io.frame_errors import FrameError

_FOXGLOVE_FIELDS = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
_FFMPEG_PACKET_TYPE = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
# Humble's recordings do not store message definitions.
_MESSAGE_DEFINITIONS = {
    "foxglove_msgs/msg/CompressedVideo": _FOXGLOVE_FIELDS,
    "foxglove_msgs/msg/CompressedImage": _FOXGLOVE_FIELDS,
    _FFMPEG_PACKET_TYPE: "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
    "uint8 flags\nbool is_bigendian\nuint8[] data",
}
IMAGE_MESSAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", *_MESSAGE_DEFINITIONS)


def deserialize_image_message(data: bytes, message_type: str, *, is_ros1: bool) -> tuple[int, Any]:
    """Return the stamp in nanoseconds, and a message that `Decoder` accepts. Raises `FrameError`."""
    typestore = _create_typestore(is_ros1)
    deserialize = typestore.deserialize_ros1 if is_ros1 else typestore.deserialize_cdr
    try:
        message: Any = deserialize(data, message_type)
    except SerdeError as error:
        raise FrameError("message", f"is not a {message_type}") from error
    stamp = message.header.stamp if hasattr(message, "header") else message.timestamp
    if message_type == _FFMPEG_PACKET_TYPE:
        message = SimpleNamespace(format=message.encoding, data=message.data)
    return stamp.sec * 10**9 + stamp.nanosec, message


def get_frame_id(message: Any) -> str:
    """Return the `frame_id` of `message` without ROS 1's leading slash, or "" if it has none."""
    return str(getattr(getattr(message, "header", message), "frame_id", "")).lstrip("/")


@cache
def _create_typestore(is_ros1: bool) -> Typestore:
    # Later ROS 2 releases have the same definitions of these messages.
    typestore = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name, definition in _MESSAGE_DEFINITIONS.items():
        typestore.register(get_types_from_msg(definition, name))
    return typestore
