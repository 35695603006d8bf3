"""The read-only output of the multi-object tracker."""

from dataclasses import dataclass, fields, replace

import numpy as np

from utt_ros.boxes import Array


@dataclass(frozen=True, eq=False)
class TrackSnapshot:
    """One row per track that was recently located. Times are `Frame.time`."""

    keys: Array  # constant while frame-to-frame association continues the track
    identity_ids: Array  # 0 until confirmed
    class_ids: Array
    boxes: Array  # (N, 4), when last located
    predicted_boxes: Array  # (N, 4), the Kalman filter's estimate
    scores: Array  # the probability that the box is on a real object
    is_false: Array  # the keyframe detector has refuted the track, and its score is low
    detection_scores: Array  # 0 if no detection was matched in the last update
    last_seen_times: Array
    stamps: Array  # the caller's stamp, when last located
    positions: Array  # of `PositionState`

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def is_picture(self) -> Array:
        """Whether depth shows each track to be a flat figure."""
        return np.array([position.is_picture for position in self.positions], bool)

    @property
    def is_reportable(self) -> Array:
        """Whether each track can be a real object."""
        return np.asarray(~np.logical_or(self.is_picture, self.is_false))

    def select_rows(self, rows: Array) -> "TrackSnapshot":
        """Return the rows given by a mask or by indices."""
        return TrackSnapshot(*(column[rows] for column in vars(self).values()))

    def rescale_boxes(self, box_scale: Array) -> "TrackSnapshot":
        """Return the snapshot for another image size, given the factors (4,) that convert a box."""
        return replace(self, boxes=self.boxes * box_scale, predicted_boxes=self.predicted_boxes * box_scale)


_NO_ROWS, _NO_BOXES = np.zeros(0, int), np.zeros((0, 4), np.float32)
NO_TRACKS = TrackSnapshot(
    *(_NO_BOXES if column.name.endswith("boxes") else _NO_ROWS for column in fields(TrackSnapshot))
)
