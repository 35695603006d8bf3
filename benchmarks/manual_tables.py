"""Replacement of cells in the manual's Markdown tables. A row is identified by its first cell."""

import re
from collections.abc import Sequence
from pathlib import Path

from utt_ros.files import write_atomically

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"


def split_row(line: str) -> list[str]:
    """Return the cells of a table row, or none if `line` is not one."""
    return [cell.strip() for cell in line.split("|")[1:-1]] if line.startswith("|") else []


def format_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |".replace("|  ", "| ")


def parse_rows(text: str) -> list[list[str]]:
    """Return the cells of each table row in `text`, without the headers."""
    body = re.sub(r"^.*\n\|---.*$", "", text, flags=re.MULTILINE)
    return [cells for line in body.splitlines() if (cells := split_row(line))]


class Page:
    """A page of the manual. Its file changes only in `save`."""

    def __init__(self, path: Path) -> None:
        self._path, self._lines = path, path.read_text().splitlines()

    def replace_cells(self, label: str, cells: Sequence[str], start_index: int | None = None) -> None:
        """Replace the last cells in the row of `label`, or those from `start_index` after the label."""
        indices = [index for index, line in enumerate(self._lines) if split_row(line)[:1] == [label]]
        if len(indices) != 1:
            raise SystemExit(f"{self._path} has {len(indices)} rows labelled {label!r}; expected 1")
        _, *values = split_row(self._lines[indices[0]])
        start_index = len(values) - len(cells) if start_index is None else start_index
        if not 0 <= start_index <= len(values) - len(cells):
            raise SystemExit(f"{self._path} has too few cells in the row {label!r} for {list(cells)}")
        values[start_index : start_index + len(cells)] = cells
        self._lines[indices[0]] = format_row([label, *values])

    def save(self) -> None:
        with write_atomically(self._path) as temporary:
            temporary.write_text("\n".join(self._lines) + "\n")
