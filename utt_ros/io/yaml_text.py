"""Parse YAML with limits on its size, its nesting depth and its alias expansion.

PyYAML follows YAML 1.1, in which `010` is octal and `2026-05-04` is a date. Here both stay strings.
"""

import math
import re
from pathlib import Path
from typing import Any

import yaml

from utt_ros.errors import UttError
from utt_ros.io.read_errors import read_text

_TAG_PREFIX = "tag:yaml.org,2002:"
_MAX_FILE_BYTES = 1 << 20
_MAX_NESTING_DEPTH = 32  # far below the recursion limit
_MAX_VALUE_COUNT = 10_000  # with aliases expanded; PyYAML scans that many in a fraction of a second
_CHARACTERS_PER_VALUE = 256  # a longer string counts as several values, which bounds the expanded text too


def read_yaml(path: Path) -> Any:
    """Read a YAML file of at most 1 MB. Raises `UttError`."""
    return parse_yaml(read_text(path, _MAX_FILE_BYTES), str(path))


def parse_yaml(text: str, source_name: str) -> Any:
    """Parse `text`. Raises `UttError`, naming `source_name` and the line."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as copied from a web page
    try:
        _validate_size(text, source_name)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, LookupError, RecursionError) as error:  # `!!float x` is a ValueError
        reason = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UttError(f"{source_name} is not valid YAML: {reason}") from error


def _validate_size(text: str, source_name: str) -> None:
    """Raise `UttError` at the first parser event that exceeds a limit, before any alias is expanded."""
    value_count = 0.0
    anchor_sizes: dict[str | None, float] = {}
    open_collections: list[tuple[str | None, float]] = []  # the anchor, and `value_count` at the start
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            value_count += anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            value_count += anchor_sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
            anchor_sizes[event.anchor] = math.inf  # an alias to an open collection is a cycle
            value_count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            anchor_sizes[anchor] = value_count - start_count
        location = f"{source_name}, line {event.start_mark.line + 1}"
        if len(open_collections) > _MAX_NESTING_DEPTH:
            raise UttError(f"{location}: the YAML is nested more than {_MAX_NESTING_DEPTH} levels deep")
        if value_count > _MAX_VALUE_COUNT:
            raise UttError(
                f"{location}: the YAML has more than {_MAX_VALUE_COUNT} values, with aliases expanded"
            )


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """Read every key as a string, and reject a duplicate key, of which PyYAML would keep the last."""
        key_names = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in key_names:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} sets {key.value} a second time")
            key_names.add(str(key.value))
            if key.tag != f"{_TAG_PREFIX}merge":
                key.tag = f"{_TAG_PREFIX}str"
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: Any) -> Any:
        """Convert a plain decimal integer. Other forms stay strings, for the setting's type to validate."""
        text = self.construct_scalar(node)
        return int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else text


_Loader.add_constructor(f"{_TAG_PREFIX}int", _Loader.construct_decimal)
_Loader.add_constructor(f"{_TAG_PREFIX}timestamp", _Loader.construct_scalar)
