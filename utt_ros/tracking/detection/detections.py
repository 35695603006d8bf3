"""The boxes that a detector found in one frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from utt_ros.boxes import Array, compute_iou, to_xywh

MIN_DETECTION_SCORE = 0.15  # detections at or below this score are discarded
NMS_IOU = 0.55


@dataclass(frozen=True)
class Detections:
    """Corners (N, 4) in source pixels, and scores (N,) from 0 to 1."""

    boxes: Array
    scores: Array
    classes: Array | None = None  # (N,) indices into the option `classes`; 0 by default

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows], self.class_ids[rows])

    @property
    def class_ids(self) -> Array:
        """`classes`, with the default applied."""
        return np.zeros(len(self), int) if self.classes is None else self.classes

    def concatenate(self, other: "Detections") -> "Detections":
        """Return these rows followed by those of `other`."""
        pairs = ((self.boxes, other.boxes), (self.scores, other.scores), (self.class_ids, other.class_ids))
        return Detections(*map(np.concatenate, pairs))

    def merge_duplicates(self) -> "Detections":
        """Apply non-maximum suppression, averaging each kept box with those it suppresses. Sort by score."""
        ranked = self[np.argsort(-self.scores, kind="stable")]
        if not len(ranked):
            return ranked
        class_ids = ranked.class_ids
        ranks = np.arange(len(ranked), 0, -1.0)  # unlike the scores, they have no ties
        kept = np.sort(
            cv2.dnn.NMSBoxesBatched(
                to_xywh(ranked.boxes).tolist(), ranks.tolist(), class_ids.tolist(), 0, NMS_IOU
            )
        )
        is_duplicate = (compute_iou(ranked.boxes[kept], ranked.boxes) > NMS_IOU) & (
            class_ids[kept, None] == class_ids
        )
        weights = (is_duplicate & (is_duplicate.cumsum(0) == 1)) * ranked.scores**2  # first match only
        weights[np.arange(len(kept)), kept] += 1e-12
        boxes = weights @ ranked.boxes / weights.sum(1, keepdims=True)
        return Detections(boxes.astype(np.float32), ranked.scores[kept], class_ids[kept])
