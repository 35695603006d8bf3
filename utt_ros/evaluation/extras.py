"""Optional dependencies, which only some scores and plots need."""

from importlib import import_module
from typing import Any

from utt_ros.errors import UttError


def import_extra_module(module_name: str) -> Any:
    """Import a module of the `eval` extra."""
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        raise UttError(f"{error.name} is missing: install utt_ros[eval], or use ./run") from error
