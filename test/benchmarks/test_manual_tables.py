"""The replacement of cells in the manual's tables."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

tables = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/manual_tables.py")))
TEXT = (
    "Prose | with a bar\n\n| | A | B | C |\n|---|---|---|---|\n| first | 1 | | 3 |\n| second | 4 | 5 | 6 |\n"
)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "page.md").write_text(TEXT)
    return tmp_path / "page.md"


@pytest.mark.parametrize(
    ("cells", "start_index", "expected"),
    [
        (["x"], None, "| first | 1 | | x |"),
        (["x", r"\1"], None, r"| first | 1 | x | \1 |"),
        (["x"], 0, "| first | x | | 3 |"),
    ],
)
def test_only_the_given_cells_change(path, cells, start_index, expected):
    page = tables.Page(path)
    page.replace_cells("first", cells, start_index)
    assert path.read_text() == TEXT
    page.save()
    assert path.read_text() == TEXT.replace("| first | 1 | | 3 |", expected)


@pytest.mark.parametrize(
    ("label", "cell_count", "start_index", "message"),
    [
        ("third", 1, None, "0 rows labelled 'third'"),
        ("first", 4, None, "too few"),
        ("first", 2, 2, "too few"),
    ],
)
def test_cells_that_do_not_fit_are_refused(path, label, cell_count, start_index, message):
    with pytest.raises(SystemExit, match=message):
        tables.Page(path).replace_cells(label, ["x"] * cell_count, start_index)


def test_parsed_rows_exclude_headers_and_prose():
    assert tables.parse_rows(TEXT) == [["first", "1", "", "3"], ["second", "4", "5", "6"]]
