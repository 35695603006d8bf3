"""Damaged weights and checkpoints, and the migrations that a later release will add."""

import json

import pytest
import torch
from compatibility.released import extract_fixture
from safetensors.torch import load_file, save_file

from utt_ros.errors import UttError
from utt_ros.model import weights_format
from utt_ros.model.file_format import read_metadata
from utt_ros.model.storage import load_model, save_model
from utt_ros.model.unified import UnifiedTracker
from utt_ros.training.checkpoint import load_checkpoint, save_checkpoint
from utt_ros.training.checkpoint_format import read_checkpoint
from utt_ros.training.recipe import Recipe

BIAS = "appearance.out.bias"
STATE_KEYS = [f"optimizer/{BIAS}/{name}" for name in ("step", "exp_avg", "exp_avg_sq")]


def rewrite_file(path, tensor_changes=(), **header_changes):
    """Replace tensors and header fields. None deletes one."""
    tensors = {key: tensor.clone() for key, tensor in load_file(path).items()} | dict(tensor_changes)
    metadata = read_metadata(path) | header_changes
    save_file(
        {key: tensor for key, tensor in tensors.items() if tensor is not None},
        path,
        {key: value for key, value in metadata.items() if value is not None},
    )


@pytest.fixture
def weights_path(tmp_path):
    return extract_fixture("centre_model", tmp_path / "weights")


@pytest.fixture
def checkpoint_arguments(tmp_path):
    """Return a checkpoint of format 1, and the recipe, model and optimizer to load it into."""
    path = extract_fixture("centre_checkpoint", tmp_path / "checkpoint")
    recipe = Recipe(**read_checkpoint(path).recipe)
    model = UnifiedTracker(recipe.model, pretrained=False)
    return path, recipe, model, torch.optim.AdamW(model.parameters())


def upgrade_checkpoint(path, recipe, model, optimizer):
    save_checkpoint(path, recipe, load_checkpoint(path, recipe, model, optimizer), model, optimizer)


@pytest.mark.parametrize(
    ("changes", "expected_error"),
    [
        ({BIAS: None}, f"missing tensor {BIAS}"),
        ({"extra": torch.zeros(1)}, "unexpected tensor extra"),
        ({BIAS: torch.zeros(3)}, rf"tensor {BIAS} has shape \(3,\), expected \(128,\)"),
    ],
)
def test_weights_with_wrong_tensor_are_rejected(changes, expected_error, weights_path):
    rewrite_file(weights_path, changes)
    with pytest.raises(UttError, match=expected_error):
        load_model(weights_path)


@pytest.mark.parametrize(
    ("changes", "expected_error"),
    [
        ({"layers": None}, "missing field layers"),
        ({"depth": 1}, "unexpected field depth"),
        ({"channels": "8"}, "channels is '8', expected int"),
        ({"stride": 4}, r"stride is 4, expected \(8, 16\)"),
    ],
)
def test_weights_with_invalid_configuration_are_rejected(changes, expected_error, weights_path):
    config = json.loads(read_metadata(weights_path)["config"]) | changes
    rewrite_file(
        weights_path, config=json.dumps({name: value for name, value in config.items() if value is not None})
    )
    with pytest.raises(UttError, match=expected_error):
        load_model(weights_path)


@pytest.mark.parametrize(
    ("changes", "expected_error"),
    [
        ({f"model/{BIAS}": None}, f"missing tensor {BIAS}"),
        ({"model/extra": torch.zeros(1)}, "unexpected tensor extra"),
        ({"extra": torch.zeros(1)}, "unexpected tensor extra"),
        ({STATE_KEYS[1]: None}, f"missing tensor {STATE_KEYS[1]}"),
        (dict.fromkeys(STATE_KEYS), f"missing tensor {STATE_KEYS[1]} and 2 more"),
        ({STATE_KEYS[1]: torch.zeros(3)}, rf"tensor {STATE_KEYS[1]} has shape \(3,\)"),
    ],
)
def test_checkpoint_with_wrong_tensor_is_rejected(changes, expected_error, checkpoint_arguments):
    upgrade_checkpoint(*checkpoint_arguments)
    rewrite_file(checkpoint_arguments[0], changes)
    with pytest.raises(UttError, match=expected_error):
        load_checkpoint(*checkpoint_arguments)


@pytest.mark.parametrize(
    ("changes", "expected_error"),
    [
        ({"model/backbone.out.2.running_var": None}, "missing tensor backbone.out.2.running_var"),
        ({"0/exp_avg": None}, "missing tensor optimizer/backbone.trunk.stages.0.0.weight/exp_avg"),
        ({"9999/step": torch.zeros(())}, "unexpected tensor 9999/step"),
        ({"model/extra.weight": torch.zeros(1)}, "not a valid checkpoint of format 1.*extra"),
    ],
)
def test_format_1_checkpoint_with_wrong_tensor_is_rejected(changes, expected_error, checkpoint_arguments):
    rewrite_file(checkpoint_arguments[0], changes)
    with pytest.raises(UttError, match=expected_error):
        load_checkpoint(*checkpoint_arguments)


@pytest.mark.parametrize(
    ("changes", "expected_error"),
    [
        ({"utt_checkpoint": "999"}, "has format 999, and this release reads formats up to"),
        ({"utt_checkpoint": None}, "is not a checkpoint"),
        ({"step": None}, "'step' is missing"),
        ({"recipe": "{"}, "'recipe' is not JSON"),
        ({"recipe": "[]"}, r"'recipe' is \[\], not dict"),
    ],
)
def test_checkpoint_with_invalid_header_is_rejected(changes, expected_error, checkpoint_arguments):
    rewrite_file(checkpoint_arguments[0], **changes)
    with pytest.raises(UttError, match=expected_error):
        load_checkpoint(*checkpoint_arguments)


def test_checkpoint_without_teacher_fields_loads(checkpoint_arguments):
    recipe = json.loads(read_metadata(checkpoint_arguments[0])["recipe"])
    del recipe["teacher"], recipe["bfloat16_on_cpu"]
    rewrite_file(checkpoint_arguments[0], recipe=json.dumps(recipe))
    assert load_checkpoint(*checkpoint_arguments) == 1


def test_weights_migration_applies_to_old_weights_and_checkpoints_once(
    weights_path, checkpoint_arguments, monkeypatch
):
    model = load_model(weights_path)
    before = read_checkpoint(checkpoint_arguments[0])
    migration = weights_format.WeightsMigration(
        migrate_config=lambda config: config | {"crop_size": 2 * config["crop_size"]},
        rename_tensor=lambda name: name.replace("appearance.out.", "appearance.projection."),
    )
    monkeypatch.setattr(weights_format, "MIGRATIONS", (*weights_format.MIGRATIONS, migration))
    after, renamed = read_checkpoint(checkpoint_arguments[0]), "appearance.projection.bias"
    assert after.recipe["model"]["crop_size"] == 192
    assert after.model_state[renamed].equal(before.model_state[BIAS])
    assert after.optimizer_state[renamed]["exp_avg"].equal(before.optimizer_state[BIAS]["exp_avg"])
    assert weights_format.read_weights_header(weights_path).config.crop_size == 192
    with pytest.raises(UttError, match=f"missing tensor {BIAS}"):  # the model itself was not renamed
        load_model(weights_path)
    save_model(model, weights_path)
    assert load_model(weights_path).config.crop_size == 96
