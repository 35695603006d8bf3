"""Run the `Tracker` on one evaluation task."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from utt_ros.boxes import Array, from_xywh, to_xywh
from utt_ros.datasets.detections import read_detections
from utt_ros.datasets.rows import Rows
from utt_ros.errors import SelectionError, UttError
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.tracking import Detections, State

if TYPE_CHECKING:
    from utt_ros.tracking import Tracker

PUBLIC_DETECTIONS = "det/det.txt"


@dataclass(frozen=True)
class TrackerRun:
    """A tracker's output for one task."""

    rows: Rows
    seconds: Array | None = None  # processing time of each frame; None for rows read from a file
    probabilities: Array = field(default_factory=lambda: np.zeros(0))  # of the target status, for each row


def run_task(
    tracker: Tracker,
    task: EvaluationTask,
    *,
    public_detections: bool = False,
    on_frame: Callable[[], object] = tuple,
) -> TrackerRun:
    """Reset `tracker`, and collect its `TRACKED` boxes: only the target's if `task` has a target."""
    sequence, frames = task.sequence, task.frames
    detections_by_frame = (
        read_detections(sequence.directory / PUBLIC_DETECTIONS) if public_detections else None
    )
    images = islice(sequence.frames(frames[0] - 1, frames[-1]), 0, None, frames.step)
    records, seconds = [], []
    tracker.reset()
    try:
        if task.box is not None:
            x, y, width, height = to_xywh(task.box).tolist()
            tracker.follow(box=(x, y, width, height))
        for frame_number, image in zip(frames, images, strict=True):
            detections = (
                None if detections_by_frame is None else Detections(*detections_by_frame[frame_number])
            )
            start_time = time.perf_counter()
            tracks = tracker.update(image, (frame_number - 1) / sequence.fps, detections=detections)
            seconds.append(time.perf_counter() - start_time)
            records += [
                (frame_number, track.id, *track.box, track.score, tracks.target_status.probability)
                for track in tracks
                if track.state == State.TRACKED and (task.box is None or track.id == tracks.selected_id)
            ]
            on_frame()
    except SelectionError as error:
        raise UttError(f"{task.name}: {error}") from error
    table = np.reshape(records, (-1, 8))
    rows = Rows(table[:, 0].astype(int), table[:, 1].astype(int), from_xywh(table[:, 2:6]), table[:, 6])
    return TrackerRun(rows, np.array(seconds), table[:, 7])
