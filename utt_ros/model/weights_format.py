"""The header of a weights file, and the migrations of its configuration and tensor names.

To rename an `nn.Module` attribute, or to add, rename or remove a field of `ModelConfig`, append a
`WeightsMigration` to `MIGRATIONS`. That raises the version, and also applies to training checkpoints.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from utt_ros.errors import UttError
from utt_ros.model.config import PERSON, ModelConfig
from utt_ros.model.file_format import parse_field, read_metadata, select_migrations, validate_names

VERSION_KEY = "utt_format"
# The earliest files of format 1 lack these fields.
_FORMAT_1_DEFAULTS = {"deformable_channels": 256, "deformable_layers": 6, "deformable_queries": 300}


@dataclass(frozen=True, kw_only=True)
class WeightsMigration:
    """The changes from one format version to the next."""

    migrate_config: Callable[[dict[str, Any]], dict[str, Any]] = dict
    rename_tensor: Callable[[str], str] = str


MIGRATIONS: tuple[WeightsMigration, ...] = (  # the first reads format 1
    WeightsMigration(migrate_config=lambda settings: settings | {"classes": [PERSON]}),
)


@dataclass(frozen=True)
class WeightsHeader:
    """A stored model's configuration, migrated to the current version."""

    config: ModelConfig
    migrations: tuple[WeightsMigration, ...]

    def migrate_tensor_name(self, name: str) -> str:
        """Return the current name of the tensor that is stored as `name`."""
        for migration in self.migrations:
            name = migration.rename_tensor(name)
        return name


def get_weights_version() -> int:
    """Return the format version that this release writes."""
    return len(MIGRATIONS) + 1


def create_weights_metadata(config: ModelConfig) -> dict[str, str]:
    """Return the safetensors header for a model with `config`."""
    return {VERSION_KEY: str(get_weights_version()), "config": json.dumps(asdict(config))}


def read_weights_header(path: Path) -> WeightsHeader:
    """Read the header of a weights file of any released version."""
    metadata = read_metadata(path)
    if VERSION_KEY not in metadata:
        raise UttError(f"{path} was not made by `utt train`: its header has no {VERSION_KEY!r}")
    version = parse_field(path, metadata, VERSION_KEY, int)
    select_migrations(path, version, MIGRATIONS)  # a later version may have no `config`
    return migrate_weights_header(path, version, parse_field(path, metadata, "config", dict))


def migrate_weights_header(path: Path, version: int, settings: dict[str, Any]) -> WeightsHeader:
    """Migrate and validate the model configuration that `path` stores in weights format `version`."""
    migrations = select_migrations(path, version, MIGRATIONS)
    if version == 1:
        settings = _FORMAT_1_DEFAULTS | settings
    for migration in migrations:
        settings = migration.migrate_config(settings)
    context, field_types = f"{path} has an invalid model configuration", get_type_hints(ModelConfig)
    validate_names(context, "field", settings, field_types)
    classes = settings["classes"]
    if not _is_class_list(classes):
        raise UttError(
            f"{context}: classes is {classes!r}, expected distinct lower-case names, with any {PERSON} first"
        )
    del field_types["classes"]
    for name, field_type in field_types.items():
        if not _has_type(settings[name], field_type):
            expected = get_args(field_type) or field_type.__name__
            raise UttError(f"{context}: {name} is {settings[name]!r}, expected {expected}")
    settings = settings | {"classes": tuple(classes)}
    return WeightsHeader(ModelConfig(**settings), migrations)


def _is_class_list(value: object) -> bool:
    return (
        isinstance(value, list)
        and all(isinstance(name, str) and name and name == name.strip().lower() for name in value)
        and 0 < len(set(value)) == len(value)
        and PERSON not in value[1:]
    )


def _has_type(value: object, field_type: Any) -> bool:
    if get_origin(field_type) is Literal:
        return value in get_args(field_type)
    return type(value) in ((int, float) if field_type is float else (field_type,))
