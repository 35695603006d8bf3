"""Single-object tracking scores: one-pass evaluation, with equal weight for every sequence.

Frames without the target are excluded, and a frame without output is a miss. LaSOT's toolkit counts absent
frames as misses; GOT-10k's excludes the first frame and pools the rest.
"""

from dataclasses import dataclass

import numpy as np

from utt_ros.boxes import Array, get_center, get_size
from utt_ros.datasets.rows import Rows
from utt_ros.evaluation.overlap import compute_rowwise_iou, get_reported_boxes
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.evaluation.report import Scores

IOU_THRESHOLDS = np.arange(21) / 20  # the success curve's x axis

_PRECISION_THRESHOLD = 20.0  # pixels between the centers
_NORMALIZED_THRESHOLDS = np.arange(51) / 100  # center distance, relative to the target's width and height
_OP75_THRESHOLD = 0.75  # IoU


@dataclass(frozen=True)
class FrameErrors:
    """One value for each frame that has the target. With no output, IoU is 0 and the distances are NaN."""

    iou: Array
    distance: Array
    normalized_distance: Array


def measure_task(task: EvaluationTask, rows: Rows) -> FrameErrors:
    """Compare a tracker's rows with the labels."""
    ground_truth, visibility = task.get_ground_truth()
    is_present = ~np.isnan(visibility)
    ground_truth, boxes = ground_truth[is_present], get_reported_boxes(task, rows)[is_present]
    offset = get_center(boxes) - get_center(ground_truth)
    return FrameErrors(
        compute_rowwise_iou(boxes, ground_truth),
        np.hypot(*offset.T),
        np.hypot(*(offset / get_size(ground_truth)).T),
    )


def compute_success_curve(results: list[FrameErrors]) -> Array:
    """Return the percentage of frames whose IoU exceeds each of `IOU_THRESHOLDS`."""
    return np.asarray(
        100 * np.mean([np.mean(result.iou[:, None] > IOU_THRESHOLDS, axis=0) for result in results], axis=0)
    )


def summarize_results(results: list[FrameErrors]) -> Scores:
    """Compute each score as the mean over sequences."""

    def compute_percentage(masks: list[Array]) -> float:
        return float(100 * np.mean([mask.mean() for mask in masks]))

    return {
        "success": float(compute_success_curve(results).mean()),
        "precision": compute_percentage([result.distance <= _PRECISION_THRESHOLD for result in results]),
        "normalized_precision": compute_percentage(
            [result.normalized_distance[:, None] <= _NORMALIZED_THRESHOLDS for result in results]
        ),
        "OP75": compute_percentage([result.iou > _OP75_THRESHOLD for result in results]),
    }
