"""Augmented crops of labelled frames, at about the scale at which the tracker sees them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from utt_ros.boxes import Array, Image, clip_boxes, compute_area, get_center, get_size, transform_boxes
from utt_ros.datasets import Sequence
from utt_ros.errors import UttError
from utt_ros.runtime.resample import CropTransform
from utt_ros.training import augment
from utt_ros.training.canvas import MIN_VISIBILITY

_UNIFORM_FRAME_PROBABILITY = 0.3  # otherwise a view shows a uniformly drawn class, so that rare ones train
_SCALE_RANGE = (0.5, 1.3)  # multiples of the tracker's scale
_MAX_FOCUS_OFFSET = 0.35  # of the view's side, from its center to the object's
_ASPECT_STD, _ANGLE_STD = 0.15, 0.03  # of the log aspect ratio; radians
_PHOTOMETRIC_STRENGTH = 0.7
_MIN_BOX_SIDE = 6  # pixels; a smaller box is ignored

FrameReference = tuple[Sequence, int]  # a sequence, and the index of one of its frames


class View(NamedTuple):
    """A square crop and its N boxes of the trained classes."""

    image: Image
    boxes: Array  # (N, 4), clipped to the crop
    class_ids: Array  # (N,) indices into the trained classes
    is_instance: Array  # (N,) false for a box that is neither an example of its class nor background
    is_class_labelled: Array  # (classes,) whether the frame's data set labels the class


class ViewSampler:
    """Draws views of `view_size` pixels, for a model that scales a frame to `frame_size`."""

    def __init__(
        self, sequences: list[Sequence], classes: tuple[str, ...], frame_size: int, view_size: int
    ) -> None:
        self._classes, self._frame_size, self._view_size = classes, frame_size, view_size
        self._frames = [(sequence, index) for sequence in sequences for index in range(len(sequence))]
        self._frames_by_class: dict[str, list[FrameReference]] = {name: [] for name in classes}
        for sequence, index in self._frames:
            labels = sequence.labels(index)
            for name in self._frames_by_class.keys() & labels.class_names[labels.is_instance].tolist():
                self._frames_by_class[name].append((sequence, index))
        for name, frames in self._frames_by_class.items():
            if not frames:
                raise UttError(f"data has no box of class {name!r}; label some, or omit it from classes")

    def generate_views(self, rng: Generator) -> Iterator[View]:
        """Yield views without end. Each list of frames is exhausted before any of its frames repeats."""
        all_frames = _generate_shuffled(self._frames, rng)
        class_frames = {
            name: _generate_shuffled(frames, rng) for name, frames in self._frames_by_class.items()
        }
        while True:
            if rng.random() < _UNIFORM_FRAME_PROBABILITY:
                yield self._create_view(*next(all_frames), None, rng)
            else:
                name = self._classes[rng.integers(len(self._classes))]
                yield self._create_view(*next(class_frames[name]), name, rng)

    def _create_view(self, sequence: Sequence, index: int, focus_class: str | None, rng: Generator) -> View:
        image, labels, side = sequence.image(index), sequence.labels(index), self._view_size
        labels = labels[np.isin(labels.class_names, self._classes)]
        # Downscale as the tracker does, because one large affine reduction would alias.
        crop = CropTransform.from_image(image, self._frame_size)
        boxes = crop.to_crop_coordinates(clip_boxes(labels.boxes, image.shape[1], image.shape[0]))
        extent = np.array(image.shape[1::-1]) * crop.scale
        scale = float(np.exp(rng.uniform(*np.log(_SCALE_RANGE))))
        focus = rng.random(2) * extent
        if focus_class is not None:
            box = rng.choice(boxes[(labels.class_names == focus_class) & labels.is_instance])
            focus = get_center(box) + rng.uniform(-_MAX_FOCUS_OFFSET, _MAX_FOCUS_OFFSET, 2) * side / scale
        margin = np.abs(extent - side / scale) / 2  # the translation that adds no padding
        linear = augment.sample_linear_transform(
            rng, scale, flip=bool(rng.random() < 0.5), aspect_std=_ASPECT_STD, angle_std=_ANGLE_STD
        )
        affine = augment.create_affine(
            linear, np.clip(focus, extent / 2 - margin, extent / 2 + margin), np.full(2, side / 2)
        )
        pixels = augment.warp_image(crop.crop_and_resize(image), affine, side, side)
        # The hue is kept, because it can be what defines a user's class.
        pixels = augment.apply_photometric_augmentation(rng, pixels, np.eye(3), _PHOTOMETRIC_STRENGTH)
        unclipped_boxes = transform_boxes(boxes, affine)
        boxes = clip_boxes(unclipped_boxes, side, side)
        visibility = labels.visibility * compute_area(boxes) / np.maximum(compute_area(unclipped_boxes), 1)
        return View(
            pixels,
            boxes,
            np.array([self._classes.index(name) for name in labels.class_names], np.int64),
            labels.is_instance & (visibility >= MIN_VISIBILITY) & (get_size(boxes) >= _MIN_BOX_SIDE).all(-1),
            np.array([name in sequence.labelled_classes for name in self._classes]),
        )


def _generate_shuffled(frames: list[FrameReference], rng: Generator) -> Iterator[FrameReference]:
    while True:
        yield from (frames[index] for index in rng.permutation(len(frames)))
