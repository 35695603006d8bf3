"""The success plot."""

from pathlib import Path

from utt_ros.datasets.rows import Rows
from utt_ros.evaluation import sot
from utt_ros.evaluation.extras import import_extra_module
from utt_ros.evaluation.planning import EvaluationTask
from utt_ros.files import write_atomically


def save_success_plot(path: Path, label: str, tasks: list[EvaluationTask], rows: list[Rows]) -> None:
    """Plot success against the IoU threshold, in the format of the path's suffix."""
    curve = sot.compute_success_curve([sot.measure_task(*pair) for pair in zip(tasks, rows, strict=True)])
    figure = import_extra_module("matplotlib.figure").Figure(figsize=(5, 4), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.legend(axes.plot(sot.IOU_THRESHOLDS, curve), [f"{label} [{curve.mean():.1f}]"], loc="lower left")
    axes.set(
        title="Success plot", xlabel="IoU threshold", ylabel="Frames above it (%)", xlim=(0, 1), ylim=(0, 100)
    )
    axes.grid(alpha=0.3)
    with write_atomically(path) as temporary:
        figure.savefig(temporary)
