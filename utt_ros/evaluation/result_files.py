"""Directories of result files in the format of `utt track --out`, with one file per task."""

from pathlib import Path

from utt_ros.datasets.rows import Rows, format_rows, read_tracks
from utt_ros.evaluation.follow import select_first_matching_track
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.files import write_atomically


def get_rows_path(directory: Path, name: str) -> Path:
    """Return the path of the result file for the task or sequence `name`."""
    return directory / f"{name}.txt"


def load_rows(directory: Path, task: EvaluationTask) -> Rows:
    """Load the rows of `task`. A follow task with no file falls back to its sequence's MOT results."""
    task_path, sequence_path = (
        get_rows_path(directory, task.name),
        get_rows_path(directory, task.sequence.name),
    )
    if task_path.exists() or not sequence_path.exists():
        return read_tracks(task_path, len(task.sequence))[0]
    return select_first_matching_track(task, read_tracks(sequence_path, len(task.sequence))[0])


def save_rows(directory: Path, task: EvaluationTask, rows: Rows) -> None:
    """Write the result file of `task`, in the format that `load_rows` reads."""
    with write_atomically(get_rows_path(directory, task.name)) as temporary:
        temporary.write_text(format_rows(rows))
