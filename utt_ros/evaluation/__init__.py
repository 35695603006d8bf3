"""Run a tracker on labelled sequences, and score its output or that of another tracker."""

from utt_ros.evaluation.planning import EvaluationTask, plan
from utt_ros.evaluation.report import EvaluationReport
from utt_ros.evaluation.result_files import load_rows
from utt_ros.evaluation.runner import TrackerRun, run_task
from utt_ros.evaluation.scoring import evaluate, score

__all__ = [
    "EvaluationReport",
    "EvaluationTask",
    "TrackerRun",
    "evaluate",
    "load_rows",
    "plan",
    "run_task",
    "score",
]
