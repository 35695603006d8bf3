"""Runs of the variants on the validation sets. Each task's rows are saved, and computed only once."""

import fcntl
import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from variants import VARIANTS, create_tracker

from utt_ros.datasets import open_dataset
from utt_ros.evaluation import EvaluationReport, EvaluationTask, TrackerRun, load_rows, plan, run_task, score
from utt_ros.evaluation.result_files import get_rows_path, save_rows

WHOLE_FRAME_METHODS = ("encode_frame", "detect_rotated", "detect_objects")

open_cached_dataset = cache(open_dataset)  # counting a video's frames decodes it


class Evaluation:
    """One task on one data set with one of `VARIANTS`."""

    def __init__(
        self, data_directory: Path, rows_directory: Path, variant_name: str, set_name: str, task_name: str
    ) -> None:
        self.variant_name, self.set_name, self.task_name = variant_name, set_name, task_name
        self.tasks = plan(open_cached_dataset(data_directory / set_name), task_name)
        self.directory = rows_directory / f"{variant_name}-{set_name.replace('/', '_')}_{task_name}"

    @cached_property
    def runs(self) -> list[TrackerRun]:
        """The saved rows. A followed target's score is its probability."""
        task_rows = (load_rows(self.directory, task) for task in self.tasks)
        return [TrackerRun(rows, None, rows.scores) for rows in task_rows]

    @cached_property
    def report(self) -> EvaluationReport:
        return score(self.task_name, self.tasks, [run.rows for run in self.runs])


Job = tuple[Evaluation, EvaluationTask]


def memoize_by_image(method: Callable[..., Any], results: dict[Any, Any]) -> Callable[..., Any]:
    """Return `method`, with its result for each image kept in `results`."""

    def call_method(image: np.ndarray, *arguments: float) -> Any:
        key = (method.__name__, hashlib.sha1(image).digest(), image.shape, arguments)
        if key not in results:
            results[key] = method(image, *arguments)
        return results[key]

    return call_method


def run_sequence(jobs: Sequence[Job]) -> None:
    """Write the missing rows of `jobs`, which share their whole-frame results."""
    results = {}
    for evaluation, task in jobs:
        if get_rows_path(evaluation.directory, task.name).exists():
            continue
        tracker = create_tracker(VARIANTS[evaluation.variant_name])
        methods = {
            name: memoize_by_image(getattr(tracker.networks, name), results) for name in WHOLE_FRAME_METHODS
        }
        with patch.multiple(tracker.networks, **methods):
            save_rows(evaluation.directory, task, run_task(tracker, task).rows)


def run_evaluations(evaluations: Sequence[Evaluation], lock_directory: Path) -> None:
    """Write the missing rows. Processes with the same `lock_directory` share the sequences."""
    job_groups = defaultdict[str, list[Job]](list)  # by sequence and weights
    for evaluation in evaluations:
        variant = VARIANTS[evaluation.variant_name]
        prefix = f"{variant.model}{variant.precision}-{evaluation.set_name.replace('/', '_')}"
        for task in evaluation.tasks:
            job_groups[f"{prefix}_{task.sequence.name}"].append((evaluation, task))
    for lock_flags in (fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_EX):  # then wait for the other processes
        for name, jobs in job_groups.items():
            with (lock_directory / f"{name}.lock").open("w") as lock, suppress(BlockingIOError):
                fcntl.flock(lock, lock_flags)
                run_sequence(jobs)
