"""The probability that each candidate is the target: a softmax over the candidates and "none of them"."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array
from utt_ros.errors import UttError
from utt_ros.files import write_atomically

EVIDENCE_FORMAT = 1


class Evidence(NamedTuple):
    """One value per candidate in each field. A candidate's log odds are their weighted sum."""

    bias: Array  # 1
    # Continuity. The first two are scaled by the target's continuity, which overlaps and gaps reduce.
    same_track: Array  # 1 for the track on which the target was last accepted
    same_position: Array  # IoU with the target's expected box
    motion: Array  # -1 to 1: the likelihood of the box under the target's Kalman filter
    same_identity: Array  # 0 to 1: another track has the target's identity, and motion does not explain that
    exclusion: Array  # 1 for a track just seen apart from the target; overlaps and gaps reduce it
    # The detector, for a track.
    is_track: Array
    detection_score: Array
    search_agreement: Array  # -1 to 0: the running mean of the search's log response on the track
    # The search, for a box on which there is no track.
    search_confidence: Array
    log_search_confidence: Array  # -1 to 0
    search_distractor_score: Array  # the best response elsewhere in the crop
    # Appearance.
    similarity: Array  # to the target's gallery
    mean_similarity: Array  # its running mean on this track
    similarity_drop: Array  # 0 or less: relative to the target's own recent similarity
    distractor_similarity: Array  # to the gallery of known distractors, or else to someone new


@dataclass(frozen=True)
class EvidenceModel:
    """A weight for each field of `Evidence`, for a person and for any other object."""

    person: Array
    object: Array


def compute_probabilities(log_odds: Array) -> Array:
    """Normalize N candidates' log odds against the hypothesis, at 0, that none is the target."""
    maximum = log_odds.max(initial=0)
    odds = np.exp(log_odds - maximum)
    return np.asarray(odds / (odds.sum() + np.exp(-maximum)))


def load_evidence_model(path: Path) -> EvidenceModel:
    """Read a file written by `save_evidence_model`."""
    try:
        content = json.loads(path.read_bytes())
        if content["utt_evidence"] != EVIDENCE_FORMAT:
            raise UttError(
                f"{path} has format {content['utt_evidence']}; this release reads {EVIDENCE_FORMAT}"
            )
        weights = [_parse_weights(content[target_type]) for target_type in ("person", "object")]
    except (ValueError, KeyError, TypeError) as error:
        raise UttError(f"{path} is not an evidence file made by `utt train`: {error!r}") from error
    return EvidenceModel(*weights)


def save_evidence_model(model: EvidenceModel, path: Path) -> None:
    """Write the weights by name."""
    sections = {
        target_type: dict(zip(Evidence._fields, weights.round(3).tolist(), strict=True))
        for target_type, weights in vars(model).items()
    }
    with write_atomically(path) as temporary:
        temporary.write_text(json.dumps({"utt_evidence": EVIDENCE_FORMAT, **sections}, indent=2) + "\n")


def _parse_weights(section: dict[str, float]) -> Array:
    if mismatched := set(section) ^ set(Evidence._fields):
        raise ValueError(f"missing or unexpected weights: {', '.join(sorted(mismatched))}")
    weights = np.array([section[name] for name in Evidence._fields], float)
    if not np.isfinite(weights).all():
        raise ValueError("a weight is not finite")
    return weights
