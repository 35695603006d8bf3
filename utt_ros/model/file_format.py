"""Versioned safetensors formats: the header, its version and its migrations. This imports no PyTorch."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open

from utt_ros.errors import UttError

MigrationT = TypeVar("MigrationT")
Shapes = Mapping[str, tuple[int, ...]]  # tensor name -> shape


def read_metadata(path: Path) -> dict[str, str]:
    """Return the header of a safetensors file."""
    try:
        with safe_open(path, "np") as file:
            return dict(file.metadata() or {})
    except SafetensorError as error:
        raise UttError(f"{path} is damaged, or is not a safetensors file: {error}") from error


def parse_field(path: Path, metadata: Mapping[str, str], key: str, expected_type: type) -> Any:
    """Return the JSON value of the header field `key`, which must be of `expected_type`."""
    if key not in metadata:
        raise UttError(f"{path} is damaged: header field {key!r} is missing")
    try:
        value = json.loads(metadata[key])
    except ValueError as error:
        raise UttError(f"{path} is damaged: header field {key!r} is not JSON: {error}") from error
    if type(value) is not expected_type:
        raise UttError(f"{path} is damaged: header field {key!r} is {value!r}, not {expected_type.__name__}")
    return value


def select_migrations(path: Path, version: int, migrations: tuple[MigrationT, ...]) -> tuple[MigrationT, ...]:
    """Return the migrations from `version` to the current one. `migrations[i]` reads version `i + 1`."""
    current_version = len(migrations) + 1
    if not 1 <= version <= current_version:
        raise UttError(
            f"{path} has format {version}, and this release reads formats up to {current_version}; "
            "upgrade utt_ros"
        )
    return migrations[version - 1 :]


def read_versioned_header(
    path: Path, version_key: str, description: str, migrations: tuple[MigrationT, ...]
) -> tuple[dict[str, str], tuple[MigrationT, ...]]:
    """Return the header of `path` and the migrations that it needs. `description` names the file type."""
    metadata = read_metadata(path)
    if version_key not in metadata:
        raise UttError(f"{path} is not {description}: its header has no {version_key!r}")
    return metadata, select_migrations(path, parse_field(path, metadata, version_key, int), migrations)


def validate_names(context: str, noun: str, names: Collection[str], expected_names: Collection[str]) -> None:
    """Raise unless both collections hold the same names. The message starts with `context`."""
    for problem, difference in (
        ("missing", set(expected_names) - set(names)),
        ("unexpected", set(names) - set(expected_names)),
    ):
        if difference:
            remainder = f" and {len(difference) - 1} more" if len(difference) > 1 else ""
            raise UttError(f"{context}: {problem} {noun} {min(difference)}{remainder}")


def validate_shapes(context: str, shapes: Shapes, expected_shapes: Shapes) -> None:
    """Raise if a tensor is missing, is unexpected or has another shape."""
    validate_names(context, "tensor", shapes, expected_shapes)
    for name, shape in shapes.items():
        if shape != expected_shapes[name]:
            raise UttError(f"{context}: tensor {name} has shape {shape}, expected {expected_shapes[name]}")
