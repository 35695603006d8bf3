"""Read the YAML recipe of any component, and validate it against that component's dataclass."""

from dataclasses import is_dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from utt_ros.errors import UttError
from utt_ros.io.yaml_text import parse_yaml, read_yaml

RecipeT = TypeVar("RecipeT")


def read_settings(path: Path, overrides: list[str]) -> dict[str, Any]:
    """Return the file's settings, changed by each `name=value` or `model.name=value` of `overrides`."""
    settings = _validate_mapping(read_yaml(path), str(path))
    for override in overrides:
        name, equals, value = override.partition("=")
        section, _, key = name.rpartition(".")
        if not equals or section not in ("", "model"):
            raise UttError(f"--set takes name=value or model.name=value, not {override!r}")
        change = _validate_mapping(parse_yaml(f"{key}: {value}", f"--set {name}"), f"--set {name}")
        settings |= {"model": {**settings.get("model", {}), **change}} if section else change
    return settings


def validate_settings(path: Path, settings: dict[str, Any], recipe_type: type[RecipeT]) -> RecipeT:
    """Convert the `settings` read from `path` to `recipe_type`, a pydantic dataclass."""
    try:
        return TypeAdapter(recipe_type).validate_python(settings)
    except ValidationError as error:
        # Report a misspelt name first, because it also causes the correct name to be missing.
        problem = min(error.errors(), key=lambda problem: problem["type"] == "missing")
        raise UttError(f"{path}: {_format_problem(problem, recipe_type)}") from error


def _validate_mapping(settings: Any, source: str) -> dict[str, Any]:
    if not isinstance(settings, dict) or not isinstance(settings.get("model", {}), dict):
        raise UttError(f"{source} must hold `name: value` lines, with the model's indented under `model:`")
    return settings


def _format_problem(problem: Any, recipe_type: type) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] != "unexpected_keyword_argument":
        actual = "" if problem["type"] == "missing" else f", not {problem['input']!r:.200}"
        return f"{name}: {problem['msg']}{actual}"
    field_types = get_type_hints(recipe_type)
    full_names = {
        field_name: f"{section}.{field_name}"
        for section, field_type in field_types.items()
        if is_dataclass(field_type)
        for field_name in get_type_hints(field_type)
    } | {field_name: field_name for field_name in field_types}
    matches = get_close_matches(str(problem["loc"][-1]).lower(), full_names, 1)
    return f"there is no setting {name}" + (f"; did you mean {full_names[matches[0]]}?" if matches else "")
