"""Multi-object tracking scores. TrackEval computes them; this module converts the rows for it."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from utt_ros.boxes import Array, compute_iou
from utt_ros.datasets.mot import DISTRACTOR_CLASS_IDS
from utt_ros.datasets.rows import Rows
from utt_ros.evaluation.extras import import_extra_module
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.evaluation.report import Scores

_CLASSES = {"pedestrian": 1, "other": 3, **DISTRACTOR_CLASS_IDS}

MetricResults = list[dict[str, Any]]  # TrackEval's result for one sequence, from each metric


def measure_task(task: EvaluationTask, rows: Rows) -> MetricResults:
    """Compare a tracker's rows with the labels, after MOTChallenge's removal of matches to distractors."""
    data = _create_preprocessor().get_preprocessed_seq_data(_create_raw_data(task, rows), "pedestrian")
    return [metric.eval_sequence(data) for metric in _get_metrics()]


def summarize_results(results: list[MetricResults]) -> Scores:
    """Combine the sequences' results as MOTChallenge does."""
    hota, clear, identity = (
        metric.combine_sequences(dict(enumerate(sequence_results)))
        for metric, sequence_results in zip(_get_metrics(), zip(*results, strict=True), strict=True)
    )
    return {
        "HOTA": float(100 * hota["HOTA"].mean()),
        "MOTA": float(100 * clear["MOTA"]),
        "MOTP": float(100 * clear["MOTP"]),
        "IDF1": float(100 * identity["IDF1"]),
        "IDSW": int(clear["IDSW"]),
    }


@cache
def _get_metrics() -> list[Any]:
    metrics = import_extra_module("trackeval.metrics")
    return [metric({"PRINT_CONFIG": False}) for metric in (metrics.HOTA, metrics.CLEAR, metrics.Identity)]


def _create_preprocessor() -> Any:
    """Create TrackEval's MOTChallenge data set without its constructor, which needs the directories."""
    dataset = object.__new__(import_extra_module("trackeval.datasets").MotChallenge2DBox)
    dataset.benchmark, dataset.do_preproc = "MOT16", True
    dataset.class_name_to_class_id, dataset.valid_class_numbers = _CLASSES, list(_CLASSES.values())
    return dataset


def _create_raw_data(task: EvaluationTask, rows: Rows) -> dict[str, Any]:
    rows_by_frame, empty_rows = rows.group_by_frame(), rows[np.zeros(len(rows), bool)]
    labelled_ids: dict[int, int] = {}
    reported_ids: dict[int, int] = {}
    raw = defaultdict[str, list[Any]](list)
    for frame_number in task.frames:
        labels, frame_rows = (
            task.sequence.labels(frame_number - 1),
            rows_by_frame.get(frame_number, empty_rows),
        )
        classes = np.where(labels.person, _CLASSES["pedestrian"], _CLASSES["other"])
        raw["gt_classes"].append(np.where(labels.distractor, _CLASSES["distractor"], classes))
        raw["gt_ids"].append(_renumber_ids(labels.ids, labelled_ids))
        raw["gt_dets"].append(labels.boxes)
        raw["gt_extras"].append({"zero_marked": ~labels.ignored})
        raw["tracker_classes"].append(np.full(len(frame_rows), _CLASSES["pedestrian"]))
        raw["tracker_ids"].append(_renumber_ids(frame_rows.ids, reported_ids))
        raw["tracker_dets"].append(frame_rows.boxes)
        raw["tracker_confidences"].append(frame_rows.scores)
        raw["similarity_scores"].append(
            compute_iou(labels.boxes.astype(float), frame_rows.boxes.astype(float))
        )
    return {**raw, "seq": task.name, "num_timesteps": len(task.frames)}


def _renumber_ids(ids: Array, id_map: dict[int, int]) -> Array:
    """Renumber `ids` from 0 in order of appearance, because TrackEval sizes an array by the highest ID."""
    return np.array([id_map.setdefault(original_id, len(id_map)) for original_id in ids.tolist()], int)
