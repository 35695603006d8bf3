"""Parse text tables of numbers, as data sets, scripts and spreadsheets write them.

Values are separated by commas, semicolons, tabs or spaces. A decimal comma is accepted between semicolons,
and an ambiguous number such as `1,200` is rejected. Empty rows, titles and `#` comments are skipped. With a
header, columns may come in any order, and unknown ones are ignored.
"""

import csv
import re
import unicodedata
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from utt_ros.boxes import Array, from_xywh
from utt_ros.errors import UttError
from utt_ros.io.read_errors import read_text

BOX_COLUMNS = ("x", "y", "w", "h")
MISSING_VALUE = -1  # MOTChallenge's placeholder for an unused column
MAX_TABLE_BYTES = 256 << 20  # several times MOT20's largest label file
_MAX_VALUE = 2**31  # so that a frame and an ID fit in one 64-bit key
_COLUMN_ALIASES = {
    "left": "x", "top": "y", "width": "w", "height": "h", "xmin": "x", "ymin": "y",
    "conf": "score", "confidence": "score", "counts": "score", "trackid": "id",
    "frameid": "frame", "notignored": "score", "classid": "class",
}  # fmt: skip
_STARTS_AS_NUMBER = re.compile(r"[^a-z]?\d|[-+.]+\d|nan$", re.IGNORECASE)
_COMMENT = re.compile(r"sep=|```|#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's error, such as #REF!
# Used with semicolon delimiters. 1,200 is ambiguous with a thousands separator, so it does not match.
_DECIMAL_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_SEMICOLON_DECIMAL_COMMA = re.compile(r"(^|;)[-+]?\d+,\d+\s*;|;[-+]?\d+,\d+\s*$", re.MULTILINE)
_THOUSANDS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\u00a0\u202f](?=\d{3}\b)")  # no-break, as spreadsheets write it

_Row = tuple[int, list[str]]  # a line's number and its cells


@dataclass(frozen=True)
class Table:
    """Rows of numbers, with their line numbers for error messages."""

    path: Path
    column_names: tuple[str, ...]
    values: Array  # (N, columns)
    line_numbers: Array  # (N,)

    def __len__(self) -> int:
        return len(self.values)

    def reject_rows(self, is_invalid: ArrayLike, reason: str) -> None:
        """Raise `UttError` with `reason` for the first row in which the mask `is_invalid` is true."""
        if np.any(is_invalid):
            raise UttError(f"{self.path}, line {self.line_numbers[np.argmax(is_invalid)]}: {reason}")

    def get_column(self, name: str, default: float = np.nan) -> Array:
        """Return the column `name`, or `default` in every row if the file has no such column."""
        index = self.column_names.index(name)
        values = self.values[:, index] if index < self.values.shape[1] else np.full(len(self), default)
        self.reject_rows(~(np.abs(values) < _MAX_VALUE), f"{name} must be a number of magnitude below 2^31")
        return values

    def get_integers(self, name: str, minimum: int = -_MAX_VALUE) -> Array:
        """Return the column `name`, which must contain integers of at least `minimum`."""
        values = self.get_column(name)
        self.reject_rows(values % 1 != 0, f"{name} must be an integer")
        self.reject_rows(values < minimum, f"{name} must be at least {minimum}")
        return values.astype(np.int64)

    def get_boxes(self, origin: int = 0) -> Array:
        """Convert `x, y, w, h` counted from `origin` to corners from 0. Four NaNs give an empty box."""
        first_index = self.column_names.index("x")
        values = self.values[:, first_index : first_index + len(BOX_COLUMNS)]
        values = np.where(np.isnan(values).all(axis=1, keepdims=True), 0, values)
        self.reject_rows(
            ~(np.abs(values) < _MAX_VALUE).all(axis=1), "the box must be 4 numbers of magnitude below 2^31"
        )
        return from_xywh(values - (origin, origin, 0, 0))


def read_table(path: Path, names: tuple[str, ...], optional_names: tuple[str, ...] = ()) -> Table:
    """Read the required columns `names`, then `optional_names`, in that order unless the file has a header.

    Commas, semicolons, tabs or spaces separate cells. Empty rows, `#` comments and titles are skipped.
    """
    column_names = names + optional_names
    header, rows = _split_header(_read_rows(path), names)
    if header:
        rows = _reorder_by_header(path, header, rows, names, optional_names)
    values, line_numbers = _parse_numbers(path, rows)
    column_count = values.shape[1] or len(names)
    table = Table(path, column_names, values.reshape(-1, column_count), line_numbers)
    expected_columns = ",".join(names) + (f" and up to {len(optional_names)} more" if optional_names else "")
    table.reject_rows(
        not len(names) <= column_count <= len(column_names),
        f"expected {expected_columns}, but found {column_count} values",
    )
    return table


