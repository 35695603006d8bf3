"""Parsing shared by the JSON annotation formats of still images."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from utt_ros.datasets.labels import Labels, LabelsByFrame
from utt_ros.datasets.sequence import Sequence
from utt_ros.errors import UttError
from utt_ros.io.frame_sources import ImageFileSource
from utt_ros.model.config import PERSON

MAX_JSON_BYTES = 1 << 30  # twice COCO's largest file


def create_image_sequence(image_path: Path, labels: Labels, class_names: frozenset[str]) -> Sequence:
    """Create a sequence of one frame, in which every object of `class_names` is labelled."""
    frame_source = ImageFileSource(image_path.parent, [image_path.name])
    return Sequence(
        image_path.stem,
        frame_source,
        lambda: LabelsByFrame(0, labels),
        image_path.parent,
        all_people=PERSON in class_names,
        named_classes=class_names,
    )


def parse_json_box(values: Any) -> tuple[float, ...]:
    """Parse a JSON `[x, y, w, h]`. Raises `ValueError`."""
    with suppress(TypeError, ValueError):
        box = tuple(map(float, values))
        if isinstance(values, list) and len(box) == 4 and math.isfinite(sum(box)):
            return box
    raise ValueError(f"{values!r:.60} is not a box [x, y, width, height]")


def parse_json_flag(entry: dict[str, Any], key: str) -> bool:
    """Parse `entry[key]` as 0 or 1, with a default of 0. Raises `ValueError`."""
    value = entry.get(key) or 0
    if value not in (0, 1, "0", "1"):
        raise ValueError(f"{key} must be 0 or 1, not {value!r:.60}")
    return bool(int(value))


@contextmanager
def translate_parse_errors(location: str) -> Iterator[None]:
    """Raise `UttError`, prefixed with `location`, if the JSON used in the block is malformed."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise UttError(f"{location}: not valid JSON: {error}") from error
    except KeyError as error:
        raise UttError(f"{location}: {error} is missing") from error
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise UttError(f"{location}: {error}") from error
