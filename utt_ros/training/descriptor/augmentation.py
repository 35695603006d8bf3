"""Batch augmentation of person crops (N, 3, H, W), BGR from 0 to 1, on the crops' device.

No function copies from the host or synchronises with it, so a CUDA graph can capture all of them.
"""

import torch
from torch import Tensor
from torch.nn import functional

from utt_ros.model.descriptor import PART_BOUNDARIES, PART_COUNT

OCCLUDER_CLASS = PART_COUNT

_TRUNCATION_PROBABILITY = 0.4  # only the legs, the torso or the head are in the image
_NARROW_CROP_PROBABILITY = 0.1  # the person is at the image's left or right edge
_OCCLUSION_PROBABILITY = 0.25
_WALL_PROBABILITY = 0.3  # of the occluders; the others are people
_BLUR_PROBABILITY = 0.06  # for each kernel and each downscaling factor
_BLUR_KERNELS = ((3, 3), (1, 7))
_DOWNSCALING_FACTORS = (2, 3)
_SHARPENING_PROBABILITY = 0.2  # a near person is sharper than the crops of re-identification data sets
_RELIGHTING_PROBABILITY = 0.45
_MILD_LIGHTING_STRENGTH = 0.25  # of the ranges, for the crops that are not relit
_GREYSCALE_PROBABILITY = 0.06
_GREYSCALE_GROUP_SIZE = 64  # consecutive crops; a monochrome camera affects the impostors too
_CHANNEL_PERMUTATION_PROBABILITY = 0.3
_LEG_EXCHANGE_PROBABILITY = 0.25
_MIXUP_PROBABILITY = 0.15


def augment_crops(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the augmented images, and each pixel's part index or `OCCLUDER_CLASS` (N, 1, H, W)."""
    images, part_labels = truncate_and_jitter(images)
    images, is_occluded = add_occluders(images)
    images = convert_groups_to_greyscale(vary_lighting(vary_sharpness(images)))
    return images, part_labels.masked_fill(is_occluded, OCCLUDER_CLASS)


def synthesize_people(images: Tensor) -> Tensor:
    """Make new unlabelled people by permuting colour channels, exchanging legs and blending crops."""
    permutation = _sample_uniform(images, 0, 1, channels=3).argsort(1).expand_as(images)
    is_permuted = _sample_mask(images, _CHANNEL_PERMUTATION_PROBABILITY)
    images = torch.where(is_permuted, images.gather(1, permutation), images)
    rows, _ = _get_pixel_centers(images)
    is_legs = rows > _sample_uniform(images, 0.45, 0.55)
    images = torch.where(is_legs & _sample_mask(images, _LEG_EXCHANGE_PROBABILITY), images.roll(1, 0), images)
    blend_weight = _sample_uniform(images, 0, 0.5) * _sample_mask(images, _MIXUP_PROBABILITY)
    return images.lerp(images.roll(2, 0), blend_weight)


def truncate_and_jitter(images: Tensor) -> tuple[Tensor, Tensor]:
    """Resample a random sheared and flipped window of whole-body crops; return it and its part labels."""
    rows, columns = _get_pixel_centers(images)
    is_truncated = _sample_mask(images, _TRUNCATION_PROBABILITY)
    height = torch.where(is_truncated, _sample_uniform(images, 0.3, 0.8), _sample_uniform(images, 0.85, 1.06))
    top = (1 - height) * _sample_uniform(images, -0.5, 1.5).clamp(0, 1)
    is_narrow = _sample_mask(images, _NARROW_CROP_PROBABILITY)
    width = torch.where(is_narrow, _sample_uniform(images, 0.35, 0.6), _sample_uniform(images, 0.6, 1.1))
    left = (1 - width) * _sample_uniform(images, 0.15, 0.85) + _sample_uniform(images, -0.04, 0.04)
    y = (top + height * rows).expand(-1, 1, *images.shape[2:])
    x = left + width * columns + _sample_uniform(images, -0.15, 0.15) * (y - 0.5)
    x = torch.where(_sample_mask(images, 0.5), x, 1 - x)
    grid = 2 * torch.stack([x[:, 0], y[:, 0]], -1) - 1
    part_labels = torch.stack([y > boundary for boundary in PART_BOUNDARIES]).sum(0)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False), part_labels


