"""What the target tracker remembers about each track of the multi-object tracker."""

from dataclasses import dataclass
from math import exp, inf

import numpy as np

from utt_ros.boxes import Array, compute_iou, get_size
from utt_ros.tracking.mot.snapshot import TrackSnapshot
from utt_ros.tracking.target.config import TargetConfig

CERTAIN_EXCLUSION = 0.9  # from which a track is an unbroken track of another person, and never the target


@dataclass
class TrackRecord:
    """The evidence about one track that outlasts a frame."""

    exclusion: float = (
        0.0  # 1 when seen apart from the target; it decays whenever the track can switch objects
    )
    was_excluded: bool = False
    similarity: float = 0.0  # to the target, of the last embedding
    distractor_similarity: float = 0.0
    mean_similarity: float = 0.0  # a running mean
    search_agreement: float = (
        -0.25
    )  # a running mean; until the search covers the track, that of a fair response
    embedding_time: float = -inf

    @property
    def is_excluded(self) -> bool:
        return self.exclusion >= CERTAIN_EXCLUSION

    @property
    def is_eligible(self) -> bool:
        """Whether the track has been embedded, and can be the target."""
        return not self.is_excluded and self.embedding_time > -inf

    def exclude(self) -> None:
        """Record that the track is not on the target in this frame."""
        self.exclusion, self.was_excluded = 1.0, True


class TrackHistory:
    """A `TrackRecord` for each track key."""

    def __init__(self, config: TargetConfig) -> None:
        self._config = config
        self.records: dict[int, TrackRecord] = {}

    def update_records(self, tracks: TrackSnapshot, target_box: Array, time: float, elapsed: float) -> None:
        """Add and remove records to match `tracks`, and decay the exclusions over `elapsed` seconds.

        A track can switch objects while it is unobserved, or overlaps `target_box` or a possible target.
        """
        self.records = {key: self.records.get(key) or TrackRecord() for key in tracks.keys.tolist()}
        exclusions = np.array([record.exclusion for record in self.records.values()])
        if exclusions.any():
            boxes = tracks.predicted_boxes
            rates = compute_switch_rates(boxes, np.vstack([boxes, target_box]), self._config)
            rates = (rates * (exclusions[:, None] - np.append(exclusions, -1)).clip(0, 1)).max(1)
            rates += (tracks.last_seen_times < time) / self._config.gap_decay_time
            for record, rate in zip(self.records.values(), rates.tolist(), strict=True):
                record.exclusion *= exp(-rate * elapsed)


def compute_switch_rates(boxes: Array, other_boxes: Array, config: TargetConfig) -> Array:
    """Return the rate (N, M), per second, at which a track on each box can switch to each other box."""
    height_errors = np.log(get_size(boxes)[:, 1:] / get_size(other_boxes)[:, 1]) / config.log_height_sigma
    overlaps = np.maximum(compute_iou(boxes, other_boxes) - config.overlap_iou / 2, 0)
    return np.asarray(overlaps * np.exp(-(height_errors**2) / 2) / config.overlap_decay_time)
