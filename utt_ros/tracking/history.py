"""Snapshots of recent frames, on which a target can still be selected."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from utt_ros.boxes import Array
from utt_ros.errors import SelectionError
from utt_ros.tracking.frame import Frame, compute_box_scale
from utt_ros.tracking.mot.snapshot import TrackSnapshot

MAX_DURATION, MAX_BYTES = 2.0, 128 << 20  # seconds; bytes of images
MAX_PIXELS = 640 * 480  # of an image that is downscaled so that `MAX_DURATION` fits in `MAX_BYTES`
STAMP_TOLERANCE = 0.12  # seconds within which a processed frame stands in for a skipped one
STAMP_ROUNDING = 1e-3  # seconds


class FrameSnapshot(NamedTuple):
    """A processed frame. Boxes are in the pixels of `frame.image`, which may be downscaled."""

    frame: Frame
    full_size: tuple[int, int]  # of the upright image, before any downscaling
    tracks: TrackSnapshot  # from the last multi-object update, which may be of an earlier frame
    track_ids: Array  # the public ID of each of `tracks`
    tracks_time: float  # of that update

    @property
    def is_located(self) -> Array:
        """Whether each of `tracks` has a public ID, and was located in that update."""
        return np.asarray((self.tracks.last_seen_times == self.tracks_time) & (self.track_ids > 0))


class FrameHistory:
    """Snapshots, oldest first."""

    def __init__(self) -> None:
        self.snapshots = deque[FrameSnapshot]()

    def add_snapshot(self, snapshot: FrameSnapshot) -> None:
        """Append `snapshot`. To keep within `MAX_BYTES`, downscale the oldest images, and then evict them."""
        snapshots, time = self.snapshots, snapshot.frame.time
        # The caller owns the depth image.
        snapshots.append(snapshot._replace(frame=snapshot.frame._replace(geometry=None)))
        while time - snapshots[0].frame.time > MAX_DURATION:
            snapshots.popleft()
        byte_count = sum(stored.frame.image.nbytes for stored in snapshots)
        for index, stored in enumerate(list(snapshots)[:-1]):
            if byte_count <= MAX_BYTES:
                break
            if stored.frame.size == stored.full_size:
                snapshots[index] = _downscale_snapshot(stored)
                byte_count -= stored.frame.image.nbytes - snapshots[index].frame.image.nbytes
        while len(snapshots) > 1 and byte_count > MAX_BYTES:
            byte_count -= snapshots.popleft().frame.image.nbytes

    def find_snapshot(self, stamp: float | None) -> FrameSnapshot | None:
        """Return the snapshot nearest to `stamp`. For None, return the newest, if there is any."""
        if stamp is None:
            return self.snapshots[-1] if self.snapshots else None
        stamps = [snapshot.frame.stamp for snapshot in self.snapshots]
        if stamps and max(min(stamps), stamps[-1] - MAX_DURATION) <= stamp + STAMP_ROUNDING:
            nearest = min(reversed(self.snapshots), key=lambda snapshot: abs(snapshot.frame.stamp - stamp))
            if abs(nearest.frame.stamp - stamp) <= STAMP_TOLERANCE:
                return nearest
        raise SelectionError(
            f"stamp matches no frame of the last {MAX_DURATION:g} seconds (tolerance {STAMP_TOLERANCE:g} s)"
        )


def _downscale_snapshot(snapshot: FrameSnapshot) -> FrameSnapshot:
    width, height = snapshot.frame.size
    factor = math.ceil(math.sqrt(width * height / MAX_PIXELS))
    if factor == 1:
        return snapshot
    frame = snapshot.frame._replace(
        image=cv2.resize(snapshot.frame.image, (width // factor, height // factor))
    )
    tracks = snapshot.tracks.rescale_boxes(compute_box_scale((width, height), frame.size))
    return snapshot._replace(frame=frame, tracks=tracks)
