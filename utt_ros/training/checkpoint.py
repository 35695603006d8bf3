"""Saving and restoring a run's model, optimizer and step."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch.optim import Optimizer

from utt_ros.errors import UttError
from utt_ros.model.file_format import validate_names, validate_shapes
from utt_ros.model.storage import get_trainable_state_dict, load_trainable_state_dict
from utt_ros.model.unified import UnifiedTracker
from utt_ros.training.checkpoint_format import Checkpoint, read_checkpoint, write_checkpoint
from utt_ros.training.recipe import Recipe

# These may change when a run is resumed, because they do not affect the result.
_MUTABLE_SETTINGS = {"workers", "checkpoint_every", "validation", "validate_every"}


def save_checkpoint(
    path: Path, recipe: Recipe, step: int, model: UnifiedTracker, optimizer: Optimizer
) -> None:
    """Store what is needed to resume from `step`."""
    names = _list_parameter_names(model, optimizer)
    optimizer_state = {names[index]: state for index, state in optimizer.state_dict()["state"].items()}
    write_checkpoint(
        path,
        Checkpoint(
            step=step,
            recipe=asdict(recipe),
            model_state=get_trainable_state_dict(model),
            optimizer_state=optimizer_state,
        ),
    )


def load_checkpoint(path: Path, recipe: Recipe, model: UnifiedTracker, optimizer: Optimizer) -> int:
    """Restore a run, and return the step to resume from."""
    checkpoint = read_checkpoint(path)
    _validate_recipe(path, checkpoint.recipe, recipe)
    load_trainable_state_dict(model, checkpoint.model_state, path)
    indices = {name: index for index, name in enumerate(_list_parameter_names(model, optimizer))}
    shapes, expected_shapes = {}, {}
    for name, state in checkpoint.optimizer_state.items():
        for state_name, tensor in state.items():
            key = f"optimizer/{name}/{state_name}"
            shapes[key] = tuple(tensor.shape)
            if name in indices:
                expected_shapes[key] = () if state_name == "step" else tuple(model.get_parameter(name).shape)
    validate_shapes(f"{path} does not fit this model's optimizer", shapes, expected_shapes)
    indexed_state = {indices[name]: state for name, state in checkpoint.optimizer_state.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": indexed_state})
    return checkpoint.step


def _list_parameter_names(model: UnifiedTracker, optimizer: Optimizer) -> list[str]:
    """Return the parameters' names in the order of the indices in `optimizer.state_dict()`."""
    names = {parameter: name for name, parameter in model.named_parameters()}
    return [names[parameter] for group in optimizer.param_groups for parameter in group["params"]]


def _validate_recipe(path: Path, stored_recipe: dict[str, Any], recipe: Recipe) -> None:
    stored_settings, settings = _flatten_settings(stored_recipe), _flatten_settings(asdict(recipe))
    validate_names(f"{path} has an invalid recipe", "setting", stored_settings, settings)
    for name, value in stored_settings.items():
        if name not in _MUTABLE_SETTINGS and value != settings[name]:
            raise UttError(
                f"{path} was trained with {name}={value}, not {settings[name]}; "
                "restore that setting, or choose another --out"
            )


def _flatten_settings(recipe: dict[str, Any]) -> dict[str, object]:
    """Return the settings as JSON values, under the names that `--set` takes."""
    settings: dict[str, Any] = json.loads(json.dumps(recipe))
    return {f"model.{name}": value for name, value in settings.pop("model").items()} | settings
