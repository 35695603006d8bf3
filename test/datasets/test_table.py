"""Parsing of text tables and MOTChallenge rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis_settings import use_seeded_examples

from utt_ros.datasets.rows import Rows, format_rows, read_rows, read_tracks
from utt_ros.datasets.table import BOX_COLUMNS, MAX_TABLE_BYTES, read_flags, read_table
from utt_ros.errors import UttError


@pytest.fixture(scope="module")
def write_table(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "labels.txt"

    def write_text(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3,4\n5,6,7,8",
        "\ufeff1.5,2,3,4\r\n5,6,7,8\r\n",
        "sep=;\n1.5;2;3;4;\n;;;;\n5;6;7;8;\n",
        "1,5;2,00;3;4\r\n5;6;7;0,800E+01\r\n",
        "1.5\t2\t3\t4\n\n5  6 7 8\n",
        '"1.5", "2", "3", "4"\n# a note\n5, 6, 7, 8e0\n',
        "My labels\n\n1.5,2,3,4\n5,6,7,8\n",
        "```csv\n\uff11\uff0e\uff15,2,3,4\n5,6,7,8\n```\n",
        "My labels\nX,Y,Width,Height\n1.5,2,3,4\n5,6,7,8\n",
        "file,bb_height,bb_width,bb_top,bb_left,note\na.jpg,4,3,2,1.5,fine\nb.jpg,8,7,6,5,\n",
    ],
)
def test_table_accepts_text_variants(write_table, text):
    assert read_table(write_table(text), BOX_COLUMNS).get_boxes().tolist() == [
        [1.5, 2, 4.5, 6],
        [5, 6, 12, 14],
    ]


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("1,2,3,4\n\n1,2,x,4", "line 3: 'x' is not a number"),
        ("#REF!,2,3,4\n1,2,3,4", "line 1: '#REF!' is not a number"),
        ("1,500;2;3;4", "line 1: '1,500' is not a number in the format 1234.5"),
        ("1,5;2;3;4\n1.200;2;3;4", "line 2: '1.200' is ambiguous among decimal commas"),
        ("x,y,w,h\nn/a,n/a,n/a,n/a\n1,2,3,4", "line 2: 'n/a' is not a number"),
        ("1,2,3,4\n1,2,3", "line 2: 3 values, but line 1 has 4"),
        ("1,2,3,4,5,6,7,8", "line 1: expected x,y,w,h, but found 8"),
        ("1,2,3,4\n1,inf,3,4", "line 2: the box must be 4 numbers"),
        ("x0,y0,x1,y1\n1,2,3,4", "line 1: expected numbers, or a header that names x,y,w,h"),
        ("x,y,w,h\n1,5,2,3,4", "line 2: 5 values, but the header has 4"),
    ],
)
def test_table_error_reports_file_and_line(write_table, text, expected_error):
    with pytest.raises(UttError, match=f"labels.txt, {expected_error}"):
        read_table(write_table(text), BOX_COLUMNS).get_boxes()


@pytest.mark.parametrize(
    ("row", "expected_error"),
    [
        ("0,1,1,1,5,5", "frame must be at least 1"),
        ("1.5,1,1,1,5,5", "frame must be an integer"),
        ("4,1,1,1,5,5", "frame must be at most 3"),
        ("1,7,9,9,5,5", "id is a duplicate within this frame"),
        ("2,7,9,9,-5,5", "the box's width or height is negative"),
    ],
)
def test_invalid_track_rows_are_rejected(write_table, row, expected_error):
    with pytest.raises(UttError, match=f"line 2: {expected_error}"):
        read_tracks(write_table(f"1,7,1,1,5,5\n{row}"), 3)


def test_typographic_minus_and_thousands_space_are_read(write_table):
    assert read_table(write_table("\u22125;1\u00a0200;3;4"), BOX_COLUMNS).get_boxes().tolist() == [
        [-5, 1200, -2, 1204]
    ]


def test_header_may_omit_optional_column(write_table):
    _, table = read_rows(write_table("frame,id,x,y,w,h,visibility\n1,1,2,3,4,5,0.25"))
    assert table.get_column("visibility").tolist() == [0.25]


def test_non_utf8_or_oversized_table_is_rejected(write_table):
    with pytest.raises(UttError, match="save it as UTF-8"):
        read_table(path := write_table("1,2,3,4", "utf-16"), BOX_COLUMNS)
    with path.open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(UttError, match="limit of 256 MB"):
        read_table(path, BOX_COLUMNS)


@use_seeded_examples(150)
@given(st.lists(st.tuples(*[st.integers(1, 8000)] * 6), max_size=5), st.integers(0, 1))
def test_rows_round_trip(write_table, values, origin):
    table = np.reshape(values, (-1, 6)).astype(int)
    boxes = np.hstack([table[:, 2:4], table[:, 2:4] + table[:, 4:]]) / 4 - 50
    expected = Rows(table[:, 0], table[:, 1], boxes, np.ones(len(table)))
    actual, _ = read_rows(write_table(format_rows(expected, origin=origin)), origin=origin)
    for column in ("frames", "ids", "boxes", "scores"):
        np.testing.assert_array_equal(getattr(actual, column), getattr(expected, column))


@use_seeded_examples(150)
@given(st.lists(st.text('0123456789,,,,;\t ."-enax#\0', max_size=20), max_size=4).map("\n".join))
def test_arbitrary_text_returns_finite_boxes_or_raises(write_table, text):
    try:
        assert np.isfinite(read_table(write_table(text), BOX_COLUMNS).get_boxes()).all()
    except UttError as error:
        assert "labels.txt, line" in str(error)  # noqa: PT017


@pytest.mark.parametrize("value", ["NaN", "inf"])
def test_non_finite_flag_is_rejected(write_table, value):
    with pytest.raises(UttError, match="line 2: a value is NaN or infinite"):
        read_flags(write_table(f"8\n{value}\n0"), 3)
