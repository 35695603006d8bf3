"""Read MOTChallenge's layout: MOT15, MOT16, MOT17, MOT20, and a user's own labelled videos."""

import configparser
import math
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from utt_ros.boxes import Array
from utt_ros.datasets.labels import Labels, LabelsByFrame, normalize_class_name
from utt_ros.datasets.rows import MOT_ORIGIN, read_tracks
from utt_ros.datasets.sequence import Sequence
from utt_ros.datasets.table import MAX_TABLE_BYTES, MISSING_VALUE, Table, read_names
from utt_ros.errors import UttError
from utt_ros.io.frame_sources import FrameSource, find_frame_source
from utt_ros.io.read_errors import read_text
from utt_ros.model.config import PERSON

LABEL_FILE, INFO_FILE = "gt/gt.txt", "seqinfo.ini"
DISTRACTOR_CLASS_IDS = {"person_on_vehicle": 2, "static_person": 7, "distractor": 8, "reflection": 12}

_CLASS_NAME_FILE = "gt/labels.txt"
_PEDESTRIAN, _NON_PERSON, _CROWD = 1, 3, 13
_UNPOWERED_VEHICLE = 6  # a distractor in MOT20 only
_CLASS_IDS_BY_NAME = {PERSON: _PEDESTRIAN, "crowd": _CROWD, **DISTRACTOR_CLASS_IDS}
_MOT15_COLUMN_COUNT = 10  # MOT15's columns end in x, y, z instead of class and visibility


def open_mot(directory: Path) -> Sequence:
    """Open one sequence directory."""
    info = _read_info(directory / INFO_FILE)
    frame_source = find_frame_source(directory, info.get("imdir", "img1"))
    fps, declared_frame_count = (
        _parse_positive_value(info, key, directory / INFO_FILE) for key in ("frameRate", "seqLength")
    )
    class_names = _read_class_names(directory / _CLASS_NAME_FILE)
    return Sequence(
        directory.name,
        frame_source,
        partial(_read_labels, directory, frame_source, declared_frame_count, class_names),
        directory,
        all_people=not class_names or PERSON in class_names,
        origin=MOT_ORIGIN,
        declared_fps=fps,
        named_classes=frozenset(name for name in class_names or () if _get_mot_class_id(name) == _NON_PERSON),
    )


def _read_info(path: Path) -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string(read_text(path, MAX_TABLE_BYTES) if path.exists() else "", source=str(path))
    except configparser.Error as error:
        raise UttError(" ".join(str(error).split())) from error
    return {key: value.strip("\"'") for section in parser.values() for key, value in section.items()}


def _parse_positive_value(info: dict[str, str], key: str, path: Path) -> float | None:
    text = info.get(key.lower())
    if text is None:
        return None
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise UttError(f"{path}: {key} must be a positive number, not {text!r}")


def _read_labels(
    directory: Path,
    frame_source: FrameSource,
    declared_frame_count: float | None,
    class_names: list[str] | None,
) -> LabelsByFrame:
    if declared_frame_count and declared_frame_count != len(frame_source):
        raise UttError(
            f"{directory / INFO_FILE} has seqLength={declared_frame_count:.0f}, "
            f"but {frame_source.path} has {len(frame_source)} frames"
        )
    if not (directory / LABEL_FILE).exists():
        return LabelsByFrame(
            0, Labels.from_columns(np.empty((0, 4), np.float32), 0, person=True), is_complete=False
        )
    rows, table = read_tracks(directory / LABEL_FILE, len(frame_source), origin=MOT_ORIGIN)
    if not len(rows):
        raise UttError(f"{table.path} contains no labels")
    row_class_ids, row_class_names, visibility = _read_classes_and_visibility(table, class_names)
    is_person = np.isin(row_class_ids, list(_CLASS_IDS_BY_NAME.values()))
    distractor_class_ids = list(DISTRACTOR_CLASS_IDS.values())
    if directory.name.startswith("MOT20"):
        distractor_class_ids.append(_UNPOWERED_VEHICLE)
    labels = Labels.from_columns(
        rows.boxes,
        rows.ids,
        person=is_person,
        visibility=visibility,
        ignored=(rows.scores == 0) | (row_class_ids != _PEDESTRIAN),
        distractor=np.isin(row_class_ids, distractor_class_ids),
        class_names=np.where(is_person, np.array(PERSON, object), row_class_names),
        is_instance=(rows.scores != 0)
        & np.where(is_person, row_class_ids == _PEDESTRIAN, row_class_names != ""),
    )
    return LabelsByFrame(rows.frames - 1, labels)


def _read_class_names(path: Path) -> list[str] | None:
    """Read CVAT's `labels.txt`, if it exists. Line N names class N."""
    return [normalize_class_name(name) for name in read_names(path)] if path.exists() else None


def _get_mot_class_id(name: str) -> int:
    return _CLASS_IDS_BY_NAME.get(name.replace(" ", "_"), _NON_PERSON)


def _read_classes_and_visibility(table: Table, class_names: list[str] | None) -> tuple[Array, Array, Array]:
    """Return each row's MOT16 class ID, class name (empty if `class_names` is None) and visibility."""
    if table.values.shape[1] == _MOT15_COLUMN_COUNT and class_names is None:
        return np.full(len(table), _PEDESTRIAN), np.full(len(table), "", object), np.ones(len(table))
    class_ids = (
        list(range(1, _CROWD + 1)) if class_names is None else list(map(_get_mot_class_id, class_names))
    )
    row_class_ids, visibility = (
        table.get_column("class", MISSING_VALUE),
        table.get_column("visibility", MISSING_VALUE),
    )
    is_known_class = np.isin(row_class_ids, [MISSING_VALUE, *range(1, len(class_ids) + 1)])
    limit_source = "MOTChallenge" if class_names is None else _CLASS_NAME_FILE
    table.reject_rows(
        ~is_known_class, f"class must be from 1 to {len(class_ids)}, the number of classes in {limit_source}"
    )
    table.reject_rows(visibility > 1, "visibility must be from 0 to 1")
    # A row with no class is a pedestrian, unless only one class is named: `utt track` writes -1 then.
    indices = row_class_ids.clip(1 if len(class_ids) == 1 else 0).astype(int)
    row_class_names = np.array(["", *(class_names or [""] * len(class_ids))], object)[indices]
    return (
        np.take([_PEDESTRIAN, *class_ids], indices),
        row_class_names,
        np.where(visibility < 0, 1, visibility),
    )
