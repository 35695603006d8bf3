"""The real networks, which compute their whole-frame outputs once for each distinct image."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256

import numpy as np

from utt_ros.runtime.networks import Networks

MAX_CACHED_IMAGES = 128  # about 3 MB each, with their feature maps


@dataclass(frozen=True)
class HashedImage:
    """An image that compares by its shape and pixels."""

    digest: bytes
    shape: tuple[int, ...]
    image: np.ndarray = field(compare=False)


def hash_image(image):
    return HashedImage(sha256(np.ascontiguousarray(image)).digest(), image.shape, image)


class CachedNetworks(Networks):
    """Returns copies, because the caller owns every result of `Networks`."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._get_feature_maps = lru_cache(MAX_CACHED_IMAGES)(self._compute_feature_maps)
        self._get_detections = lru_cache(MAX_CACHED_IMAGES)(self._compute_detections)
        self._get_rotated = lru_cache(MAX_CACHED_IMAGES)(self._compute_rotated)

    def encode_frame(self, image):
        return deepcopy(self._get_feature_maps(hash_image(image)))

    def detect_objects(self, image, scale=1.0, quarter_turns=0):
        return deepcopy(self._get_detections(hash_image(image), scale, quarter_turns))

    def detect_rotated(self, image, quarter_turns):
        return deepcopy(self._get_rotated(hash_image(image), quarter_turns))

    def _compute_rotated(self, key, quarter_turns):
        return list(super().detect_rotated(key.image, quarter_turns))

    def _compute_feature_maps(self, key):
        feature_maps = super().encode_frame(key.image)
        return feature_maps._replace(candidates=list(feature_maps.candidates))

    def _compute_detections(self, key, scale, quarter_turns):
        return list(super().detect_objects(key.image, scale, quarter_turns))
