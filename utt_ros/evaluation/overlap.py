"""Align a single target's rows with the frames of its task, and compute their IoU."""

import numpy as np

from utt_ros.boxes import Array, compute_area
from utt_ros.datasets.rows import Rows
from utt_ros.errors import UttError
from utt_ros.evaluation.planning import EvaluationTask


def get_reported_boxes(task: EvaluationTask, rows: Rows) -> Array:
    """Return the box (F, 4) in each of the task's frames; NaN where none was reported."""
    rows = rows[compute_area(rows.boxes) > 0]
    frame_numbers, row_counts = np.unique(rows.frames, return_counts=True)
    if (row_counts > 1).any():
        raise UttError(
            f"{task.name}: frame {frame_numbers[row_counts.argmax()]} has {row_counts.max()} rows; "
            "expected at most 1 for a single target"
        )
    boxes = np.full((len(task.sequence) + 1, 4), np.nan)
    boxes[rows.frames] = rows.boxes
    return boxes[list(task.frames)]


def compute_rowwise_iou(first_boxes: Array, second_boxes: Array) -> Array:
    """Compute the IoU of corresponding rows: (N, 4), (N, 4) -> (N,); 0 where either box is NaN."""
    intersection = compute_area(
        np.concatenate(
            [
                np.maximum(first_boxes[:, :2], second_boxes[:, :2]),
                np.minimum(first_boxes[:, 2:], second_boxes[:, 2:]),
            ],
            axis=1,
        )
    )
    union = compute_area(first_boxes) + compute_area(second_boxes) - intersection
    return np.asarray(np.divide(intersection, union, out=np.zeros(len(first_boxes)), where=union > 0))
