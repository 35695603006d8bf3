"""Measure the tables of docs/results.md, docs/speed.md and docs/stress.md, and write them.

Every result is kept under ROWS and is not measured again, so use a new directory for each commit. An
interrupted run resumes. Processes with one ROWS share the sequences of the scores and the ablations; the
other tables need an idle computer.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from evaluations import Evaluation, run_evaluations
from manual_tables import DOCS_DIRECTORY, Page, parse_rows

from utt_ros.evaluation.calibration import compute_calibration
from utt_ros.files import write_atomically

SCORE_COLUMNS = ("light", "fp32", "fp16", "full")  # names of variants
SCORE_NAMES = {"follow": ("held", "wrong"), "sot": ("success",), "mot": ("HOTA", "IDF1")}
SCORE_ROWS = {  # the data sets of each task
    "follow": ("robot/val", "scenes/val", "things/val", "mot/val", "swing/val"),
    "sot": ("sot/val", "sot/val2"),
    "mot": ("mot/val", "swing/val", "crowd/val"),
}
ROOM_SEQUENCE = "oclrpf-room"

SOT, MOT, SWING, FOLLOW = ABLATION_COLUMNS = (
    ("sot/val", "sot"),
    ("mot/val", "mot"),
    ("swing/val", "mot"),
    ("swing/val", "follow"),
)
ABLATIONS = {  # names of variants, and the columns to score
    "Track transformer": (SOT, MOT, SWING),
    "Target model updates": (SOT,),
    "Gallery updates": (FOLLOW,),
    "Distractor gallery": (FOLLOW,),
    "Re-identification": (MOT, SWING, FOLLOW),
    **dict.fromkeys(
        ("Keyframes", "Tracklet splitting", "Whitening", "Color histograms", "Camera motion"), (MOT, SWING)
    ),
}
# By script name, the page whose rows it prints, and its arguments.
SCRIPTS = {
    "rivals": ("speed.md", ["--rivals={rivals}", "--sot={data}/sot/train", "--mot={data}/mot/train"]),
    "overhead": ("speed.md", ["--rivals={rivals}", "{data}/mot/val/MOT16-11-a/video.mp4"]),
    "node": ("speed.md", []),
    "stress": ("stress.md", []),
    "endurance": ("stress.md", ["{data}/sot/val/otb-Jogging/video.mp4"]),
}
TABLES = (*SCORE_COLUMNS, "ablations", *SCRIPTS)


def format_scores(scores: dict[str, float], task_name: str) -> str:
    return " / ".join(f"{scores[name]:.1f}" for name in SCORE_NAMES[task_name])


def update_scores(page: Page, evaluation: Evaluation) -> None:
    """Replace the cells of `evaluation`, whose variant is one of `SCORE_COLUMNS`."""
    column_index, task_name = SCORE_COLUMNS.index(evaluation.variant_name), evaluation.task_name
    label, report = f"`{evaluation.set_name}`", evaluation.report
    if task_name != "follow":
        label += f": {' / '.join(SCORE_NAMES[task_name])}"
    scores_by_label = {label: report.overall}
    if ROOM_SEQUENCE in report.sequences:
        scores_by_label[f"`{ROOM_SEQUENCE}`"] = report.sequences[ROOM_SEQUENCE]
    for row_label, scores in scores_by_label.items():
        page.replace_cells(row_label, [format_scores(scores, task_name)], column_index)
        if task_name == "follow" and column_index == 0:
            page.replace_cells(row_label, [f"{scores['longest_wrong']:.1f}"], len(SCORE_COLUMNS))


def update_calibration(page: Page, evaluations: list[Evaluation]) -> None:
    """Replace the calibration table by that of `evaluations`, which are of the task `follow`."""
    bins = compute_calibration(
        [task for evaluation in evaluations for task in evaluation.tasks],
        [run for evaluation in evaluations for run in evaluation.runs],
    )
    for label, key, number_format in (
        ("Mean `probability`", "mean_probability", ".2f"),
        ("Fraction correct", "correct_fraction", ".3f"),
        ("Frames", "frame_count", ","),
    ):
        page.replace_cells(label, [format(values[key], number_format) for values in bins])


def list_evaluations(table_names: Iterable[str]) -> list[tuple[str, str, str]]:
    """Return the variant, the data set and the task of each evaluation that those tables need."""
    columns = [(set_name, task_name) for task_name, names in SCORE_ROWS.items() for set_name in names]
    columns_by_variant = {name: columns for name in table_names if name in SCORE_COLUMNS}
    columns_by_variant |= ABLATIONS if "ablations" in table_names else {}
    return [(name, *column) for name, columns in columns_by_variant.items() for column in columns]


def write_scores(args: argparse.Namespace) -> None:
    evaluations = [Evaluation(args.data, args.rows, *names) for names in list_evaluations(args.tables)]
    run_evaluations(evaluations, args.rows)
    page = Page(DOCS_DIRECTORY / "results.md")
    for evaluation in evaluations:
        if evaluation.variant_name in SCORE_COLUMNS:
            update_scores(page, evaluation)
        else:
            cell = format_scores(evaluation.report.overall, evaluation.task_name)
            column_index = ABLATION_COLUMNS.index((evaluation.set_name, evaluation.task_name))
            page.replace_cells(evaluation.variant_name, [cell], column_index)
    if followed := [
        item for item in evaluations if (item.variant_name, item.task_name) == ("light", "follow")
    ]:
        update_calibration(page, followed)
    page.save()


def write_script_rows(args: argparse.Namespace, name: str) -> None:
    """Run the script `name` unless its output is saved. Each row that it prints ends a row of its page."""
    (page_name, arguments), output_path = SCRIPTS[name], args.rows / f"{name}.md"
    if not output_path.exists():
        command = [sys.executable, Path(__file__).with_name(f"{name}.py")]
        command += [argument.format_map(vars(args)) for argument in arguments]
        with write_atomically(output_path) as temporary, temporary.open("w") as output:
            if subprocess.run(command, stdout=output).returncode:
                raise SystemExit(f"{name}.py failed, and {page_name} is unchanged:\n{temporary.read_text()}")
    page = Page(DOCS_DIRECTORY / page_name)
    for label, *cells in parse_rows(output_path.read_text()):
        page.replace_cells(label, cells)
    page.save()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with the labelled data sets")
    parser.add_argument("rows", type=Path, metavar="ROWS", help="the directory for the results")
    parser.add_argument("--rivals", metavar="COMMAND", help="as for rivals.py")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES, help="default: all")
    args = parser.parse_args()
    if not args.rivals and {"rivals", "overhead"} & set(args.tables):
        parser.error("the tables rivals and overhead need --rivals")
    args.rows.mkdir(parents=True, exist_ok=True)
    for name in (name for name in args.tables if name in SCRIPTS):  # before this process loads networks
        write_script_rows(args, name)
    write_scores(args)


if __name__ == "__main__":
    main()
