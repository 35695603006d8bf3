"""Geometric and photometric augmentations that simulate a moving camera.

The constants are distribution widths, chosen to exceed the variation in real video.
"""

import cv2
import numpy as np
from numpy.random import Generator

from utt_ros.boxes import Array, Image, from_center_size, get_center, get_size
from utt_ros.model.config import PADDING_INTENSITY

_GREYSCALE_MATRIX = np.full((3, 3), 1 / 3)
_RELIGHTING_PROBABILITY, _RELIGHTING_FACTOR = 0.08, 2.5  # multiplies the deviation of one view's gains
_LOW_LIGHT_PROBABILITY, _LOW_LIGHT_GAINS = 0.06, (0.3, 0.6)  # of both views


def sample_linear_transform(
    rng: Generator, scale: float, *, flip: bool, aspect_std: float, angle_std: float, mean_angle: float = 0.0
) -> Array:
    """Sample a (2, 2) transform. `aspect_std` is of the log aspect ratio; angles are in radians."""
    aspect, angle = np.exp(rng.normal(0, aspect_std) / 2), rng.normal(mean_angle, angle_std)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.asarray(scale * rotation @ np.diag([-aspect if flip else aspect, 1 / aspect]))


def create_affine(linear: Array, source: Array, destination: Array) -> Array:
    """Return the (2, 3) affine transform with the `linear` part that maps `source` to `destination`."""
    return np.column_stack([linear, destination - linear @ source])


def warp_image(image: Image, affine: Array, width: int, height: int) -> Image:
    """Apply `affine`, which is in box coordinates: pixel centers are at half-integers."""
    pixel_affine = affine.copy()
    pixel_affine[:, 2] += affine[:, :2].sum(1) / 2 - 0.5
    return cv2.warpAffine(image, pixel_affine, (width, height), borderValue=(PADDING_INTENSITY,) * 3)


def jitter_boxes(rng: Generator, boxes: Array, deviation: float | Array) -> Array:
    """Add Gaussian noise to the center and the log size, in units of the box's own size."""
    noise = rng.normal(size=boxes.shape) * deviation
    return from_center_size(
        get_center(boxes) + noise[..., :2] * get_size(boxes), get_size(boxes) * np.exp(0.7 * noise[..., 2:])
    )


def sample_colour_transform(rng: Generator) -> Array:
    """Sample a (3, 3) colour transform. Applied to both views of a pair, it synthesizes a new object."""
    saturation = 0.0 if rng.random() < 0.06 else rng.uniform(0.6, 1.3)
    channels = np.eye(3)[rng.permutation(3)] if rng.random() < 0.15 else np.eye(3)
    is_dark = rng.random() < _LOW_LIGHT_PROBABILITY
    gain = rng.uniform(*_LOW_LIGHT_GAINS) if is_dark else np.exp(rng.normal(-0.05, 0.15))
    return np.asarray((saturation * channels + (1 - saturation) * _GREYSCALE_MATRIX) * gain)


def apply_photometric_augmentation(
    rng: Generator, image: Image, colour_transform: Array, strength: float
) -> Image:
    """Apply `colour_transform`, and a random exposure, white balance and blur for this view."""
    gain_deviation = strength * (_RELIGHTING_FACTOR if rng.random() < _RELIGHTING_PROBABILITY else 1)
    gains = np.exp(gain_deviation * (rng.normal(0, 0.18) + rng.normal(0, 0.035, (3, 1))))
    image = cv2.transform(
        image, np.column_stack([gains * colour_transform, np.full(3, strength * rng.normal(0, 12))])
    )
    blur_draw = rng.random() / strength
    if blur_draw < 0.15:
        return cv2.filter2D(
            image, -1, _create_motion_blur_kernel(rng, int(rng.integers(3, int(4 + 8 * strength))))
        )
    if blur_draw < 0.3:
        return reduce_resolution(image, rng.uniform(1.3, 1.5 + 2 * strength))
    return image


def reduce_resolution(image: Image, factor: float) -> Image:
    """Downscale `image` by `factor`, and upscale it to its original size."""
    return cv2.resize(cv2.resize(image, None, fx=1 / factor, fy=1 / factor), image.shape[1::-1])


def _create_motion_blur_kernel(rng: Generator, length: int) -> Array:
    """Create a motion blur kernel with a random direction."""
    angle, kernel = rng.uniform(0, np.pi), np.zeros((length | 1, length | 1), np.float32)
    steps = np.linspace(-0.5, 0.5, 2 * length)[:, None] * (length - 1) * [np.sin(angle), np.cos(angle)]
    kernel[tuple(np.rint(steps + length // 2).astype(int).T)] = 1
    return np.asarray(kernel / kernel.sum())


def paste_patch(
    image: Image, source: Image, source_box: Array, box: Array, shape_exponent: float = 3
) -> None:
    """Blend `source_box` of `source` into `box` of `image`, with a feathered edge.

    The mask is a superellipse: `shape_exponent` is 2 for an ellipse, and higher for sharper corners.
    """
    low = np.maximum(box[:2], 0).astype(int)
    high = np.minimum(box[2:], image.shape[1::-1]).astype(int)
    width, height = map(int, high - low)
    if min(width, height) < 2:
        return
    affine = create_affine(
        np.diag(get_size(box) / get_size(source_box)), get_center(source_box), get_center(box) - low
    )
    x, y = (
        (np.arange(low[axis], high[axis]) - get_center(box)[axis]) / get_size(box)[axis] * 2
        for axis in (0, 1)
    )
    alpha = np.clip(
        3 * (1 - np.abs(x) ** shape_exponent - np.abs(y[:, None]) ** shape_exponent), 0, 1
    ).astype(np.float32)
    region = image[low[1] : high[1], low[0] : high[0]]
    region[:] = cv2.blendLinear(warp_image(source, affine, width, height), region, alpha, 1 - alpha)
