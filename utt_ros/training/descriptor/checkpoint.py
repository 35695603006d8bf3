"""A stage's checkpoint. Tensors are `model/NAME` and `optimizer/NAME/STATE`."""

import json
from pathlib import Path

from safetensors.torch import load_file, save
from torch import nn
from torch.optim import Optimizer

from utt_ros.errors import UttError
from utt_ros.files import write_atomically
from utt_ros.model.file_format import (
    parse_field,
    read_versioned_header,
    validate_names,
    validate_shapes,
)
from utt_ros.training.checkpoint_format import OPTIMIZER_STATE_NAMES, Migration

VERSION_KEY = "utt_descriptor_checkpoint"
# To change the layout, a tensor name or the recipe's fields, append a function. The first reads format 1.
MIGRATIONS: tuple[Migration, ...] = ()


def save_stage_checkpoint(
    path: Path, settings: dict[str, object], step: int, objective: nn.Module, optimizer: Optimizer
) -> None:
    """Replace `path` atomically with the state after `step`."""
    tensors = {f"model/{name}": tensor for name, tensor in objective.state_dict().items()}
    states = {
        name: optimizer.state[parameter]
        for name, parameter in objective.named_parameters()
        if parameter in optimizer.state
    }
    for name, state in states.items():
        tensors |= {f"optimizer/{name}/{state_name}": tensor for state_name, tensor in state.items()}
    fields = {
        VERSION_KEY: len(MIGRATIONS) + 1,
        "step": step,
        "settings": settings,
        "optimized_parameters": list(states),
    }
    content = save(
        {key: tensor.cpu().contiguous() for key, tensor in tensors.items()},
        {key: json.dumps(value) for key, value in fields.items()},
    )
    with write_atomically(path) as temporary:
        temporary.write_bytes(content)


def load_stage_checkpoint(
    path: Path, settings: dict[str, object], objective: nn.Module, optimizer: Optimizer
) -> int:
    """Restore `objective` and `optimizer`, and return the number of completed steps."""
    metadata, migrations = read_versioned_header(path, VERSION_KEY, "a descriptor's checkpoint", MIGRATIONS)
    tensors = load_file(path)
    for migrate in migrations:
        metadata, tensors = migrate(path, metadata, tensors)
    _validate_settings(path, parse_field(path, metadata, "settings", dict), settings)

    optimized_names = parse_field(path, metadata, "optimized_parameters", list)
    parameters = {name: value for name, value in objective.named_parameters() if name in optimized_names}
    expected_shapes = {f"model/{name}": tuple(value.shape) for name, value in objective.state_dict().items()}
    expected_shapes |= {
        f"optimizer/{name}/{state_name}": () if state_name == "step" else tuple(parameter.shape)
        for name, parameter in parameters.items()
        for state_name in OPTIMIZER_STATE_NAMES
    }
    shapes = {key: tuple(tensor.shape) for key, tensor in tensors.items()}
    validate_shapes(f"{path} does not fit the recipe's model and data", shapes, expected_shapes)

    objective.load_state_dict({name: tensors[f"model/{name}"] for name in objective.state_dict()})
    for name, parameter in parameters.items():
        # A fused optimizer requires each moment to have its parameter's device and memory layout.
        optimizer.state[parameter] = {
            state_name: (
                parameter.new_empty(()) if state_name == "step" else parameter.detach().clone()
            ).copy_(tensors[f"optimizer/{name}/{state_name}"])
            for state_name in OPTIMIZER_STATE_NAMES
        }
    step: int = parse_field(path, metadata, "step", int)
    return step


def _validate_settings(path: Path, stored_settings: dict[str, object], settings: dict[str, object]) -> None:
    validate_names(f"{path} has an invalid recipe", "setting", stored_settings, settings)
    for name, value in settings.items():
        if json.dumps(value) != json.dumps(stored_settings[name]):
            raise UttError(
                f"{path} was trained with {name}={stored_settings[name]}, not {value}; "
                "restore that setting, or choose another --out"
            )
