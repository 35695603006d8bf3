"""Frame-to-frame matching of tracks to detections. Match scores are in units of IoU."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from utt_ros.boxes import Array, get_size
from utt_ros.tracking.mot.observations import Observations
from utt_ros.tracking.mot.track_table import TrackTable
from utt_ros.tracking.reid.whitening import WhiteningTransform


@dataclass(frozen=True)
class AssociationConfig:
    """Tuned values of the match score."""

    min_iou: float = 0.05  # appearance alone cannot match distant boxes
    neutral_iou: float = 0.2  # contributes 0 to the score
    weak_detection_iou: float = 0.5  # a weak detection only continues a track that it overlaps this much
    neutral_similarity: float = 0.45  # contributes 0 to the score
    similarity_weight: float = 1.3  # per unit of similarity
    log_height_tolerance: float = 0.15  # since the last unoccluded frame: at once, and again per second
    log_height_cost: float = 2.0  # per unit beyond that tolerance
    absence_cost: float = 0.2  # per second unobserved; an unconfirmed track pays one second more


def compute_match_scores(
    table: TrackTable,
    rows: Array,
    observations: Observations,
    overlaps: Array,
    time: float,
    whitening: WhiteningTransform,
    config: AssociationConfig,
) -> Array:
    """Score matching N `rows` to M detections, given their IoU (N, M). Only positive scores match."""
    detections = observations.detections
    means = (table.short_term_means[rows, :-1] + table.long_term_means[rows, :-1]) / 2
    similarity = whitening.compute_similarity(means, observations.embeddings[:, :-1])
    absence = time - table.last_seen_times[rows, None] + (table.identity_ids[rows, None] == 0)
    scores = overlaps - config.neutral_iou - config.absence_cost * absence
    scores += config.similarity_weight * (similarity - config.neutral_similarity)
    growth = np.log(get_size(detections.boxes)[:, 1] / table.heights[rows, None])
    tolerance = config.log_height_tolerance * (1 + time - table.last_unoccluded_times[rows, None])
    # Occlusion shrinks a box, so shrinking costs half as much as growing.
    scores -= config.log_height_cost * np.maximum(np.maximum(growth, -growth / 2) - tolerance, 0)
    is_same_class = table.class_ids[rows, None] == detections.class_ids
    return np.asarray(scores * (is_same_class & (overlaps > config.min_iou)))


def match_detections(
    scores: Array, overlaps: Array, is_strong: Array, config: AssociationConfig
) -> dict[int, int]:
    """Map tracks to detections in two stages, strong detections first, as in ByteTrack."""
    matches = solve_assignment(scores * is_strong)
    is_unmatched = np.ones((len(scores), 1), bool)
    is_unmatched[list(matches)] = False
    is_allowed = is_unmatched & ~is_strong & (overlaps >= config.weak_detection_iou)
    return matches | solve_assignment(scores * is_allowed)


def solve_assignment(scores: Array) -> dict[int, int]:
    """Return the one-to-one map from rows to columns with the largest total of positive scores."""
    rows, columns = linear_sum_assignment(np.maximum(scores, 0), maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {row: column for row, column in pairs if scores[row, column] > 0}
