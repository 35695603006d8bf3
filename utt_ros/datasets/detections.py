"""Read detections in MOTChallenge's format."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from utt_ros.boxes import Array, compute_area
from utt_ros.datasets.rows import MOT_ORIGIN, read_rows
from utt_ros.datasets.table import MISSING_VALUE
from utt_ros.errors import UttError


def read_detections(path: str | Path) -> defaultdict[int, tuple[Array, Array]]:
    """Map each frame number, from 1, to corners (N, 4) and scores (N,) from 0 to 1. N is 0 if unlisted.

    Scores are unchanged until one is outside 0 to 1, as DPM and ACF scores are. From that frame on, a score
    is the cube root of its ratio to the running maximum, so 1/8 of the maximum gives 0.5. The normalization
    is causal: no frame depends on a later one.
    """
    rows, _ = read_rows(Path(path), origin=MOT_ORIGIN)
    if not len(rows):
        raise UttError(f"{path} contains no detections")
    detections = defaultdict[int, tuple[Array, Array]](
        lambda: (np.empty((0, 4), np.float32), np.empty(0, np.float32))
    )
    max_score, is_unnormalized = 1.0, False
    for frame_number, frame_rows in rows[compute_area(rows.boxes) > 0].group_by_frame().items():
        scores = np.where(frame_rows.scores == MISSING_VALUE, max_score, frame_rows.scores)
        max_score = max(max_score, scores.max())
        is_unnormalized = is_unnormalized or max_score > 1 or scores.min() < 0
        scores = np.cbrt(np.maximum(scores, 0) / max_score) if is_unnormalized else scores
        detections[frame_number] = frame_rows.boxes, scores.astype(np.float32)
    return detections
