"""Serialization of tracks without a node, which `utt bench` times."""

from builtin_interfaces.msg import Time
from rclpy.serialization import serialize_message
from sensor_msgs import msg

from utt_ros.boxes import Image
from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.outputs.messages import create_tracks_message
from utt_ros.ros.stamps import StampConverter
from utt_ros.tracking import Tracks

_EMPTY_FRAME = ReceivedFrame(msg.Image(), Time(), 0.0)


def serialize_tracks(tracks: Tracks, image: Image) -> bytes:
    """Return the CDR bytes of the `~/tracks` message."""
    return bytes(
        serialize_message(
            create_tracks_message(tracks, image, _EMPTY_FRAME, "", StampConverter(_EMPTY_FRAME.stamp))
        )
    )
