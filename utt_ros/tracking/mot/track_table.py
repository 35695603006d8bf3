"""The state of all tracks, as arrays with one row per tracklet."""

from dataclasses import dataclass, fields

import numpy as np

from utt_ros.boxes import Array

PAIR_COLUMNS = {"link_log_odds": np.nan, "is_duplicate": False}  # the (N, N) columns, and their fill values


@dataclass(eq=False)
class TrackTable:
    """A tracklet is a span of a track that can be trusted to show one object. Times are `Frame.time`.

    The newest tracklet of each identity is its head. Only heads are matched to detections.
    """

    keys: Array  # shared by the consecutive tracklets of one track, whichever objects it has covered
    identity_ids: Array  # 0 until confirmed
    class_ids: Array
    is_head: Array
    is_ambiguous: Array  # another identity was, or was predicted to be, at the same position
    boxes: Array  # (N, 4), when last located
    stamps: Array  # the caller's stamp, when last located
    filter_states: Array  # (N, 5, 4)
    positions: Array  # of `PositionState`
    vectors: Array  # (N, C): the paper's F, from the last unoccluded frame
    # Weighted means of embeddings, (N, D + 1).
    last_embeddings: Array
    short_term_means: Array  # of the track
    long_term_means: Array  # of the track
    tracklet_means: Array  # of this tracklet alone
    start_times: Array
    last_seen_times: Array
    last_unoccluded_times: Array
    heights: Array  # pixels, when last unoccluded
    existence_scores: Array  # accumulated detection scores, which confirm the track
    detection_scores: Array  # of the last matched detection
    mean_detection_scores: Array  # a running mean, which gives the reported score
    verdicts: Array  # of the keyframe detector: `REFUTED`, `UNVERIFIED` or `VERIFIED`
    missed_frame_counts: Array  # since the last matched detection
    max_missed_frames: Array  # above 0 for an object that only keyframes detect
    link_log_odds: Array  # (N, N): by motion alone, that the row continues the earlier column; NaN if unknown
    is_duplicate: Array  # (N, N): the two boxes have overlapped enough to be on one object

    @classmethod
    def create_empty(cls) -> "TrackTable":
        """Return a table with no rows. The first appended table sets the remaining shapes and types."""
        table = cls(**{column.name: np.zeros(0, int) for column in fields(cls)})
        table.is_head, table.boxes, table.filter_states = (
            np.zeros(0, bool),
            np.zeros((0, 4)),
            np.zeros((0, 5, 4)),
        )
        return table

    def __len__(self) -> int:
        return len(self.keys)

    def select_rows(self, rows: Array) -> "TrackTable":
        """Return a copy of the rows at the indices `rows`."""
        return TrackTable(
            **{
                name: values[rows][:, rows] if name in PAIR_COLUMNS else values[rows]
                for name, values in vars(self).items()
            }
        )

    def append_rows(self, other: "TrackTable") -> Array:
        """Append the rows of `other` with empty pair entries, and return their indices."""
        count, total = len(self), len(self) + len(other)
        for name, values in vars(other).items():
            if name in PAIR_COLUMNS:
                column = np.full((total, total), PAIR_COLUMNS[name])
                column[:count, :count] = getattr(self, name)
            else:
                column = np.concatenate([getattr(self, name), values]) if count else values
            setattr(self, name, column)
        return np.arange(count, total)