def add_occluders(images: Tensor) -> tuple[Tensor, Tensor]:
    """Cover one side or the bottom with another person or a wall; return the images and the mask."""
    rows, columns = _get_pixel_centers(images)
    edge_distance = torch.where(_sample_mask(images, 0.5), columns, 1 - columns)
    extent = _sample_uniform(images, 0.15, 0.5) + _sample_uniform(images, -0.2, 0.2) * (rows - 0.5)
    covers_side = (edge_distance < extent) & (rows > _sample_uniform(images, -0.4, 0.4))
    covers_bottom = rows > _sample_uniform(images, 0.5, 0.9)
    is_occluded = torch.where(_sample_mask(images, 0.7), covers_side, covers_bottom)
    is_occluded = is_occluded & _sample_mask(images, _OCCLUSION_PROBABILITY)
    # The horizontal roll moves the other person's center line to the crop's edges.
    people = images.roll((len(images) // 2, images.shape[3] // 2), (0, 3))
    wall_colour = _sample_uniform(images, 0.1, 0.9) + _sample_uniform(images, -0.1, 0.1, channels=3)
    walls = wall_colour + _sample_uniform(images, 0, 0.4) * (people.transpose(2, 3).reshape_as(people) - 0.5)
    occluders = torch.where(_sample_mask(images, _WALL_PROBABILITY), _apply_box_blur(walls, (5, 5)), people)
    return torch.where(is_occluded, occluders, images), is_occluded


def vary_sharpness(images: Tensor) -> Tensor:
    """Apply defocus, motion blur, low resolution and sharpening."""
    for kernel_size in _BLUR_KERNELS:
        images = torch.where(
            _sample_mask(images, _BLUR_PROBABILITY), _apply_box_blur(images, kernel_size), images
        )
    for factor in _DOWNSCALING_FACTORS:
        downscaled = functional.avg_pool2d(images, factor, ceil_mode=True)
        upscaled = functional.interpolate(downscaled, images.shape[2:], mode="bilinear")
        images = torch.where(_sample_mask(images, _BLUR_PROBABILITY), upscaled, images)
    amount = _sample_uniform(images, 0.5, 2.5) * _sample_mask(images, _SHARPENING_PROBABILITY)
    return (images + amount * (images - _apply_box_blur(images, (3, 3)))).clamp(0, 1)


def vary_lighting(images: Tensor) -> Tensor:
    """Vary saturation, gamma, gain, colour temperature, shading, black level and sensor noise."""
    rows, columns = _get_pixel_centers(images)
    strength = torch.where(_sample_mask(images, _RELIGHTING_PROBABILITY), 1.0, _MILD_LIGHTING_STRENGTH)
    grey = images.mean(1, keepdim=True)
    saturation = (strength * _sample_uniform(images, -0.5, 0.5)).exp()
    gamma = (strength * _sample_uniform(images, -0.35, 0.45)).exp()
    images = (grey + (images - grey) * saturation).clamp(1e-4, 1) ** gamma
    blue_to_red = torch.linspace(-1, 1, 3, device=images.device)[:, None, None]
    log_gain = (
        _sample_uniform(images, -1.05, 0.5)
        + _sample_uniform(images, -0.32, 0.32) * blue_to_red
        + _sample_uniform(images, -0.07, 0.07, channels=3)
        + _sample_uniform(images, -0.5, 0.5) * (rows - 0.5)
        + _sample_uniform(images, -0.4, 0.4) * (columns - 0.5)
    )
    images = images * (strength * log_gain).exp() + strength * _sample_uniform(images, -0.03, 0.06)
    noise_level = _sample_uniform(images, -0.025, 0.02).clamp(min=0)
    return (images + noise_level * torch.randn_like(images)).clamp(0, 1)


def convert_groups_to_greyscale(images: Tensor) -> Tensor:
    """Remove the colour from random groups of consecutive crops."""
    group_indices = torch.arange(len(images), device=images.device) // _GREYSCALE_GROUP_SIZE
    is_greyscale = _sample_mask(images, _GREYSCALE_PROBABILITY)[group_indices]
    return torch.where(is_greyscale, images.mean(1, keepdim=True), images)


def _apply_box_blur(images: Tensor, kernel_size: tuple[int, int]) -> Tensor:
    padding = (kernel_size[0] // 2, kernel_size[1] // 2)
    return functional.avg_pool2d(images, kernel_size, 1, padding, count_include_pad=False)


def _get_pixel_centers(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return row (H, 1) and column (W,) coordinates from 0 to 1."""
    rows, columns = ((torch.arange(count, device=images.device) + 0.5) / count for count in images.shape[2:])
    return rows[:, None], columns


def _sample_uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(images), channels, 1, 1, device=images.device).uniform_(low, high)


def _sample_mask(images: Tensor, probability: float) -> Tensor:
    return _sample_uniform(images, 0, 1) < probability
