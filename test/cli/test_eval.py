import json
from pathlib import Path
from zipfile import ZipFile

import cv2
import pytest
from layouts import write_lines
from video_fixtures import RecordingTracker, write_mot_sequence, write_sot_sequence

from utt_ros.cli.main import main


@pytest.fixture(autouse=True)
def _write_datasets(tmp_path, monkeypatch):
    """Write two SOT sequences, one MOT sequence, and rows that are correct for all but `lost`."""
    monkeypatch.chdir(tmp_path)
    for name in ("found", "lost"):
        write_sot_sequence(tmp_path / "sot" / name, [(4, 4, 10, 10)] * 12)
    write_mot_sequence(tmp_path / "mot/street", 12, [(number, 1, 5, 5, 10, 10) for number in range(1, 13)])
    for name, frame_count in (("found", 12), ("lost", 0), ("street", 12)):
        write_lines(
            tmp_path / f"rows/{name}.txt",
            [(frame_index + 1, 1, 4, 4, 10, 10) for frame_index in range(frame_count)],
        )


def run_eval(arguments):
    return main(["eval", *arguments.split()])


def test_calibration_bins_tracked_frames_by_probability(capsys, monkeypatch):
    monkeypatch.setattr("utt_ros.tracking.Tracker", lambda _: RecordingTracker())
    assert run_eval("sot/found --task follow --calibration --json") == 0
    (only_bin,) = json.loads(capsys.readouterr().out)["calibration"]
    assert only_bin == {
        "min_probability": 0.85,
        "max_probability": 0.95,
        "frame_count": 10,
        "mean_probability": pytest.approx(0.9),
        "correct_fraction": pytest.approx(0.8),  # the box moves off the target in the last two frames
    }


def test_eval_table_has_row_per_sequence(capsys):
    assert run_eval("sot --task sot --rows rows") == 0
    assert [line.split() for line in capsys.readouterr().out.splitlines()] == [
        ["sequence", "success", "precision", "normalized_precision", "OP75"],
        ["found", "95.2", "100.0", "100.0", "100.0"],
        ["lost", "0.0", "0.0", "0.0", "0.0"],
        ["overall", "47.6", "50.0", "50.0", "50.0"],
    ]


@pytest.mark.parametrize(
    ("task", "scores"),
    [
        ("mot", {"HOTA": 100, "MOTA": 100, "MOTP": 100, "IDF1": 100, "IDSW": 0}),
        ("follow", {"held": 100, "wrong": 0, "longest_wrong": 0}),
    ],
)
def test_eval_json_is_only_standard_output(capsys, task, scores):
    assert run_eval(f"mot --task {task} --rows rows --json") == 0
    assert json.loads(capsys.readouterr().out) == {**scores, "sequences": {"street": scores}}


@pytest.mark.parametrize(("dataset_name", "task"), [("sot", "sot"), ("mot", "mot"), ("mot", "follow")])
def test_eval_saved_rows_reproduce_scores(capsys, monkeypatch, dataset_name, task):
    monkeypatch.setattr("utt_ros.tracking.Tracker", lambda options: RecordingTracker(), raising=False)
    assert run_eval(f"{dataset_name} --task {task} --out saved --json") == 0
    expected_scores = json.loads(capsys.readouterr().out)
    assert run_eval(f"{dataset_name} --task {task} --rows saved --json") == 0
    assert json.loads(capsys.readouterr().out) == expected_scores
    assert min(path.stat().st_size for path in Path("saved").iterdir()) > 0


def test_eval_plots_selected_sequences(capsys):
    assert run_eval("sot --task sot --rows rows --sequences f* --plot plots/success.png --json") == 0
    assert list(json.loads(capsys.readouterr().out)["sequences"]) == ["found"]
    assert cv2.imread("plots/success.png").std() > 0


def test_eval_unlabelled_split_writes_submission_without_scores(capsys):
    write_lines(Path("sot/found/groundtruth.txt"), [(4, 4, 10, 10)])
    assert run_eval("sot --task sot --rows rows") == 1
    assert "no labels to score found" in capsys.readouterr().err
    assert run_eval("sot --task sot --rows rows --server trackingnet --submission up.zip") == 0
    with ZipFile("up.zip") as archive:
        assert [len(archive.read(name).split()) for name in ("found.txt", "lost.txt")] == [12, 12]


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("none --task sot", "No such file"),
        ("sot --task mot", "does not label every person"),
        ("mot --task sot", "has no single target"),
        ("sot --task sot --sequences typo", "no sequence is named 'typo'"),
        ("sot --task sot --every 0", "at least 1"),
        ("sot --task sot --rows mot", "found.txt: No such file"),
        ("sot --task sot --out sot/found", "inside the data set"),
        ("sot --task sot --out rows/found.txt", "is a file, not a directory"),
        ("sot --task sot --rows rows --out rows", "runs no tracker"),
        ("sot --task sot --plot rows/found.txt", "must end in one of .png"),
        ("sot --task sot --server got10k", "require each other"),
        ("sot --task sot --server motchallenge --submission a.zip", "is not for --task sot"),
        ("sot --task sot --server got10k --submission rows/found.txt", "must end in .zip"),
        ("mot --task mot --public-detections", "no public detections at"),
    ],
)
def test_eval_invalid_arguments_print_one_line_before_tracking(capsys, arguments, expected_error):
    assert run_eval(arguments) == 1
    output, error_output = capsys.readouterr()
    assert (output, error_output.count("\n")) == ("", 1)
    assert expected_error in error_output
