"""Color histograms of the central column of a box. Unlike the embedding, they exclude the background."""

from itertools import accumulate

import cv2
import numpy as np

from utt_ros.boxes import Array, Image

STRIPE_COUNT = 4
_SAMPLE_Y = (np.arange(8 * STRIPE_COUNT, dtype=np.float32) + 0.5) / (8 * STRIPE_COUNT)  # in box heights
_SAMPLE_X = np.array([0.32, 0.42, 0.47, 0.53, 0.58, 0.68], np.float32)  # in box widths
_LOG_TABLE = np.log(np.arange(256, dtype=np.float32) + 10)  # a gain then changes only the brightness axis
_AXES = np.array([[1 / 3, 1 / 3, 1 / 3], [0, -1, 1], [1, -0.5, -0.5]], np.float32)  # brightness, red, blue
_BIN_COUNTS = (4, 3, 3)  # along each axis
_BIN_LIMITS = np.array(
    [[3, 5.3], [-0.25, 0.25], [-0.25, 0.25]], np.float32
)  # the first and last bin's center

_BIN_AXES = np.repeat(np.arange(3), _BIN_COUNTS)
_BIN_SLICES = [
    slice(end - count, end) for count, end in zip(_BIN_COUNTS, accumulate(_BIN_COUNTS), strict=True)
]
_BIN_INDICES = np.concatenate([np.arange(count, dtype=np.float32) for count in _BIN_COUNTS])[:, None]
_LAST_BIN_INDICES = np.array(_BIN_COUNTS, np.float32)[:, None] - 1
_BIN_WIDTHS = np.diff(_BIN_LIMITS) / _LAST_BIN_INDICES
_FRACTIONS = np.stack(np.meshgrid(_SAMPLE_X, _SAMPLE_Y), -1).reshape(-1, 2)
# (4, 2 × samples): from a box's corners to the x and y of each sample.
_SAMPLING_MATRIX = np.tile(np.eye(2, dtype=np.float32), (2, len(_FRACTIONS))) * np.repeat(
    [1 - _FRACTIONS.ravel(), _FRACTIONS.ravel()], 2, 0
)


def compute_color_histograms(image: Image, boxes: Array) -> Array:
    """Return the square root of a soft histogram per stripe: (N, 4) -> (N, 144), of unit length."""
    points = (boxes.astype(np.float32) @ _SAMPLING_MATRIX - 0.5).reshape(len(boxes), -1, 2)
    pixels = cv2.remap(image, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # The samples are on the last axis, where NumPy is fastest.
    values = (_AXES @ cv2.LUT(pixels, _LOG_TABLE).reshape(-1, 3).T - _BIN_LIMITS[:, :1]) / _BIN_WIDTHS
    distances = np.abs(np.minimum(np.maximum(values, 0), _LAST_BIN_INDICES)[_BIN_AXES] - _BIN_INDICES)
    weights = np.maximum(1 - distances, 0).reshape(len(_BIN_AXES), len(boxes) * STRIPE_COUNT, -1)
    brightness, red, blue = (weights[rows] for rows in _BIN_SLICES)
    chroma = (red[:, None] * blue).reshape(-1, *weights.shape[1:])
    counts = brightness.transpose(1, 0, 2) @ chroma.transpose(1, 2, 0)
    return np.asarray(np.sqrt(counts.reshape(len(boxes), -1) / len(_FRACTIONS)))
