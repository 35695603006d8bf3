"""Submission archives for the benchmarks' evaluation servers."""

import io
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from utt_ros.boxes import Array, to_xywh
from utt_ros.datasets.rows import MOT_ORIGIN, format_rows
from utt_ros.evaluation.overlap import get_reported_boxes
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.evaluation.runner import TrackerRun
from utt_ros.files import write_atomically


def write_submission(path: Path, server: str, tasks: list[EvaluationTask], runs: list[TrackerRun]) -> None:
    """Write the zip file for `got10k`, `trackingnet` or `motchallenge`."""
    format_files = {
        "got10k": _format_got10k_files,
        "trackingnet": _format_trackingnet_files,
        "motchallenge": _format_motchallenge_files,
    }[server]
    with write_atomically(path) as temporary, ZipFile(temporary, "w", ZIP_DEFLATED) as archive:
        for task, run in zip(tasks, runs, strict=True):
            for name, text in format_files(task, run):
                archive.writestr(name, text)


def _format_got10k_files(task: EvaluationTask, run: TrackerRun) -> Iterator[tuple[str, str]]:
    yield f"{task.name}/{task.name}_001.txt", _format_frame_boxes(task, run)
    if run.seconds is not None:
        yield f"{task.name}/{task.name}_time.txt", _format_csv(run.seconds, "%.8f")


def _format_trackingnet_files(task: EvaluationTask, run: TrackerRun) -> Iterator[tuple[str, str]]:
    yield f"{task.name}.txt", _format_frame_boxes(task, run)


def _format_motchallenge_files(task: EvaluationTask, run: TrackerRun) -> Iterator[tuple[str, str]]:
    yield f"{task.name}.txt", format_rows(run.rows, origin=MOT_ORIGIN)


def _format_frame_boxes(task: EvaluationTask, run: TrackerRun) -> str:
    """Format one box per frame. The format cannot represent a lost target, so its last box is repeated."""
    boxes = get_reported_boxes(task, run.rows)
    boxes[0] = task.box
    source_indices = np.maximum.accumulate(np.where(np.isnan(boxes[:, 0]), 0, np.arange(len(boxes))))
    source_indices = np.pad(source_indices, (task.frames[0] - 1, 0))
    return _format_csv(to_xywh(boxes[source_indices] + task.sequence.origin), "%.3f")


def _format_csv(values: Array, number_format: str) -> str:
    text = io.StringIO()
    np.savetxt(text, values, number_format, ",")
    return text.getvalue()
