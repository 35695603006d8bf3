"""Conversion of tracks to `vision_msgs`, for nodes that do not use this package's messages."""

import numpy as np
from std_msgs.msg import Header
from vision_msgs.msg import (
    Detection2D,
    Detection2DArray,
    Detection3D,
    Detection3DArray,
    ObjectHypothesisWithPose,
)

from utt_ros.boxes import Array
from utt_ros.msg import TrackedObject, TrackedObjectArray
from utt_ros.ros.outputs.geometry_messages import create_pose_covariance, create_upright_pose, create_vector
from utt_ros.tracking import State, Track, Tracks


def create_detections_message(result: TrackedObjectArray) -> Detection2DArray:
    """Convert the `TRACKED` objects only, since a detection cannot be marked as predicted."""
    tracked_objects = [track for track in result.objects if track.state == TrackedObject.TRACKED]
    return Detection2DArray(
        header=result.header,
        detections=[_create_detection(track, result.header) for track in tracked_objects],
    )


def _create_detection(track: TrackedObject, header: Header) -> Detection2D:
    hypothesis = ObjectHypothesisWithPose()
    hypothesis.hypothesis.class_id, hypothesis.hypothesis.score = track.label, track.score
    detection, box = Detection2D(header=header, id=str(track.id), results=[hypothesis]), track.box
    center = detection.bbox.center.position
    center.x, center.y = box.x + box.width / 2, box.y + box.height / 2
    detection.bbox.size_x, detection.bbox.size_y = box.width, box.height
    return detection


def create_detections_3d_message(tracks: Tracks, header: Header) -> Detection3DArray:
    """Convert the `TRACKED` objects that have a position, which is in the frame of `header`."""
    up = np.array(tracks.up_direction)
    located_tracks = [track for track in tracks if track.state == State.TRACKED and track.position]
    return Detection3DArray(
        header=header, detections=[_create_detection_3d(track, header, up) for track in located_tracks]
    )


def _create_detection_3d(track: Track, header: Header, up: Array) -> Detection3D:
    assert track.size is not None
    hypothesis, pose = ObjectHypothesisWithPose(), create_upright_pose(track, up)
    hypothesis.hypothesis.class_id, hypothesis.hypothesis.score = str(track.label), float(track.score)
    hypothesis.pose.pose, hypothesis.pose.covariance = pose, create_pose_covariance(track, up)
    detection = Detection3D(header=header, id=str(track.id), results=[hypothesis])
    width, height = track.size
    detection.bbox.center, detection.bbox.size = pose, create_vector((width, width, height))
    return detection
