"""Evaluation tasks: the frames of a sequence to run, and the target to select in the first of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from utt_ros.boxes import Array, compute_area
from utt_ros.datasets import Sequence
from utt_ros.datasets.labels import TARGET_ID
from utt_ros.datasets.table import BOX_COLUMNS, read_table
from utt_ros.errors import UttError

_MIN_SELECTION_VISIBILITY = 0.7  # the visible fraction at which a user could select a person
_MIN_TASK_SECONDS = 1.0  # of labels after the selection
_POST_EXIT_SECONDS = 3.0  # a task continues after the last label, to detect a switch to another person


@dataclass(frozen=True)
class EvaluationTask:
    """One run of a tracker, starting from a reset."""

    name: str  # also the stem of its result file
    sequence: Sequence
    frames: range  # the 1-based numbers of the frames that are tracked and scored
    target: int | None = None  # the labelled ID to follow; None to track everyone
    box: Array | None = None  # the corners to select in the first frame

    def get_ground_truth(self) -> tuple[Array, Array]:
        """Return the target's box (F, 4) and visibility (F,) in each frame; NaN where it is absent."""
        ground_truth = np.full((len(self.frames), 5), np.nan)
        for index, frame_number in enumerate(self.frames):
            labels = self.sequence.labels(frame_number - 1)
            for row in np.flatnonzero(labels.ids == self.target):
                ground_truth[index] = *labels.boxes[row], labels.visibility[row]
        return ground_truth[:, :4], ground_truth[:, 4]


def plan(sequences: Iterable[Sequence], task: str, *, every: int = 1) -> list[EvaluationTask]:
    """Create the evaluation tasks for `task` (`sot`, `mot` or `follow`), with frame stride `every`."""
    if every < 1:
        raise UttError(f"every must be at least 1, not {every}")
    create_tasks = {"sot": _create_sot_tasks, "mot": _create_mot_tasks, "follow": _create_follow_tasks}[task]
    evaluation_tasks = [
        replace(evaluation_task, frames=evaluation_task.frames[::every])
        for sequence in sequences
        for evaluation_task in create_tasks(sequence)
    ]
    if not evaluation_tasks:
        raise UttError(f"the sequences have no target to evaluate for task={task}")
    return evaluation_tasks


def _create_mot_tasks(sequence: Sequence) -> list[EvaluationTask]:
    if not sequence.all_people:
        raise UttError(f"{sequence.name} does not label every person, which the task mot needs; try sot")
    return [EvaluationTask(sequence.name, sequence, range(1, len(sequence) + 1))]


def _create_sot_tasks(sequence: Sequence) -> list[EvaluationTask]:
    if sequence.all_people:
        raise UttError(f"{sequence.name} has no single target, which the task sot needs; try mot or follow")
    for index in range(len(sequence)):
        labels = sequence.labels(index)
        for box in labels.boxes[labels.ids == TARGET_ID]:
            return [
                EvaluationTask(sequence.name, sequence, range(index + 1, len(sequence) + 1), TARGET_ID, box)
            ]
    raise UttError(f"{sequence.name}: the target is absent from every frame")


def _create_follow_tasks(sequence: Sequence) -> list[EvaluationTask]:
    if (csv_path := sequence.directory / "follow.csv").exists():
        return _read_follow_tasks(sequence, csv_path)
    return _derive_follow_tasks(sequence) if sequence.all_people else _create_sot_tasks(sequence)


def _create_follow_task(
    sequence: Sequence, person_id: int, first_frame: int, last_frame: int, box: Array
) -> EvaluationTask:
    return EvaluationTask(
        f"{sequence.name}_{person_id}_{first_frame}",
        sequence,
        range(first_frame, last_frame + 1),
        person_id,
        box,
    )


def _read_follow_tasks(sequence: Sequence, path: Path) -> list[EvaluationTask]:
    table = read_table(path, ("person", "first", "last", *BOX_COLUMNS))
    person_ids, first_frames, last_frames = (
        table.get_integers("person"),
        table.get_integers("first", 1),
        table.get_integers("last"),
    )
    boxes = table.get_boxes()
    table.reject_rows(
        (last_frames <= first_frames) | (last_frames > len(sequence)),
        f"last must be after first, and at most {len(sequence)}",
    )
    table.reject_rows(compute_area(boxes) == 0, "the box is empty")
    is_absent = [
        person_id not in sequence.labels(frame_number - 1).ids
        for person_id, frame_number in zip(person_ids, first_frames, strict=True)
    ]
    table.reject_rows(is_absent, "that person has no label in frame `first`")
    task_rows = zip(person_ids.tolist(), first_frames.tolist(), last_frames.tolist(), boxes, strict=True)
    return [_create_follow_task(sequence, *task_row) for task_row in task_rows]


def _derive_follow_tasks(sequence: Sequence) -> list[EvaluationTask]:
    """Create one task per person, from the first frame with `_MIN_SELECTION_VISIBILITY` or more."""
    starts: dict[int, tuple[int, Array]] = {}
    ends: dict[int, int] = {}
    for frame_number in range(1, len(sequence) + 1):
        labels = sequence.labels(frame_number - 1)
        ends.update(dict.fromkeys(labels.ids.tolist(), frame_number))
        selectable = labels[
            labels.person & ~labels.ignored & (labels.visibility >= _MIN_SELECTION_VISIBILITY)
        ]
        for person_id, box in zip(selectable.ids.tolist(), selectable.boxes, strict=True):
            starts.setdefault(person_id, (frame_number, box))
    post_exit_frames = round(_POST_EXIT_SECONDS * sequence.fps)
    return [
        _create_follow_task(
            sequence, person_id, first_frame, min(ends[person_id] + post_exit_frames, len(sequence)), box
        )
        for person_id, (first_frame, box) in starts.items()
        if ends[person_id] - first_frame >= _MIN_TASK_SECONDS * sequence.fps
    ]
