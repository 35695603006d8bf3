"""The labelled objects of a frame, and of a whole sequence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from utt_ros.boxes import Array
from utt_ros.model.config import PERSON

TARGET_ID = 1  # the ID of a single-object sequence's target
_PERSON_NAMES = np.array(["", PERSON], object)  # by the `person` flag; rows share these strings


def normalize_class_name(name: str) -> str:
    """Return `name` as a model stores it: in lower case, with `pedestrian` as `person`."""
    name = name.strip().lower()
    return PERSON if name == "pedestrian" else name


@dataclass(frozen=True)
class Labels:
    """One row for each object. An absent object has no row."""

    boxes: Array  # (N, 4) corners; they may extend outside the image
    ids: Array  # (N,) int, the same for an object throughout its sequence
    person: Array  # (N,) bool; among the ignored rows also crowds, statues and reflections
    visibility: Array  # (N,) from 0 to 1; 1 if not annotated
    ignored: Array  # (N,) bool: excluded from training and scoring
    distractor: Array  # (N,) bool: ignored, and a box that matches it is not a false positive
    class_names: Array  # (N,) normalized strings; empty if not annotated
    # (N,) bool: an example of its class. This is `~ignored`, except that MOT's layout ignores all but people.
    is_instance: Array

    @classmethod
    def from_columns(
        cls,
        boxes: Array,
        ids: ArrayLike,
        *,
        person: ArrayLike,
        visibility: ArrayLike = 1.0,
        ignored: ArrayLike = False,
        distractor: ArrayLike = False,
        class_names: ArrayLike | None = None,
        is_instance: ArrayLike | None = None,
    ) -> "Labels":
        """Create labels from columns, broadcasting a scalar to every row."""
        columns = (
            (ids, np.int64),
            (person, bool),
            (visibility, np.float32),
            (ignored, bool),
            (distractor, bool),
            (_PERSON_NAMES[np.asarray(person, int)] if class_names is None else class_names, object),
            (np.logical_not(ignored) if is_instance is None else is_instance, bool),
        )
        return cls(boxes, *(np.full(len(boxes), values, dtype) for values, dtype in columns))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Array) -> "Labels":
        """Return a copy of the rows selected by a mask or by indices."""
        return Labels(*(column[rows] for column in vars(self).values()))


class LabelsByFrame:
    """The labels of a sequence, indexed by frame from 0."""

    def __init__(self, frame_indices: ArrayLike, labels: Labels, *, is_complete: bool = True) -> None:
        indices = np.full(len(labels), frame_indices, np.int64)
        order = np.argsort(indices, kind="stable")
        self._frame_indices, self._labels = indices[order], labels[order]
        self.is_complete = is_complete  # false in a test split, whose labels are not published

    def __getitem__(self, frame_index: int) -> Labels:
        return self._labels[np.arange(*np.searchsorted(self._frame_indices, (frame_index, frame_index + 1)))]
