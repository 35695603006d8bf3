"""A track's reported score: the probability that its box is on a real object, at an IoU of 0.5 or more."""

from dataclasses import dataclass
from math import exp

import numpy as np
from scipy.special import expit

from utt_ros.boxes import Array

REFUTED, UNVERIFIED, VERIFIED = -1, 0, 1  # the keyframe detector's verdict on a track


@dataclass(frozen=True)
class TrackScoreModel:
    """A logistic function of a track's recent detection scores, and of the keyframe detector's verdict.

    `weight` and `bias` are a logistic regression on `light`'s tracks in the first 300 frames of each sequence
    of `mot/train` and `crowd/train`, and in the first 60 of 16 videos of `sot/train` that show nobody. Boxes
    of those 16 had a sample weight of 3, and those of the crowded street (MOT16-04 and MOT17-04) of 0.25.
    """

    smoothing_time: float = 0.3  # seconds; outlasts one blurred frame, but not an occlusion
    weight: float = 7.5  # log odds per unit of mean detection score
    bias: float = -3.0  # log odds
    refuted_log_odds: float = -3.0  # on training video, one box in 19 of a refuted track was a person
    min_refuted_score: float = 0.25  # below it, a refuted track is probably false, and is not reported

    def update_means(self, means: Array, detection_scores: Array, elapsed: float) -> Array:
        """Return the running `means` after `elapsed` seconds. A missed detection has a score of 0."""
        return np.asarray(means + (1 - exp(-elapsed / self.smoothing_time)) * (detection_scores - means))

    def compute_scores(self, means: Array, verdicts: Array) -> Array:
        """Return the probability for each running mean and verdict."""
        offsets = (verdicts == REFUTED) * self.refuted_log_odds
        return np.asarray(expit(self.weight * means + self.bias + offsets))

    def find_false_tracks(self, scores: Array, verdicts: Array) -> Array:
        """Test whether each track is refuted, and too weakly detected to outweigh that."""
        return np.asarray((verdicts == REFUTED) & (scores < self.min_refuted_score))
