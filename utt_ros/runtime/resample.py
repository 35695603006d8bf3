"""Conversion of images and boxes between a camera's pixels and a network's."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from utt_ros.boxes import Array, Image, clip_to_image, compute_area, get_center
from utt_ros.model.config import PADDING_INTENSITY
from utt_ros.rotation import ImageRotation

# Each shape is a set of graphs to compile, so frames are padded to the nearest of a few.
_ASPECT_RATIOS = (3.2, 16 / 9, 4 / 3, 1.0, 3 / 4, 9 / 16)
_SIZE_MULTIPLE = 32
PERSON_CROP_HEIGHT, PERSON_CROP_WIDTH = 128, 64  # the descriptor's input, in pixels


class Span(NamedTuple):
    """One axis of a crop. Cell i of the halved image maps to the network's pixel `scale * i + offset`."""

    low: int  # the first source pixel that is needed
    high: int  # one past the last
    scale: float
    offset: float


class CropTransform(NamedTuple):
    """Maps a region of an image to a network's input."""

    origin: Array  # (4,): its top-left corner in source pixels, twice
    scale: float  # network pixels per source pixel
    height: int
    width: int

    @classmethod
    def from_image(cls, image: Image, side: float) -> "CropTransform":
        """Fit the whole image into about `side`² pixels."""
        row_count, column_count = image.shape[:2]
        root = math.sqrt(
            min(_ASPECT_RATIOS, key=lambda aspect: abs(math.log(aspect * row_count / column_count)))
        )
        height, width = (
            _SIZE_MULTIPLE * round(length / _SIZE_MULTIPLE) for length in (side / root, side * root)
        )
        return cls(np.zeros(4, np.float32), min(height / row_count, width / column_count), height, width)

    @classmethod
    def from_box(cls, box: Array, context: float, side: int) -> "CropTransform":
        """Crop a square of `context` times the box's size."""
        extent = context * math.sqrt(compute_area(box))
        return cls(np.tile(get_center(box) - extent / 2, 2).astype(np.float32), side / extent, side, side)

    def to_crop_coordinates(self, boxes: Array) -> Array:
        """Convert boxes from source pixels to the network's."""
        return np.asarray((boxes - self.origin) * self.scale, np.float32)

    def to_source_coordinates(self, boxes: Array) -> Array:
        """Convert boxes from the network's pixels to source pixels."""
        return np.asarray(boxes / self.scale + self.origin, np.float32)

    def compute_spans(self, image: Image) -> tuple[Span, Span, int]:
        """Return the span of each axis, x first, and the number of times to halve the image first."""
        bounds = []
        for start, side, limit in zip(
            self.origin[:2].tolist(), (self.width, self.height), image.shape[1::-1], strict=True
        ):
            low = min(max(math.floor(start) - 1, 0), limit - 1)
            high = min(max(math.ceil(start + side / self.scale) + 1, low + 1), limit)
            bounds.append((low, high, (low - start) * self.scale))
        scale, halving_count, shortest = self.scale, 0, min(high - low for low, high, _ in bounds)
        while scale <= 0.5 and shortest >> halving_count > 1:
            scale, halving_count = 2 * scale, halving_count + 1
        horizontal, vertical = (
            Span(low, high, scale, shift + (scale - 1) / 2) for low, high, shift in bounds
        )
        return horizontal, vertical, halving_count

    def crop_and_resize(self, image: Image) -> Image:
        """Return the network's input. Repeated halving makes large reductions fast, without aliasing."""
        horizontal, vertical, halving_count = self.compute_spans(image)
        image = image[vertical.low : vertical.high, horizontal.low : horizontal.high]
        for _ in range(halving_count):
            row_count, column_count = image.shape[0] // 2, image.shape[1] // 2
            image = cv2.resize(
                image[: 2 * row_count, : 2 * column_count],
                (column_count, row_count),
                interpolation=cv2.INTER_AREA,
            )
        affine = np.array([[horizontal.scale, 0, horizontal.offset], [0, vertical.scale, vertical.offset]])
        return cv2.warpAffine(image, affine, (self.width, self.height), borderValue=(PADDING_INTENSITY,) * 3)


class RotatedTransform(NamedTuple):
    """Rotates the output of `base` by 90°, and reduces it to the same shape, which needs no other graph."""

    base: CropTransform
    quarter_turns: int  # 1 for anticlockwise, or -1

    @property
    def rotation(self) -> ImageRotation:
        """The rotation of the output of `base`."""
        return ImageRotation(-90 * self.quarter_turns % 360, (self.base.width, self.base.height))

    @property
    def reduction(self) -> CropTransform:
        """The transform from the rotated pixels to the network's."""
        height, width = self.base.height, self.base.width
        return CropTransform(np.zeros(4, np.float32), min(height / width, width / height), height, width)

    def crop_and_resize(self, image: Image) -> Image:
        """Return the network's input."""
        return self.reduction.crop_and_resize(self.rotation.rotate_image(self.base.crop_and_resize(image)))

    def to_source_coordinates(self, boxes: Array) -> Array:
        """Convert boxes from the network's pixels to source pixels."""
        unrotated = self.rotation.to_source_boxes(self.reduction.to_source_coordinates(boxes))
        return self.base.to_source_coordinates(unrotated)


def extract_person_crops(image: Image, boxes: Array) -> Array:
    """Clip N boxes to `image`, and resize their contents to the descriptor's input (N, 128, 64, 3)."""
    crops = np.empty((len(boxes), PERSON_CROP_HEIGHT, PERSON_CROP_WIDTH, 3), np.uint8)
    for index, (left, top, right, bottom) in enumerate(clip_to_image(boxes, image).round().astype(int)):
        interpolation = cv2.INTER_AREA if bottom - top > PERSON_CROP_HEIGHT else cv2.INTER_LINEAR
        crops[index] = cv2.resize(
            image[top:bottom, left:right],
            (PERSON_CROP_WIDTH, PERSON_CROP_HEIGHT),
            interpolation=interpolation,
        )
    return crops
