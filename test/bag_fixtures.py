"""Write ROS 1 and ROS 2 recordings with the rosbags library."""

import cv2
import numpy as np
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

_ROS2_STORE = get_typestore(Stores.ROS2_HUMBLE)
_ROS1_STORE = get_typestore(Stores.ROS1_NOETIC)
_VIDEO_TYPE, _PACKET_TYPE = (
    "foxglove_msgs/msg/CompressedVideo",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
)
_VIDEO_FIELDS = "builtin_interfaces/Time timestamp,string frame_id,uint8[] data,string format"
_PACKET_FIELDS = (
    "std_msgs/Header header,int32 width,int32 height,string encoding,uint64 pts,uint8 flags,"
    "bool is_bigendian,uint8[] data"
)
for store in (_ROS2_STORE, _ROS1_STORE):
    store.register(get_types_from_msg(_VIDEO_FIELDS.replace(",", "\n"), _VIDEO_TYPE))
_ROS2_STORE.register(get_types_from_msg(_PACKET_FIELDS.replace(",", "\n"), _PACKET_TYPE))
_IMAGE_TYPE = "sensor_msgs/msg/Image"
_START_TIME_NANOSECONDS = 1_700_000_000 * 10**9


def _create_header(stamp, frame_id="optical"):
    time = _ROS2_STORE.types["builtin_interfaces/msg/Time"](*divmod(round(stamp * 1e9), 10**9))
    return _ROS2_STORE.types["std_msgs/msg/Header"](time, frame_id)


def create_image_message(pixels, stamp, encoding="bgr8", codec=None):
    header = _create_header(stamp)
    if codec:
        data = cv2.imencode(f".{codec}", pixels)[1].ravel()
        return _ROS2_STORE.types["sensor_msgs/msg/CompressedImage"](header, codec, data)
    height, width = pixels.shape[:2]
    data = pixels.ravel().view(np.uint8)
    return _ROS2_STORE.types[_IMAGE_TYPE](header, height, width, encoding, 0, len(data) // height, data)


def create_camera_info_message(width, height, focal_length, frame_id="optical"):
    """Return a `CameraInfo` with stamp 0, whose rectified focal length is twice `focal_length`."""
    camera_matrix = np.array([[focal_length, 0, width / 2], [0, focal_length, height / 2], [0, 0, 1]])
    projection_matrix = np.c_[camera_matrix * [[2, 1, 1], [1, 2, 1], [1, 1, 1]], np.zeros(3)]
    header = _create_header(0, frame_id)
    roi = _ROS2_STORE.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    matrices = camera_matrix.ravel(), np.eye(3).ravel(), projection_matrix.ravel()
    return _ROS2_STORE.types["sensor_msgs/msg/CameraInfo"](
        header, height, width, "plumb_bob", np.zeros(5), *matrices, 0, 0, roi
    )


def create_video_message(message_type, codec, packet, stamp):
    data, header = np.frombuffer(packet, np.uint8), _create_header(stamp)
    if message_type == "CompressedVideo":
        return _ROS2_STORE.types[_VIDEO_TYPE](header.stamp, header.frame_id, data, codec)
    if message_type == "FFMPEGPacket":
        encoding = f"{codec.replace('h265', 'hevc')};yuv420p;bgr8;bgr8"
        return _ROS2_STORE.types[_PACKET_TYPE](header, 64, 48, encoding, 0, 0, False, data)
    return _ROS2_STORE.types["sensor_msgs/msg/CompressedImage"](header, codec, data)


def create_string_message():
    return _ROS2_STORE.types["std_msgs/msg/String"]("hello")


def write_bag(directory, rows, storage="mcap", compression="NONE", empty_topic=None):
    """Write a rosbag2 directory. Each row is a topic, a time in seconds, and a message or its bytes."""
    plugin = StoragePlugin.MCAP if storage == "mcap" else StoragePlugin.SQLITE3
    writer, connections = Writer(directory, version=8, storage_plugin=plugin), {}
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        if empty_topic:
            writer.add_connection(empty_topic, _IMAGE_TYPE, typestore=_ROS2_STORE)
        for topic, record_seconds, message in rows:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=_ROS2_STORE)
            data = (
                message
                if isinstance(message, bytes)
                else _ROS2_STORE.serialize_cdr(message, message.__msgtype__)
            )
            writer.write(connections[topic], _START_TIME_NANOSECONDS + round(record_seconds * 1e9), data)
    return directory


def write_ros1_bag(path, rows, compression=None):
    """Write a ROS 1 bag from `rows` in the format of `write_bag`."""
    writer, connections = rosbag1.Writer(path), {}
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        for topic, record_seconds, message in rows:
            message_type = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message_type, typestore=_ROS1_STORE)
            data = _ROS2_STORE.cdr_to_ros1(_ROS2_STORE.serialize_cdr(message, message_type), message_type)
            writer.write(connections[topic], _START_TIME_NANOSECONDS + round(record_seconds * 1e9), data)
    return path
