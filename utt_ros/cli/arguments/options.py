"""A command-line flag for each field of `Options`."""

import argparse
from dataclasses import Field, fields
from typing import Any

from utt_ros.tracking import Options


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the tracker's options to a subcommand."""
    group = parser.add_argument_group("tracker options")
    for option in fields(Options):
        default = " ".join(option.default) if isinstance(option.default, tuple) else option.default
        help_text = f"{option.metadata['help']} Default: {default}.".replace("%", "%%")
        flag = "--" + option.name.replace("_", "-")
        group.add_argument(flag, default=argparse.SUPPRESS, help=help_text, **_get_argument_syntax(option))


def parse_options(args: argparse.Namespace) -> Options:
    """Return the `Options` that the flags from `add_options` specify."""
    types: dict[str, Any] = {option.name: type(option.default) for option in fields(Options)}
    return Options(**{name: types[name](value) for name, value in vars(args).items() if name in types})


def _get_argument_syntax(option: Field[Any]) -> dict[str, Any]:
    """Return the keyword arguments of `add_argument` that depend on the option's type."""
    if isinstance(option.default, bool):
        return {"action": argparse.BooleanOptionalAction}
    if isinstance(option.default, tuple):
        return {"nargs": "+", "metavar": "NAME"}
    if isinstance(option.default, str):
        choices = option.metadata.get("choices")
        return {"choices": choices} if choices else {"metavar": "NAME"}
    return {"type": type(option.default), "metavar": "N"}
