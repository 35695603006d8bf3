"""`utt eval`: score the tracker, or another tracker's rows, on labelled sequences."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.errors import UttError
from utt_ros.files import validate_output_paths

if TYPE_CHECKING:
    from utt_ros.evaluation import EvaluationReport, EvaluationTask, TrackerRun

_SERVER_TASKS = {"got10k": "sot", "trackingnet": "sot", "motchallenge": "mot"}
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_EPILOG = """\
--task mot and --plot need the `eval` extra. With --json, each sequence's
scores are under `sequences`. docs/evaluation.md defines the scores, and
docs/data.md the layouts.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add_argument = parser.add_argument
    add_argument("directory", type=Path, help="a split of a data set, or one sequence")
    add_argument(
        "--task",
        required=True,
        choices=("sot", "mot", "follow", "detect"),
        help="sot: follow a box; mot: track everyone; follow: follow a person; detect: --classes in stills",
    )
    add_argument("--sequences", nargs="+", metavar="NAME", help="only these sequences; * and ? are wildcards")
    add_argument("--every", type=int, default=1, metavar="N", help="track and score only every Nth frame")
    add_argument(
        "--public-detections",
        action="store_true",
        help="replace the detectors with each sequence's det/det.txt",
    )
    add_argument(
        "--rows", type=Path, metavar="DIRECTORY", help="score its SEQUENCE.txt files instead of tracking"
    )
    add_argument(
        "--calibration", action="store_true", help="also tabulate correct frames by the target's probability"
    )
    add_argument("--json", action="store_true", help="print one JSON object instead of the table")
    add_argument("--out", type=Path, metavar="DIRECTORY", help="write the tracker's rows, for --rows")
    add_argument(
        "--plot", type=Path, metavar="FILE.png", help="write --task sot's success plot: .png, .svg or .pdf"
    )
    add_argument("--submission", type=Path, metavar="FILE.zip", help="write the archive for --server")
    add_argument("--server", choices=tuple(_SERVER_TASKS), help="the benchmark that --submission is for")
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the tracker or load `--rows`, write the requested outputs, and print the scores."""
    from utt_ros.datasets import open_dataset
    from utt_ros.evaluation import EvaluationReport, TrackerRun, load_rows, plan, score
    from utt_ros.evaluation.calibration import compute_calibration
    from utt_ros.evaluation.scoring import validate_scorable

    _validate_flags(args)
    if args.task == "detect":
        print(_score_detection(args))
        return 0
    tasks = plan(
        open_dataset(args.directory).select_sequences(args.sequences or ["*"]), args.task, every=args.every
    )
    _validate_paths(args, tasks)
    should_score = (
        args.plot
        or args.calibration
        or not (args.submission or args.out)
        or all(task.sequence.is_labelled for task in tasks)
    )
    if should_score:
        validate_scorable(args.task, tasks)
    runs = (
        [TrackerRun(load_rows(args.rows, task)) for task in tasks] if args.rows else _run_tracker(args, tasks)
    )
    report = score(args.task, tasks, [run.rows for run in runs]) if should_score else EvaluationReport({}, {})
    _write_outputs(args, tasks, runs)
    print(
        _format_report(
            report, compute_calibration(tasks, runs) if args.calibration else None, as_json=args.json
        )
    )
    return 0


def _score_detection(args: argparse.Namespace) -> str:
    from tqdm import tqdm

    from utt_ros.datasets import open_dataset
    from utt_ros.datasets.labels import normalize_class_name
    from utt_ros.evaluation.detection import create_frame_detector, evaluate_detection

    options = parse_options(args)
    class_names = list(map(normalize_class_name, options.classes))
    sequences = open_dataset(args.directory).select_sequences(args.sequences or ["*"])
    for name in class_names:
        if not any(name in sequence.labelled_classes and sequence.is_labelled for sequence in sequences):
            raise UttError(f"--classes has {name!r}, which {args.directory} does not label")
    with tqdm(sequences, unit="sequence", leave=False, disable=None) as progress:
        report = evaluate_detection(
            create_frame_detector(options), progress, class_names, options.new_track_score, args.every
        )
    return json.dumps({**report.overall, "classes": report.sequences}) if args.json else report.table("class")


def _validate_flags(args: argparse.Namespace) -> None:
    is_error_by_message = {
        "--rows, --out, --calibration and --public-detections do not apply to --task detect": (
            args.task == "detect" and (args.rows or args.out or args.calibration or args.public_detections)
        ),
        f"--every must be at least 1, not {args.every}": args.task == "detect" and args.every < 1,
        "--submission and --server require each other": bool(args.submission) != bool(args.server),
        f"--server {args.server} is not for --task {args.task}": (
            _SERVER_TASKS.get(args.server, args.task) != args.task
        ),
        "--submission must end in .zip": args.submission and args.submission.suffix.lower() != ".zip",
        "--server needs every frame; omit --every": args.server and args.every != 1,
        "--calibration requires --task follow or sot, and excludes --rows": (
            args.calibration and (args.rows or args.task == "mot")
        ),
        "--plot requires --task sot": args.plot and args.task != "sot",
        f"--plot must end in one of {', '.join(_PLOT_SUFFIXES)}": (
            args.plot and args.plot.suffix.lower() not in _PLOT_SUFFIXES
        ),
        "--rows runs no tracker, so it excludes --out and --public-detections": (
            args.rows and (args.out or args.public_detections)
        ),
    }
    for message, is_error in is_error_by_message.items():
        if is_error:
            raise UttError(message)


def _validate_paths(args: argparse.Namespace, tasks: list[EvaluationTask]) -> None:
    """Reject missing inputs, and outputs inside the data set, before the tracker runs."""
    from utt_ros.evaluation.extras import import_extra_module
    from utt_ros.evaluation.runner import PUBLIC_DETECTIONS

    sequences = [task.sequence for task in tasks]
    output_paths = [args.out, args.plot, args.submission]
    validate_output_paths(inputs=[args.directory], outputs=output_paths)
    input_paths = {
        path.resolve() for sequence in sequences for path in (sequence.directory, sequence.source.path)
    }
    for output_path in filter(None, output_paths):
        if input_paths & {output_path.resolve(), *output_path.resolve().parents}:
            raise UttError(f"cannot write {output_path}: it is inside the data set")
    if args.out and args.out.is_file():
        raise UttError(f"--out {args.out} is a file, not a directory")
    for path in (sequence.directory / PUBLIC_DETECTIONS for sequence in sequences if args.public_detections):
        if not path.is_file():
            raise UttError(f"there are no public detections at {path}")
    if args.plot:
        import_extra_module("matplotlib")


def _run_tracker(args: argparse.Namespace, tasks: list[EvaluationTask]) -> list[TrackerRun]:
    from tqdm import tqdm

    from utt_ros.evaluation import run_task
    from utt_ros.tracking import Tracker

    tracker = Tracker(parse_options(args))
    with tqdm(
        total=sum(len(task.frames) for task in tasks), unit="frame", leave=False, disable=None
    ) as progress:
        return [
            run_task(tracker, task, public_detections=args.public_detections, on_frame=progress.update)
            for task in tasks
        ]


def _write_outputs(args: argparse.Namespace, tasks: list[EvaluationTask], runs: list[TrackerRun]) -> None:
    from utt_ros.evaluation.plot import save_success_plot
    from utt_ros.evaluation.result_files import save_rows
    from utt_ros.evaluation.submission import write_submission

    if args.out:
        for task, run in zip(tasks, runs, strict=True):
            save_rows(args.out, task, run.rows)
    if args.submission:
        write_submission(args.submission, args.server, tasks, runs)
    if args.plot:
        save_success_plot(
            args.plot, args.rows.resolve().name if args.rows else "UTT", tasks, [run.rows for run in runs]
        )


def _format_report(
    report: EvaluationReport, calibration: list[dict[str, float]] | None, *, as_json: bool
) -> str:
    from utt_ros.evaluation.calibration import format_calibration

    if as_json:
        calibration_fields = {} if calibration is None else {"calibration": calibration}
        return json.dumps({**report.overall, "sequences": report.sequences, **calibration_fields})
    if not report.overall:
        return "The results are written. These sequences have no labels to score."
    return report.table() if calibration is None else f"{report.table()}\n\n{format_calibration(calibration)}"
