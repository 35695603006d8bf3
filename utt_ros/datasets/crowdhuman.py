"""Read CrowdHuman's layout: `Images/`, and one line of JSON per image in an `.odgt` file.

The box is `fbox`, and its visibility is the fraction that `vbox` covers. The tag `mask` and `extra.ignore`
mark ignored boxes.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from utt_ros.boxes import compute_area, from_xywh
from utt_ros.datasets.dataset import Dataset
from utt_ros.datasets.image_annotations import (
    create_image_sequence,
    parse_json_box,
    parse_json_flag,
    translate_parse_errors,
)
from utt_ros.datasets.labels import Labels
from utt_ros.datasets.sequence import Sequence
from utt_ros.io.read_errors import translate_read_errors
from utt_ros.model.config import PERSON


def open_crowdhuman(path: Path) -> Dataset:
    """Open one `.odgt` file. Only each line's number, offset and length stay in memory."""
    line_spans, offset = [], 0
    with translate_read_errors(path), path.open(encoding="utf-8", newline="") as file:
        for line_number, line in enumerate(file, 1):
            length = len(line.encode())
            if line.strip():
                line_spans.append((line_number, offset, length))
            offset += length
    return Dataset(line_spans, partial(_open_line, path))


def _open_line(path: Path, line_span: tuple[int, int, int]) -> Sequence:
    line_number, offset, length = line_span
    with (
        translate_read_errors(path),
        path.open("rb") as file,
        translate_parse_errors(f"{path}, line {line_number}"),
    ):
        file.seek(offset)
        try:
            record = json.loads(file.read(length))
        except json.JSONDecodeError as error:
            reason = f"{error.msg} at column {error.pos + 1}"
            raise ValueError(f"each line must be one image's JSON object: {reason}") from error
        image_path = path.parent / "Images" / f"{record['ID']}.jpg"
        return create_image_sequence(image_path, _parse_labels(record["gtboxes"]), frozenset([PERSON]))


def _parse_labels(entries: list[Any]) -> Labels:
    """Return the full-body boxes, which match MOTChallenge's convention."""
    full_boxes = from_xywh(np.reshape([parse_json_box(entry["fbox"]) for entry in entries], (-1, 4)))
    visible_boxes = from_xywh(
        np.reshape([parse_json_box(entry.get("vbox", entry["fbox"])) for entry in entries], (-1, 4))
    )
    ignored = [_is_ignored(entry) for entry in entries]
    visibility = np.minimum(compute_area(visible_boxes) / np.maximum(compute_area(full_boxes), 1), 1)
    ids = np.arange(1, len(entries) + 1)
    labels = Labels.from_columns(
        full_boxes, ids, person=True, visibility=visibility, ignored=ignored, distractor=ignored
    )
    return labels[compute_area(full_boxes) > 0]


def _is_ignored(entry: dict[str, Any]) -> bool:
    """Return whether `entry` is flagged, or is a `mask`: a crowd, a reflection or a depiction of a person."""
    tag = str(entry["tag"]).strip().lower()
    if tag not in ("person", "mask"):
        raise ValueError(f"tag must be person or mask, not {entry['tag']!r:.60}")
    return tag == "mask" or parse_json_flag(entry.get("extra") or {}, "ignore")
