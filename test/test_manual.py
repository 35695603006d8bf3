"""The manual's relative links, the public Python names that it lists, and the settings that it links to."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def read_prose(page):
    """Return the text of `page` without its fenced code blocks."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_link_valid(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(page))
    assert [link for link in links if not is_link_valid(page, link)] == []


@pytest.mark.parametrize("package", ["tracking", "errors", "datasets", "evaluation", "ros.images"])
def test_public_names_are_importable(package):
    if package.startswith("ros."):
        pytest.importorskip("sensor_msgs", reason="needs ROS 2: use ./run test")
    text = (ROOT / "docs/python.md").read_text()
    (sentence,) = re.findall(rf"\*\*`utt_ros\.{package}`\*\*\s+has\s([^.]+)\.", text)
    module = import_module(f"utt_ros.{package}")
    assert [name for name in re.findall(r"`(\w+)`", sentence) if not hasattr(module, name)] == []


def test_linked_settings_have_comments():
    paths = re.findall(r"\]\(\.\./(utt_ros/\S+\.py)\)", (ROOT / "docs/training.md").read_text())
    assert paths
    for path in paths:
        source = (ROOT / path).read_text()
        lines = ["", *source.splitlines()]  # indexed by line number
        uncommented = [
            node.target.id
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.AnnAssign)
            and "  # " not in lines[node.end_lineno]
            and not lines[node.lineno - 1].lstrip().startswith("#")
        ]
        assert uncommented == [], path
