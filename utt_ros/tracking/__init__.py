"""The tracker: detection, multi-object tracking, re-identification and the selected target, in NumPy."""

from utt_ros.errors import SelectionError
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.geometry.intrinsics import Intrinsics
from utt_ros.tracking.handover.camera_handover import CameraHandover
from utt_ros.tracking.handover.handover_tracker import HandoverTracker
from utt_ros.tracking.options import Options
from utt_ros.tracking.results import (
    Box,
    ImageState,
    Mode,
    Motion,
    State,
    TargetState,
    TargetStatus,
    Track,
    Tracks,
)
from utt_ros.tracking.tracker import Tracker

__all__ = [
    "Box",
    "CameraHandover",
    "Detections",
    "HandoverTracker",
    "ImageState",
    "Intrinsics",
    "Mode",
    "Motion",
    "Options",
    "SelectionError",
    "State",
    "TargetState",
    "TargetStatus",
    "Track",
    "Tracker",
    "Tracks",
]
