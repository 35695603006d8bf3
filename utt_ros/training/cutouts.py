"""Objects cropped by their segmentation polygons, for copy-paste augmentation.

Two views of a still image have no relative motion. A cutout moves against its background, is occluded by
others, and keeps its full box under partial occlusion, as objects do in video.
"""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from utt_ros.boxes import Array, Image
from utt_ros.datasets.segmentation import read_instance_polygons
from utt_ros.errors import UttError
from utt_ros.io.image_files import read_image
from utt_ros.training import augment
from utt_ros.training.pair_sampler import is_held_out

_MIN_INSTANCE_SIZE = 28  # pixels: the square root of the area of the polygon's bounding box
# Pixels, and height / width, of a probably standing person.
_MIN_STANDING_HEIGHT, _MIN_STANDING_ASPECT = 56, 1.9
_CACHE_SIZE = 16384  # cutouts; a cache miss decodes a whole image


class Cutout(NamedTuple):
    """An object's pixels, and its polygon in their coordinates."""

    pixels: Image
    polygon: Array

    @property
    def image_size(self) -> Array:
        return np.array(self.pixels.shape[1::-1], float)

    def randomize_colours(self, rng: Generator) -> "Cutout":
        return Cutout(cv2.transform(self.pixels, augment.sample_colour_transform(rng)), self.polygon)

    def paste_onto(
        self, image: Image, linear: Array, center: Array, occlusion_mask: Array | None = None
    ) -> Array:
        """Paste at `center` with `linear` (2, 2), update `occlusion_mask` (H, W), and return the box."""
        polygon = (self.polygon - self.image_size / 2) @ linear.T + center
        box = np.concatenate([polygon.min(0), polygon.max(0)]).astype(np.float32)
        low = np.maximum(box[:2] - 1, 0).astype(int)
        high = np.minimum(box[2:] + 2, image.shape[1::-1]).astype(int)
        width, height = map(int, high - low)
        if min(width, height) > 0:
            mask = cv2.fillPoly(
                np.zeros((height, width), np.uint8), [np.rint(polygon - low - 0.5).astype(np.int32)], (1,)
            )
            pixels = augment.warp_image(
                self.pixels, augment.create_affine(linear, self.image_size / 2, center - low), width, height
            )
            alpha = cv2.blur(mask.astype(np.float32), (3, 3)) ** 2
            region = np.s_[low[1] : high[1], low[0] : high[0]]
            image[region] = cv2.blendLinear(pixels, image[region], alpha, 1 - alpha)
            if occlusion_mask is not None:
                occlusion_mask[region] |= mask
        return box


class CutoutSampler:
    """Sample the segmented instances of COCO annotation files."""

    def __init__(self, data_directory: Path, annotation_files: tuple[str, ...], hold_out_every: int) -> None:
        self._instances = [
            instance
            for file in annotation_files
            for instance in read_instance_polygons(data_directory / Path(file).expanduser())
            if np.ptp(instance.polygon, axis=0).prod() >= _MIN_INSTANCE_SIZE**2
            and not is_held_out(instance.image_index, hold_out_every)
        ]
        self._standing_indices, self._object_indices = [], []
        for index, instance in enumerate(self._instances):
            width, height = np.ptp(instance.polygon, axis=0)
            if not instance.is_person:
                self._object_indices.append(index)
            elif instance.is_untruncated and height >= max(
                _MIN_STANDING_HEIGHT, _MIN_STANDING_ASPECT * width
            ):
                self._standing_indices.append(index)
        if not (self._standing_indices and self._object_indices):
            raise UttError(
                "cutout_data needs polygons of standing people and of objects, but has "
                f"{len(self._standing_indices)} and {len(self._object_indices)} "
                f"with hold_out_every={hold_out_every}"
            )
        self._get_cutout = lru_cache(_CACHE_SIZE)(self._read_cutout)

    def sample_instance(self, rng: Generator) -> Cutout:
        return self._get_cutout(int(rng.integers(len(self._instances)))).randomize_colours(rng)

    def sample_person(self, rng: Generator) -> Cutout:
        return self._get_cutout(
            self._standing_indices[rng.integers(len(self._standing_indices))]
        ).randomize_colours(rng)

    def sample_object(self, rng: Generator) -> Cutout:
        return self._get_cutout(
            self._object_indices[rng.integers(len(self._object_indices))]
        ).randomize_colours(rng)

    def _read_cutout(self, index: int) -> Cutout:
        instance = self._instances[index]
        x, y, width, height = cv2.boundingRect(np.maximum(instance.polygon, 0))
        return Cutout(
            read_image(instance.image_path)[y : y + height, x : x + width].copy(), instance.polygon - [x, y]
        )
