"""Run a recipe that trains in a second, and check the result."""

from pathlib import Path

import layouts
import numpy as np
from safetensors.torch import load_file

from utt_ros.cli.main import main
from utt_ros.tracking import Detections, Mode, Options, Tracker

RECIPE_DIRECTORY = Path(__file__).parents[2] / "config/train"
TINY_RECIPE = Path(__file__).with_name("tiny.yaml")
WEIGHTS_FILE, CHECKPOINT_FILE = "model.safetensors", "checkpoint.safetensors"
DEFORMABLE_SETTINGS = (
    "model.detection_head=deformable",
    "model.deformable_channels=32",
    "model.deformable_layers=2",
    "model.deformable_queries=20",
)


def create_train_arguments(data_directory, output_directory, *settings, recipe=TINY_RECIPE):
    override_arguments = ["--set", *settings] if settings else []
    return [
        "train",
        str(recipe),
        "--data",
        str(data_directory),
        "--out",
        str(output_directory),
        *override_arguments,
    ]


def run_training(data_directory, output_directory, *settings, recipe=TINY_RECIPE):
    """Run `utt train`, and return the path of the weights."""
    assert main(create_train_arguments(data_directory, output_directory, *settings, recipe=recipe)) == 0
    return output_directory / WEIGHTS_FILE


def get_training_error(capsys, data_directory, output_directory, *settings, recipe=TINY_RECIPE):
    """Run `utt train`, assert that it fails, and return its single line of standard error."""
    capsys.readouterr()
    assert main(create_train_arguments(data_directory, output_directory, *settings, recipe=recipe)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    return line


def assert_runs_identical(first_directory, second_directory):
    """Assert that two runs have equal weights and optimizer states."""
    for name in (WEIGHTS_FILE, CHECKPOINT_FILE):
        first, second = load_file(first_directory / name), load_file(second_directory / name)
        assert first.keys() == second.keys()
        assert [key for key in first if not first[key].equal(second[key])] == []


def assert_model_tracks(weights, data_directory):
    """Track a person, then follow an object. The detection is supplied: a few steps cannot train it."""
    tracker = Tracker(Options(model=str(weights), backend="torch", detector="none"))
    sequence = layouts.open_mot_sequence(data_directory)
    images, person_box = list(sequence.frames(0, 4)), sequence.labels(0).boxes[:1]
    for index in (0, 1):
        tracks = tracker.update(images[index], index / 30, Detections(person_box, np.ones(1)))
    assert len(tracks) == 1
    target_id = tracker.follow(box=(400, 50, 80, 60))
    for index in (2, 3):
        tracks = tracker.update(images[index], index / 30)
    assert (tracks.mode, [track.id for track in tracks]) == (Mode.FOLLOW, [target_id])
    assert min(tracks[0].box.width, tracks[0].box.height) > 0
