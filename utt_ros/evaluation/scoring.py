"""Run and score a complete evaluation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from utt_ros.datasets import Sequence
from utt_ros.datasets.rows import Rows
from utt_ros.errors import UttError
from utt_ros.evaluation import follow, mot, sot
from utt_ros.evaluation.extras import import_extra_module
from utt_ros.evaluation.planning import EvaluationTask, plan
from utt_ros.evaluation.report import EvaluationReport
from utt_ros.evaluation.runner import run_task

if TYPE_CHECKING:
    from utt_ros.tracking import Tracker


def evaluate(
    tracker: Tracker,
    sequences: Iterable[Sequence],
    task: str,
    *,
    every: int = 1,
    public_detections: bool = False,
) -> EvaluationReport:
    """Run a tracker on the task `sot`, `mot` or `follow`, and score it."""
    evaluation_tasks = plan(sequences, task, every=every)
    validate_scorable(task, evaluation_tasks)
    runs = (
        run_task(tracker, evaluation_task, public_detections=public_detections)
        for evaluation_task in evaluation_tasks
    )
    return score(task, evaluation_tasks, (run.rows for run in runs))


def score(task: str, evaluation_tasks: list[EvaluationTask], rows: Iterable[Rows]) -> EvaluationReport:
    """Score the `rows` of each of `evaluation_tasks`, with the metrics of `task`."""
    validate_scorable(task, evaluation_tasks)
    scorer = {"sot": sot, "mot": mot, "follow": follow}[task]
    pairs = zip(evaluation_tasks, rows, strict=True)
    return EvaluationReport.from_results(
        [
            (evaluation_task.sequence.name, scorer.measure_task(evaluation_task, task_rows))
            for evaluation_task, task_rows in pairs
        ],
        scorer.summarize_results,
    )


def validate_scorable(task: str, evaluation_tasks: list[EvaluationTask]) -> None:
    """Raise if labels or TrackEval are missing, so that scoring does not fail after a long run."""
    for sequence in (evaluation_task.sequence for evaluation_task in evaluation_tasks):
        if not sequence.is_labelled:
            raise UttError(
                f"{sequence.directory} has no labels to score {sequence.name} against; "
                "for a test split, give --submission or --out"
            )
    if task == "mot":
        import_extra_module("trackeval")
