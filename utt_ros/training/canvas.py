"""A pair of frames under composition, and the MOT training sample that is built from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from utt_ros.boxes import Array
from utt_ros.training import augment

MASK_STRIDE = 8  # pixels per cell of `unlabelled`: the finest stride of any model
MIN_PERSON_HEIGHT = 36  # pixels: the minimum height to which a person is deliberately scaled
MIN_BOX_SIZE = np.array([4.0, 14.0])  # width and height in pixels
MIN_VISIBILITY = 0.15  # below this visible fraction, by occlusion or truncation, an object is absent
_MIN_IDENTITY_VISIBILITY = 0.45  # the minimum for training the appearance embedding
_MISPLACED_PROBABILITY = 0.12  # that a proposal is on another object


class MotPair(NamedTuple):
    """Arrays for one pair, padded to N objects. The loader adds a leading batch axis."""

    images: Any  # (2, S, S, 3): reference and search
    unlabelled: Any  # (2, S / 8, S / 8): where there may be people without a box
    boxes: Any  # (2, N, 4)
    noisy_boxes: Any  # (2, N, 4): the boxes with simulated detector noise
    is_present: Any  # (2, N)
    is_person: Any  # (N,)
    identity: Any  # (N,)
    identity_weight: Any  # (N,): the weight of its two views in the identity loss
    proposals: Any  # (N, 4): the search frame's boxes plus Gaussian noise
    is_scene: Any  # (): false for a grid of crops, whose boxes are too inexact for box regression


class ObjectAnnotation(NamedTuple):
    """One object's labels in both frames."""

    boxes: Array  # (2, 4)
    visibility: Array  # (2,) from 0 to 1
    is_person: bool
    identity: int
    identity_weight: float


class Canvas:
    """The two frames, and the annotations of the objects drawn so far."""

    def __init__(self, image_size: int) -> None:
        self.image_size = image_size
        self.images = np.zeros((2, image_size, image_size, 3), np.uint8)
        self.unlabelled = np.zeros((2, image_size // MASK_STRIDE, image_size // MASK_STRIDE), bool)
        self.annotations: list[ObjectAnnotation] = []

    def mark_unlabelled(self, frame_index: int, boxes: Array) -> None:
        """Exclude `boxes` from the background of frame `frame_index`."""
        for x0, y0, x1, y1 in np.rint(boxes / MASK_STRIDE).astype(int):
            self.unlabelled[frame_index, y0:y1, x0:x1] = True

    def create_pair(self, rng: Generator, slot_count: int, *, is_scene: bool) -> MotPair:
        """Keep `slot_count` objects, people first, and apply the box noise and photometric augmentation."""
        visible_annotations = (
            annotation for annotation in self.annotations if annotation.visibility.max() >= MIN_VISIBILITY
        )
        ranked = sorted(visible_annotations, key=lambda annotation: rng.random() - annotation.is_person)
        for dropped in ranked[slot_count:]:
            for frame_index in np.flatnonzero((dropped.visibility >= MIN_VISIBILITY) & dropped.is_person):
                self.mark_unlabelled(int(frame_index), dropped.boxes[frame_index, None])
        padding = ObjectAnnotation(np.array([[0, 0, 8, 8]] * 2, np.float32), np.zeros(2), False, -1, 0.0)
        boxes, visibility, is_person, identity, weight = map(
            np.array, zip(*(ranked + [padding] * slot_count)[:slot_count], strict=True)
        )
        # Crop grids keep their colours, so that a colour transform cannot separate the batch's identities.
        boxes, colour_transform = (
            boxes.swapaxes(0, 1),
            augment.sample_colour_transform(rng) if is_scene else np.eye(3),
        )
        return MotPair(
            images=np.stack(
                [
                    augment.apply_photometric_augmentation(rng, image, colour_transform, 0.6)
                    for image in self.images
                ]
            ),
            unlabelled=self.unlabelled,
            boxes=boxes,
            noisy_boxes=augment.jitter_boxes(rng, boxes, 0.04),
            is_present=visibility.T >= MIN_VISIBILITY,
            is_person=is_person,
            identity=identity,
            identity_weight=(weight * (visibility.min(1) >= _MIN_IDENTITY_VISIBILITY)).astype(np.float32),
            proposals=_sample_proposals(rng, boxes[1], min(len(ranked), slot_count)),
            is_scene=np.bool_(is_scene),
        )


def _sample_proposals(rng: Generator, boxes: Array, object_count: int) -> Array:
    """Jitter `boxes` by anything from detector noise to a body width; move a few onto a neighbour."""
    base_boxes = boxes.copy()
    for row in np.flatnonzero(rng.random(object_count) < _MISPLACED_PROBABILITY):
        distances = np.abs(boxes[:object_count] - boxes[row]).sum(-1) * rng.uniform(1, 2, object_count)
        base_boxes[row] = boxes[np.argsort(distances)[min(1, object_count - 1)]]
    deviations = np.exp(rng.uniform(np.log(0.025), np.log(0.3), (len(boxes), 1)))
    return augment.jitter_boxes(rng, base_boxes, deviations * np.array([1.3, 0.6, 1.2, 0.8]))
