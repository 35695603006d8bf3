"""Labelled objects of training video, and a virtual camera that follows them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from utt_ros.boxes import Array, Image, clip_boxes, compute_area, get_center, get_size
from utt_ros.datasets import Sequence

VIEW_SIZE = (480, 360)
MIN_PERSON_HEIGHT, MIN_OBJECT_SIDE = 70, 12  # source pixels
MIN_DURATION = 1.5  # seconds
MIN_SELECTION_VISIBILITY = 0.8
MIN_PERSON_ASPECT = 1.7  # height over width, where the labels have no classes


class LabelledFrame(NamedTuple):
    """A rendered image, with the target's box and visible fraction. The fraction is 0 if it is absent."""

    image: Image
    box: Array
    visibility: float


@dataclass(frozen=True, eq=False)
class Subject:
    """One labelled object, over consecutive frames of which the first shows it clearly."""

    sequence: Sequence
    object_id: int
    start_index: int
    boxes: Array  # (F, 4)
    visibility: Array  # (F,)

    @cached_property
    def is_person(self) -> bool:
        width, height = np.median(get_size(self.boxes), 0)
        return bool(self.sequence.all_people or height >= MIN_PERSON_ASPECT * width)

    @cached_property
    def stripe_colors(self) -> Array:
        return compute_stripe_colors(self.crop_image(0))

    def crop_image(self, offset: int) -> Image:
        """Return the pixels of the subject's box, `offset` frames after its first."""
        image = self.sequence.image(self.start_index + offset)
        x0, y0, x1, y1 = clip_boxes(self.boxes[offset], image.shape[1], image.shape[0]).astype(int)
        return image[y0 : y1 + 1, x0 : x1 + 1]

    def compute_offsets(self, times: Array) -> Array:
        """Map seconds to frame offsets, playing the subject's frames forward and backward in turn."""
        last = len(self.boxes) - 1
        return np.asarray(last - abs(np.round(times * self.sequence.fps).astype(int) % (2 * last) - last))

    def render_view(
        self, times: Array, zooms: Array, shifts: Array, target: "Subject"
    ) -> Iterator[LabelledFrame]:
        """Yield the view of a lagging camera that follows this subject, with the labels of `target`.

        `zooms` (F,) are the view's height in subject heights, and `shifts` (F, 2) its offset in view sizes.
        """
        offsets = self.compute_offsets(times)
        smoothed = gaussian_filter1d(self.boxes, self.sequence.fps / 3, axis=0, mode="nearest")[offsets]
        for offset, box, zoom, shift in zip(offsets.tolist(), smoothed, zooms, shifts, strict=True):
            index = self.start_index + offset
            source, (width, height) = self.sequence.image(index), get_size(box)
            source_size = np.array(source.shape[1::-1])
            extent = (
                VIEW_SIZE
                * np.min([zoom * max(height, width / 2) / VIEW_SIZE[1], *(source_size / VIEW_SIZE)])[None]
            )
            origin = get_center(box) - extent / 2
            origin[1] = max(origin[1], box[3] + 0.03 * height - extent[1])  # a near, low camera sees the legs
            origin = (origin + shift * extent).clip(0, source_size - extent)
            scale = VIEW_SIZE[0] / extent[0]
            image = cv2.warpAffine(
                source, np.c_[np.eye(2), -origin] * scale, VIEW_SIZE, borderMode=cv2.BORDER_REFLECT
            )
            labels = self.sequence.labels(index)
            rows = np.flatnonzero((labels.ids == target.object_id) & (self.sequence is target.sequence))
            label = LabelledFrame(image, np.zeros(4), 0.0)
            for row in rows:
                whole = (labels.boxes[row] - np.tile(origin, 2)) * scale
                visible = clip_boxes(whole, *VIEW_SIZE)
                in_view_fraction = get_size(visible)[0] / get_size(whole)[0] * (compute_area(visible) > 0)
                label = LabelledFrame(image, visible, float(labels.visibility[row] * in_view_fraction))
            yield label


def compute_stripe_colors(crop: Image) -> Array:
    """Return the mean colors (4, 3) of four horizontal stripes in the central half of `crop`."""
    width = crop.shape[1]
    center = crop[:, width // 4 : 3 * width // 4 + 1]
    return np.asarray(cv2.resize(center, (1, 4), interpolation=cv2.INTER_AREA)[:, 0], np.float32)


def find_subjects(sequence: Sequence) -> Iterator[Subject]:
    """Yield each labelled object that is large enough and stays in the image for `MIN_DURATION`."""
    height, width = sequence.image(0).shape[:2]
    runs: dict[int, list[tuple[int, Array, float]]] = {}
    for index in range(len(sequence)):
        labels = sequence.labels(index)
        is_large = (
            get_size(labels.boxes)[:, 1] >= MIN_PERSON_HEIGHT
            if sequence.all_people
            else get_size(labels.boxes).min(1) >= MIN_OBJECT_SIDE
        )
        is_inside = compute_area(clip_boxes(labels.boxes, width, height)) > 0.7 * compute_area(labels.boxes)
        for row in np.flatnonzero(is_large & is_inside & ~labels.ignored):
            run = runs.setdefault(int(labels.ids[row]), [])
            if run and run[-1][0] < index - 1 and len(run) < MIN_DURATION * sequence.fps:
                run.clear()
            if run[-1][0] == index - 1 if run else labels.visibility[row] >= MIN_SELECTION_VISIBILITY:
                run.append((index, labels.boxes[row], float(labels.visibility[row])))
    for object_id, run in runs.items():
        if len(run) >= max(MIN_DURATION * sequence.fps, 2):
            indices, boxes, visibility = zip(*run, strict=True)
            yield Subject(sequence, object_id, indices[0], np.array(boxes), np.array(visibility))
