"""Rotation of images and boxes by multiples of 90°."""

from typing import NamedTuple

import cv2
import numpy as np

from utt_ros.boxes import Array, Image

_ROTATE_CODES = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
# From source to upright directions, with x right and y down. The second row is "down" in the source image.
_MATRICES = {90 * turns: np.linalg.matrix_power(np.array([[0, -1], [1, 0]]), turns) for turns in range(4)}


class ImageRotation(NamedTuple):
    """A clockwise rotation that makes a source image of that width and height upright."""

    degrees: int = 0
    source_size: tuple[int, int] = (0, 0)

    @property
    def matrix(self) -> Array:
        """(2, 2), from source directions to upright directions."""
        return _MATRICES[self.degrees]

    def rotate_image(self, image: Image) -> Image:
        """Return an upright copy of `image`."""
        return cv2.rotate(image, _ROTATE_CODES[self.degrees]) if self.degrees else image.copy()

    def to_upright_boxes(self, boxes: Array) -> Array:
        """Convert boxes (..., 4) from source pixels."""
        if not self.degrees:
            return boxes
        return _sort_corners(boxes.reshape(-1, 2, 2) @ self.matrix.T + self._get_offset(), boxes)

    def to_source_boxes(self, boxes: Array) -> Array:
        """Convert boxes (..., 4) from upright pixels."""
        return _sort_corners(self.to_source_points(boxes.reshape(-1, 2, 2)), boxes) if self.degrees else boxes

    def to_source_points(self, points: Array) -> Array:
        """Convert points (..., 2) from upright pixels."""
        return np.asarray((points - self._get_offset()) @ self.matrix) if self.degrees else points

    def _get_offset(self) -> Array:
        return np.asarray(np.maximum(-(self.matrix @ self.source_size), 0))


def _sort_corners(corners: Array, original_boxes: Array) -> Array:
    return np.sort(corners, axis=1).reshape(original_boxes.shape).astype(np.float32)
