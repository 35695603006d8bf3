"""Following scores: how often the reported box is on the target, and how often it is on another object."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from utt_ros.boxes import Array
from utt_ros.datasets.rows import Rows
from utt_ros.evaluation.overlap import compute_rowwise_iou, get_reported_boxes
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.evaluation.report import Scores

_MIN_HELD_VISIBILITY = 0.3  # the visible fraction at which a frame counts towards `held`
_MIN_MATCH_IOU = 0.5
MIN_CORRECT_IOU = 0.1  # below it, a box counts as `wrong`


@dataclass(frozen=True)
class FollowResult:
    """The per-frame results of one task, excluding its first frame."""

    held: Array  # bool, for each frame in which the person is visible
    wrong: Array  # bool, for each frame
    longest_wrong: float  # seconds


def measure_task(task: EvaluationTask, rows: Rows) -> FollowResult:
    """Compare a tracker's rows with the labels."""
    ground_truth, visibility = (values[1:] for values in task.get_ground_truth())
    boxes = get_reported_boxes(task, rows)[1:]
    iou = compute_rowwise_iou(boxes, ground_truth)
    wrong = ~np.isnan(boxes[:, 0]) & (iou < MIN_CORRECT_IOU)
    longest_wrong_frames = max((sum(run) for _, run in groupby(wrong.tolist())), default=0)
    return FollowResult(
        iou[visibility >= _MIN_HELD_VISIBILITY] >= _MIN_MATCH_IOU,
        wrong,
        longest_wrong_frames * task.frames.step / task.sequence.fps,
    )


def summarize_results(results: list[FollowResult]) -> Scores:
    """Compute the scores over the pooled frames of all tasks."""

    def compute_percentage(masks: list[Array]) -> float:
        return float(100 * sum(mask.sum() for mask in masks) / max(sum(map(len, masks)), 1))

    return {
        "held": compute_percentage([result.held for result in results]),
        "wrong": compute_percentage([result.wrong for result in results]),
        "longest_wrong": max(result.longest_wrong for result in results),
    }


def select_first_matching_track(task: EvaluationTask, mot_rows: Rows) -> Rows:
    """Return the rows of the first track ID that matches the target, from the frame of that match."""
    rows_by_frame = mot_rows.group_by_frame()
    for frame_number, box in zip(task.frames, task.get_ground_truth()[0], strict=True):
        if rows := rows_by_frame.get(frame_number):
            iou = compute_rowwise_iou(rows.boxes, np.tile(box, (len(rows), 1)))
            if iou.max() >= _MIN_MATCH_IOU:
                return mot_rows[(mot_rows.ids == rows.ids[iou.argmax()]) & (mot_rows.frames >= frame_number)]
    return mot_rows[np.zeros(len(mot_rows), bool)]
