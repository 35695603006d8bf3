"""The per-frame input."""

from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, Image
from utt_ros.rotation import ImageRotation
from utt_ros.tracking.geometry.camera_geometry import CameraGeometry
from utt_ros.tracking.results import ImageState


class Frame(NamedTuple):
    """One upright image with its time and geometry."""

    image: Image
    stamp: float  # the caller's value
    time: float  # seconds, strictly increasing
    time_delta: float  # seconds since the previous frame
    geometry: CameraGeometry | None = None
    rotation: ImageRotation = ImageRotation()  # from the caller's image to `image`
    image_state: ImageState = ImageState.LIVE
    stamp_jump: float = 0.0  # as in `Timing`
    unverified_duration: float = 0.0  # as in `Timing`

    @property
    def size(self) -> tuple[int, int]:
        """The image's width and height."""
        return self.image.shape[1], self.image.shape[0]


def compute_box_scale(source_size: tuple[int, int], destination_size: tuple[int, int]) -> Array:
    """Return the factors (4,) that convert boxes between two image sizes, each given as width and height."""
    return np.tile(np.divide(destination_size, source_size, dtype=np.float32), 2)
