"""Labelling of the target tracker's decisions, and the maximum-likelihood fit of the evidence weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from utt_ros.boxes import Array, compute_iou
from utt_ros.errors import UttError
from utt_ros.tracking.target.evidence import Evidence, EvidenceModel

MIN_VISIBILITY = 0.3  # from which the target must be found
CORRECT_IOU = 0.5
PARTIAL_IOU = 0.25  # from which a box is neither required nor an error
OCCLUDED_IOU = 0.7  # below it, a box on a hidden target is on the occluder
IOU_MARGIN = 0.2  # below the best candidate's IoU, a box is on a neighbor
# Each weight's sign is known, so a small data set cannot reverse it. The other weights are positive.
NEGATIVE_EVIDENCE = ("exclusion", "search_distractor_score", "distractor_similarity")
UNCONSTRAINED_EVIDENCE = ("bias", "is_track")


class Sample(NamedTuple):
    """The candidates of one frame."""

    evidence: Array  # (N, K)
    is_correct: Array  # (N + 1,): the acceptable hypotheses. The last is that no candidate is the target
    is_person: bool


def label_candidates(boxes: Array, target_box: Array, visibility: float) -> Array:
    """Return `Sample.is_correct` for N candidate `boxes`."""
    overlaps = compute_iou(target_box[None], boxes)[0] if visibility > 0 else np.zeros(len(boxes))
    if visibility < MIN_VISIBILITY:
        return np.append(overlaps >= OCCLUDED_IOU, True)
    return np.append(overlaps >= max(PARTIAL_IOU, overlaps.max() - IOU_MARGIN), overlaps.max() < CORRECT_IOU)


def fit_evidence_model(samples: Sequence[Sample], regularization: float) -> EvidenceModel:
    """Fit the weights for a person and for an object, each to its own samples."""
    weights = []
    for is_person, name in ((True, "a person"), (False, "an object")):
        if not (subset := [sample for sample in samples if sample.is_person == is_person]):
            raise UttError(f"no scene was followed as {name}; data needs both people and other objects")
        weights.append(fit_weights(subset, regularization))
    return EvidenceModel(*weights)


def fit_weights(samples: Sequence[Sample], regularization: float) -> Array:
    """Maximize the mean log probability of the correct hypotheses, less `regularization` times |weights|²."""
    evidence = np.concatenate([np.pad(sample.evidence, [(0, 1), (0, 0)]) for sample in samples])
    is_correct = np.concatenate([sample.is_correct for sample in samples])
    counts = np.array([len(sample.is_correct) for sample in samples])
    starts = counts.cumsum() - counts

    def compute_loss(weights: Array) -> tuple[float, Array]:
        odds = np.exp((evidence @ weights).clip(-200, 200))
        totals, correct_totals = np.add.reduceat(odds, starts), np.add.reduceat(odds * is_correct, starts)
        residuals = odds / totals.repeat(counts) - odds * is_correct / correct_totals.repeat(counts)
        loss = np.log(totals / correct_totals).mean() + regularization * weights @ weights
        return float(loss), residuals @ evidence / len(samples) + 2 * regularization * weights

    bounds = [
        (None, None)
        if name in UNCONSTRAINED_EVIDENCE
        else (None, 0)
        if name in NEGATIVE_EVIDENCE
        else (0, None)
        for name in Evidence._fields
    ]
    return np.asarray(
        minimize(compute_loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    )
