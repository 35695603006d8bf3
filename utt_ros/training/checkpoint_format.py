"""The checkpoint file: its layout, its reader and writer, and its migrations.

Tensors are `model/NAME` and `optimizer/NAME/STATE`. `NAME` and the recipe's `model` follow the weights
format, whose version is also in the header. To change the layout, or to add, rename or remove a field of
`Recipe`, append a function to `MIGRATIONS`. That raises the version.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import Tensor

from utt_ros.errors import UttError
from utt_ros.files import write_atomically
from utt_ros.model.file_format import parse_field, read_versioned_header, validate_names
from utt_ros.model.weights_format import get_weights_version, migrate_weights_header
from utt_ros.training.checkpoint_v1 import migrate_checkpoint_v1

VERSION_KEY = "utt_checkpoint"
OPTIMIZER_STATE_NAMES = ("step", "exp_avg", "exp_avg_sq")  # AdamW's, for each parameter

Migration = Callable[[Path, dict[str, str], dict[str, Tensor]], tuple[dict[str, str], dict[str, Tensor]]]
MIGRATIONS: tuple[Migration, ...] = (migrate_checkpoint_v1,)  # the first reads format 1


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A run's state, with tensors under their current names."""

    step: int
    recipe: dict[str, Any]
    model_state: dict[str, Tensor]
    optimizer_state: dict[str, dict[str, Tensor]]  # omits a parameter that has had no gradient


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Replace `path` atomically with `checkpoint` in the current format."""
    tensors = {f"model/{name}": tensor for name, tensor in checkpoint.model_state.items()}
    for name, state in checkpoint.optimizer_state.items():
        tensors |= {f"optimizer/{name}/{state_name}": tensor for state_name, tensor in state.items()}
    fields = {
        VERSION_KEY: len(MIGRATIONS) + 1,
        "weights_format": get_weights_version(),
        "step": checkpoint.step,
        "recipe": checkpoint.recipe,
        "optimized_parameters": sorted(checkpoint.optimizer_state),
    }
    # The library's `save_file` would make a temporary file of its own, which only its owner can read.
    content = save(
        {key: tensor.cpu().contiguous() for key, tensor in tensors.items()},
        {key: json.dumps(value) for key, value in fields.items()},
    )
    with write_atomically(path) as temporary:
        temporary.write_bytes(content)


def read_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint of any released version."""
    metadata, migrations = read_versioned_header(path, VERSION_KEY, "a checkpoint", MIGRATIONS)
    tensors = load_file(path)
    for migrate in migrations:
        metadata, tensors = migrate(path, metadata, tensors)

    recipe = parse_field(path, metadata, "recipe", dict)
    if not isinstance(recipe.get("model"), dict):
        raise UttError(f"{path} is damaged: its recipe has no model configuration")
    header = migrate_weights_header(path, parse_field(path, metadata, "weights_format", int), recipe["model"])
    model_keys = {key.removeprefix("model/"): key for key in tensors if key.startswith("model/")}
    optimizer_keys = {
        name: {state_name: f"optimizer/{name}/{state_name}" for state_name in OPTIMIZER_STATE_NAMES}
        for name in map(str, parse_field(path, metadata, "optimized_parameters", list))
    }
    expected_keys = [key for keys in (model_keys, *optimizer_keys.values()) for key in keys.values()]
    validate_names(f"{path} is damaged", "tensor", tensors, expected_keys)
    return Checkpoint(
        step=parse_field(path, metadata, "step", int),
        recipe=recipe | {"model": asdict(header.config)},
        model_state={header.migrate_tensor_name(name): tensors[key] for name, key in model_keys.items()},
        optimizer_state={
            header.migrate_tensor_name(name): {state_name: tensors[key] for state_name, key in keys.items()}
            for name, keys in optimizer_keys.items()
        },
    )
