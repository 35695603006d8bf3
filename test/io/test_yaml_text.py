"""The limits and error messages of the YAML parser."""

import pytest

from utt_ros.errors import UttError
from utt_ros.io.yaml_text import parse_yaml


def create_alias_bomb(template):
    levels = (
        f"a{level}: &a{level} {template.format(', '.join([f'*a{level - 1}'] * 9))}" for level in range(1, 12)
    )
    return "\n".join(["a0: &a0 {x: 1}", *levels])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(create_alias_bomb("[{}]"), "line 5: the YAML has more than 10000 values", id="aliases"),
        pytest.param(create_alias_bomb("{{<<: [{}]}}"), "more than 10000 values", id="merge_keys"),
        pytest.param(f"a: &a {'x' * 30_000}\nb: [{'*a,' * 200}]", "more than 10000 values", id="long_string"),
        pytest.param("a: &a [*a]", "more than 10000 values", id="cycle"),
        pytest.param("[" * 50_000 + "]" * 50_000, "nested more than 32 levels", id="flow_nesting"),
        pytest.param("- " * 50_000, "nested more than 32 levels", id="block_nesting"),
        pytest.param("a: !!float x", "not valid YAML", id="invalid_float"),
        pytest.param("a: !!int [1]", "not valid YAML", id="invalid_integer"),
        pytest.param("? [1]\n: 2", "not valid YAML", id="list_as_key"),
    ],
)
def test_excessive_or_invalid_yaml_raises(text, expected):
    with pytest.raises(UttError, match=f"^recipe.*{expected}"):
        parse_yaml(text, "recipe")


def test_ordinary_aliases_are_expanded():
    actual = parse_yaml("a: &a {x: 1}\nb: *a\nc: {<<: *a, y: 2}", "recipe")
    assert actual == {"a": {"x": 1}, "b": {"x": 1}, "c": {"x": 1, "y": 2}}
