"""Weights, checkpoints, a bundle and recipes that commit 1af93ba wrote."""

import json
import shutil
import subprocess
from dataclasses import asdict

import numpy as np
import pytest
import torch
from compatibility.released import FIXTURE_DIRECTORY, extract_fixture, summarize_outputs
from safetensors.torch import load_file

from utt_ros import Options, Tracker
from utt_ros.cli.main import main
from utt_ros.model.storage import load_model
from utt_ros.model.unified import UnifiedTracker
from utt_ros.runtime.graph import Graph
from utt_ros.runtime.graph_modules import GraphModuleFactory
from utt_ros.training.checkpoint import load_checkpoint
from utt_ros.training.checkpoint_format import read_checkpoint
from utt_ros.training.recipe import Recipe, read_recipe

RECIPES = json.loads((FIXTURE_DIRECTORY / "recipes.json").read_text())


def test_released_weights_give_recorded_outputs(tmp_path):
    summaries = summarize_outputs(
        GraphModuleFactory(), Graph, extract_fixture("run_model", tmp_path / "weights")
    )
    for name, expected in json.loads((FIXTURE_DIRECTORY / "run_outputs.json").read_text()).items():
        assert summaries[name] == pytest.approx(expected, rel=1e-3, abs=1e-5), name


def test_released_weights_with_trained_backbone_load_every_tensor(tmp_path):
    path = extract_fixture("centre_model", tmp_path / "weights")
    loaded, stored = (
        sorted((tensor.numel(), float(tensor.max())) for tensor in state.values())
        for state in (load_model(path).state_dict(), load_file(path))
    )
    assert loaded == stored


@pytest.mark.parametrize("name", ["centre", "student", "deformable"])
def test_released_checkpoint_gives_each_parameter_its_own_moments(name, tmp_path):
    """Each parameter has a distinct value, which was also its only gradient."""
    path = extract_fixture(f"{name}_checkpoint", tmp_path / "checkpoint")
    recipe = Recipe(**read_checkpoint(path).recipe)
    model = UnifiedTracker(recipe.model, pretrained=False)
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters[::-1])  # in another order than the one that was saved
    assert load_checkpoint(path, recipe, model, optimizer) == 1
    assert len({float(parameter.detach().max()) for parameter in parameters}) == len(parameters)
    for parameter in parameters:
        state, value = optimizer.state[parameter], float(parameter.detach().max())
        moments = [float(state[key].max()) for key in ("step", "exp_avg", "exp_avg_sq")]
        assert moments == pytest.approx([1, 0.1 * value, 0.01 * value**2], rel=1e-5)


def test_released_run_resumes_to_its_last_step(data, tmp_path):
    path = extract_fixture("run_checkpoint", tmp_path / "checkpoint.safetensors")
    before, short_data = read_checkpoint(path), tmp_path / "data"
    for name in ("sot/train/davis-libby", "mot/train/MOT16-05-first30"):  # training decodes a whole video
        shutil.copytree(data / name, short_data / name)
    recipe_path = FIXTURE_DIRECTORY / "run.yaml"
    assert main(["train", str(recipe_path), "--data", str(short_data), "--out", str(tmp_path)]) == 0
    after = read_checkpoint(path)
    assert (before.step, after.step) == (2, 4)
    assert {int(state["step"]) for state in before.optimizer_state.values()} == {1, 2}
    for name, state in before.optimizer_state.items():  # a head is updated only in its own task's steps
        assert after.optimizer_state[name]["step"] == 2 * state["step"], name
    assert load_model(tmp_path / "model.safetensors").config.channels == 8


def test_released_bundle_supplies_backbone_and_detector_after_a_move(tmp_path, monkeypatch):
    subprocess.run(["tar", "-xf", FIXTURE_DIRECTORY / "bundle.tar.xz", "-C", tmp_path], check=True)
    bundle_directory = shutil.move(tmp_path / "bundle", tmp_path / "robot")
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: pytest.fail(f"fetched {name}"))
    # Only the bundle's detector has the label `bundled`.
    tracker = Tracker(Options(model=str(bundle_directory), backend="torch", classes=("person", "bundled")))
    image = np.zeros((96, 128, 3), np.uint8)
    tracker.update(image, 0.0)
    track_id = tracker.follow(box=(40, 20, 30, 50))
    assert [track.id for track in tracker.update(image, 0.1)] == [track_id]


@pytest.mark.parametrize("name", RECIPES)
def test_released_recipe_keeps_every_setting(name):
    settings = json.loads(json.dumps(asdict(read_recipe(FIXTURE_DIRECTORY / "recipes" / name, []))))
    expected = dict(RECIPES[name])
    assert expected.pop("model").items() <= settings["model"].items()
    assert expected.items() <= settings.items()