def read_flags(path: Path, frame_count: int) -> Array:
    """Read one finite number per frame, from a row or a column."""
    table = Table(path, (), *_parse_numbers(path, _read_rows(path)))
    table.reject_rows(~np.isfinite(table.values).all(axis=1), "a value is NaN or infinite")
    values = table.values.ravel()
    if len(values) != frame_count:
        raise UttError(f"{path} has {len(values)} values for {frame_count} frames")
    return values


def read_names(path: Path) -> list[str]:
    """Read one name per line."""
    return [line.strip() for line in read_text(path, MAX_TABLE_BYTES).splitlines() if line.strip()]


def _read_rows(path: Path) -> Iterator[_Row]:
    text = read_text(path, MAX_TABLE_BYTES)
    has_decimal_commas = ";" in text and _SEMICOLON_DECIMAL_COMMA.search(text)
    for line_number, line in enumerate(text.split("\n"), 1):
        for cell in line.split(";") if has_decimal_commas else ():
            if _THOUSANDS_POINT.fullmatch(cell.strip()):
                reason = f"{cell!r} is ambiguous among decimal commas; write it without a thousands separator"
                raise UttError(f"{path}, line {line_number}: {reason}")
        cells = _split_cells((line if line.isascii() else _normalize_characters(line)).strip())
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _COMMENT.match(cells[0]):
            yield line_number, cells


def _normalize_characters(line: str) -> str:
    """Convert full-width characters and the typographic minus sign, and remove no-break thousands spaces."""
    if re.search("[,;\t]", line):  # otherwise spaces separate the cells
        line = _THOUSANDS_SPACE.sub("", line)
    return unicodedata.normalize("NFKC", line).replace("\N{MINUS SIGN}", "-")


def _split_cells(line: str) -> list[str]:
    separator = ";" if ";" in line else "\t" if "\t" in line else "," if "," in line else None
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line.replace("\0", "")], delimiter=separator or " ", skipinitialspace=True))
    else:
        cells = line.split(separator)
    if separator != ";":
        return cells
    return [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell.strip()) else cell for cell in cells]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _parse_numbers(path: Path, rows: Iterator[_Row]) -> tuple[Array, Array]:
    values, line_numbers, column_count = array("d"), array("q"), 0
    for line_number, cells in rows:
        column_count = column_count or len(cells)
        try:
            values.extend(map(float, cells))
        except ValueError:
            cell = next(cell for cell in cells if not _is_number(cell))
            raise UttError(
                f"{path}, line {line_number}: {cell[:40]!r} is not a number in the format 1234.5"
            ) from None
        if len(cells) != column_count:
            raise UttError(
                f"{path}, line {line_number}: {len(cells)} values, "
                f"but line {line_numbers[0]} has {column_count}"
            )
        line_numbers.append(line_number)
    return np.array(values).reshape(len(line_numbers), column_count), np.array(line_numbers)


def _split_header(rows: Iterator[_Row], names: tuple[str, ...]) -> tuple[_Row | None, Iterator[_Row]]:
    """Return the header, if any, and the rows after it. A row of numbers with one invalid cell is data.

    Text with fewer cells than the data is a title. With as many, it is a header of unknown columns.
    """
    text_row = None
    for row in rows:
        if _STARTS_AS_NUMBER.match(row[1][0]) or sum(map(_is_number, row[1])) >= len(names) - 1:
            return text_row if text_row and len(text_row[1]) >= len(row[1]) else None, chain([row], rows)
        if set(names) <= set(_parse_column_names(row)):
            return row, rows
        text_row = row
    return text_row, rows


def _parse_column_names(header: _Row) -> list[str]:
    names = [re.sub(r"^bb(ox)?|[^a-z0-9]", "", cell.strip(" <").lower()) for cell in header[1]]
    return [_COLUMN_ALIASES.get(name, name) for name in names]


def _reorder_by_header(
    path: Path, header: _Row, rows: Iterator[_Row], names: tuple[str, ...], optional_names: tuple[str, ...]
) -> Iterator[_Row]:
    """Yield only the known columns, in the order of `names + optional`."""
    header_names = _parse_column_names(header)
    if not set(names) <= set(header_names):
        raise UttError(
            f"{path}, line {header[0]}: expected numbers, or a header that names {','.join(names)}"
        )
    indices = [header_names.index(name) if name in header_names else None for name in names + optional_names]
    while indices[-1] is None:
        indices.pop()
    for line_number, cells in rows:
        if not max(filter(None, indices)) < len(cells) <= len(header_names):
            raise UttError(
                f"{path}, line {line_number}: {len(cells)} values, but the header has {len(header_names)}"
            )
        yield line_number, [str(MISSING_VALUE) if index is None else cells[index] for index in indices]
