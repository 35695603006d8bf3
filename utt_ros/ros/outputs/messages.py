"""Conversion of tracks to messages. Numbers are cast, since a NumPy scalar in a field aborts the process."""

from collections.abc import Iterable

import numpy as np
from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from utt_ros.boxes import Image
from utt_ros.msg import Box, TrackedObject, TrackedObjectArray
from utt_ros.msg import TargetStatus as TargetStatusMessage
from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.stamps import StampConverter
from utt_ros.tracking import State, TargetStatus, Track, Tracks


def create_tracks_message(
    tracks: Tracks, image: Image, frame: ReceivedFrame, position_frame: str, stamp_converter: StampConverter
) -> TrackedObjectArray:
    """Convert `tracks` to a message with the header of `frame`."""
    return TrackedObjectArray(
        header=frame.message.header,
        image_width=image.shape[1],
        image_height=image.shape[0],
        position_frame=position_frame,
        mode=int(tracks.mode),
        selected_id=int(tracks.selected_id),
        all_people=bool(tracks.all_people),
        objects=[
            _create_object_message(
                track,
                frame.stamp
                if track.state == State.TRACKED
                else stamp_converter.convert_to_stamp(track.last_seen),
            )
            for track in tracks
        ],
    )


def create_status_message(status: TargetStatus, header: Header) -> TargetStatusMessage:
    """Convert `status` to a message with the image's `header`."""
    return TargetStatusMessage(
        header=header,
        track_id=int(status.track_id),
        target_name=status.target_name,
        state=int(status.state),
        probability=float(status.probability),
        candidate_ids=[int(track_id) for track_id in status.candidate_ids],
    )


def create_box_message(box: Iterable[float]) -> Box:
    """Convert (x, y, width, height) to a `Box`."""
    x, y, width, height = map(float, box)
    return Box(x=x, y=y, width=width, height=height)


def _create_object_message(track: Track, last_seen: Time) -> TrackedObject:
    message = TrackedObject(
        id=int(track.id),
        state=int(track.state),
        label=str(track.label),
        score=float(track.score),
        truncated=bool(track.truncated),
        last_seen=last_seen,
    )
    message.box.x, message.box.y, message.box.width, message.box.height = map(float, track.box)
    if track.bearing is not None:
        message.has_bearing, message.bearing = True, float(track.bearing)
    if track.position is not None:
        message.has_position = True
        message.position.x, message.position.y, message.position.z = map(float, track.position)
        message.position_covariance = np.array(track.position_covariance, np.float32)
    if track.velocity is not None:
        message.has_velocity = True
        message.velocity.x, message.velocity.y, message.velocity.z = map(float, track.velocity)
    return message
