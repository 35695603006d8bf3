"""The fraction of followed boxes that are on the target, binned by the tracker's reported probability."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from utt_ros.evaluation.follow import MIN_CORRECT_IOU
from utt_ros.evaluation.overlap import compute_rowwise_iou
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.evaluation.runner import TrackerRun

BIN_EDGES = (0.0, 0.6, 0.75, 0.85, 0.95, 0.99, 1.0)


def compute_calibration(
    tasks: Iterable[EvaluationTask], runs: Iterable[TrackerRun]
) -> list[dict[str, float]]:
    """Bin the `TRACKED` frames after each task's first by probability. A correct frame is one not `wrong`."""
    probabilities, is_correct = [], []
    for task, run in zip(tasks, runs, strict=True):
        indices = np.searchsorted(task.frames, run.rows.frames)
        probabilities += run.probabilities[indices > 0].tolist()
        is_correct += (
            compute_rowwise_iou(run.rows.boxes, task.get_ground_truth()[0][indices]) >= MIN_CORRECT_IOU
        )[indices > 0].tolist()
    return bin_probabilities(probabilities, is_correct, BIN_EDGES)


def bin_probabilities(
    probabilities: Sequence[float], is_correct: Sequence[bool], edges: Sequence[float]
) -> list[dict[str, float]]:
    """Return the mean probability and the correct fraction in each non-empty bin between `edges`."""
    bins = np.digitize(probabilities, edges[1:-1])
    return [
        {
            "min_probability": low,
            "max_probability": high,
            "frame_count": int((bins == index).sum()),
            "mean_probability": float(np.mean(probabilities, where=bins == index)),
            "correct_fraction": float(np.mean(is_correct, where=bins == index)),
        }
        for index, (low, high) in enumerate(pairwise(edges))
        if index in bins
    ]


def format_calibration(bins: list[dict[str, float]]) -> str:
    """Return the result of `compute_calibration` as a table."""
    row = (
        "{min_probability:.2f} to {max_probability:.2f}  {frame_count:6d}  "
        "{mean_probability:5.3f}  {correct_fraction:7.3f}"
    )
    return "\n".join(["probability   frames   mean  correct", *(row.format(**values) for values in bins)])
