"""Constant-velocity Kalman filters of boxes, in pixels and seconds, applied to arrays of states.

A state is (5, 4). Its columns are independent filters of the center's x and y, the width and the height. Its
rows are the value, the rate, the variance of each, and their covariance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from utt_ros.boxes import Array, from_center_size, get_center, get_size

MIN_BOX_SIDE = 2.0  # pixels

Sigmas = tuple[float, float, float, float]  # for x, y, width and height, in units of the box's longer side


@dataclass(frozen=True)
class BoxKalmanFilter:
    """The noise model, and the filter's equations."""

    measurement_sigmas: Sigmas = (0.025, 0.025, 0.04, 0.04)  # a detection's error
    initial_rate_sigmas: Sigmas = (0.8, 0.3, 0.1, 0.1)  # per second; a walking person covers about 0.8
    acceleration_sigmas: Sigmas = (0.35, 0.15, 0.05, 0.08)  # change of the rate in a second
    drift_sigmas: Sigmas = (0.04, 0.04, 0.08, 0.05)  # in a second: sway, stride and camera motion error
    velocity_decay_time: float = 3.0  # seconds; an unobserved person does not walk straight indefinitely
    log_height_sigma: float = 0.15  # of a new detection of the object; it grows with the time unobserved
    diffusion_time: float = 20.0  # seconds in which an unobserved object's position becomes uniform
    max_motion_log_odds: float = 2.5  # position alone must not outweigh appearance

    def create_states(self, boxes: Array) -> Array:
        """Return states (N, 5, 4) at rest at `boxes` (N, 4)."""
        values = _convert_to_values(boxes)
        units, zeros = _get_units(values), np.zeros_like(values)
        variances = ((units * sigmas) ** 2 for sigmas in (self.measurement_sigmas, self.initial_rate_sigmas))
        return np.stack([values, zeros, *variances, zeros], 1)

    def predict(self, states: Array, is_unobserved: Array, elapsed: float, camera_motion: Array) -> Array:
        """Advance `states` by `elapsed` seconds and by the (2, 3) transform `camera_motion`."""
        states = states.copy()
        value, rate, variance, rate_variance, covariance = states.swapaxes(0, 1)
        # A box shrinks as it becomes occluded, so its size is not extrapolated.
        rate[is_unobserved] *= [np.exp(-elapsed / self.velocity_decay_time)] * 2 + [0, 0]
        value += rate * elapsed
        value[:, :2] = value[:, :2] @ camera_motion[:, :2].T + camera_motion[:, 2]
        units = _get_units(value)
        rate_noise = (units * self.acceleration_sigmas) ** 2 * elapsed
        variance += elapsed * (2 * covariance + elapsed * (rate_variance + rate_noise / 3))
        variance += (units * self.drift_sigmas) ** 2 * elapsed
        covariance += elapsed * (rate_variance + rate_noise / 2)
        rate_variance += rate_noise
        return states

    def update(self, states: Array, boxes: Array, noise_scales: ArrayLike = 1.0) -> Array:
        """Correct `states` with `boxes`, whose errors are `noise_scales` times `measurement_sigmas`."""
        states = states.copy()
        value, rate, variance, rate_variance, covariance = states.swapaxes(0, 1)
        noise = (_get_units(value) * self.measurement_sigmas * np.reshape(noise_scales, (-1, 1))) ** 2
        residual = _convert_to_values(boxes) - value
        gain, rate_gain = variance / (variance + noise), covariance / (variance + noise)
        value += gain * residual
        rate += rate_gain * residual
        rate_variance -= rate_gain * covariance
        variance *= 1 - gain
        covariance *= 1 - gain
        return states

    def compute_motion_log_odds(
        self, states: Array, unobserved_durations: Array, boxes: Array, image_size: tuple[int, int]
    ) -> Array:
        """Return the log likelihood ratio (M, N) of M boxes under N states against a uniform position."""
        predicted = get_boxes(states)
        sigmas = np.sqrt(states[:, 2, :2] + (_get_units(states[:, 0]) * self.measurement_sigmas[:2]) ** 2)
        offsets = (get_center(boxes)[:, None] - get_center(predicted)) / sigmas
        height_errors = np.log(get_size(boxes)[:, 1:] / get_size(predicted)[:, 1])
        height_errors /= self.log_height_sigma * np.sqrt(1 + unobserved_durations)
        density = (1 + (offsets**2).sum(-1) / 4) ** -3 / (2 * np.pi * sigmas.prod(1))  # Student's t
        ratio = density * image_size[0] * image_size[1] * np.exp(-(height_errors**2) / 2)
        uniform_weight = 1 - np.exp(-unobserved_durations / self.diffusion_time)
        log_odds = np.log(uniform_weight + (1 - uniform_weight) * ratio + 1e-9)
        return np.asarray(np.minimum(log_odds, self.max_motion_log_odds))


def get_boxes(states: Array) -> Array:
    """Return the estimated boxes (N, 4)."""
    return from_center_size(states[:, 0, :2], np.maximum(states[:, 0, 2:], MIN_BOX_SIDE))


def rescale_states(states: Array, box_scale: Array) -> Array:
    """Convert `states` to another image size, given the factors (4,) that convert a box."""
    return np.asarray(states * box_scale ** np.array([[1], [1], [2], [2], [2]]))


def _get_units(values: Array) -> Array:
    return np.asarray(values[..., 2:].max(-1, keepdims=True, initial=MIN_BOX_SIDE))


def _convert_to_values(boxes: Array) -> Array:
    return np.concatenate([get_center(boxes), get_size(boxes)], -1).astype(float)
