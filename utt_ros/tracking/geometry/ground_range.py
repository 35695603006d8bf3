"""The range of a person from one box, the camera's height above the ground, and the person's learned height.

The feet give a range that depends on the camera's pitch error, and the head gives one that depends on the
person's height too. A grid holds the posterior of both unknowns. Each box has three explanations: the whole
upright person; hidden feet; and a head that is lowered or out of view.
"""

from math import exp, inf
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from utt_ros.boxes import Array

# Meters. Most people are adults; the rest of the prior is uniform, for children and wheelchair users.
ADULT_HEIGHT, ADULT_HEIGHT_SIGMA, ADULT_FRACTION = 1.72, 0.1, 0.9
PITCH_SIGMA = np.radians(1.5)  # of the mounting and the floor's slope together
EDGE_ERROR, MIN_EDGE_ERROR = 0.025, 0.002  # of a box's top and bottom: in box heights, and in radians
MIN_RANGE, MAX_RANGE = 0.3, 80.0  # meters
MIN_RELATIVE_ERROR = 0.04  # of a range, from the stride and the detector's bias
MAX_RELATIVE_ERROR = 0.25  # beyond it, the geometry cannot tell the range
MIN_VISIBLE_FRACTION = 0.35  # of the height of a person who crouches or is partly hidden
DEPTH_GATE_SIGMAS = 3.0  # within which a depth agrees with the range, and teaches the height
# By explanation: whole, hidden feet, lowered head. A person may be taller than they first looked, but a
# crouch must not make them shorter.
EXPLANATION_PRIORS, LEARNING_WEIGHTS = np.array([0.8, 0.1, 0.1]), np.array([1.0, 0.2, 0.05])
# Against the best explanation. Weaker ones are dropped: at head height, feet could be hidden at any range.
MIN_EXPLANATION_ODDS = 0.4
CORRELATION_TIME = 0.5  # seconds of boxes that count as one independent observation
MIN_LOG_LIKELIHOOD = -12.0  # relative to the best cell, so that a wrong height can be unlearned

_HEIGHTS, _PITCHES = np.arange(0.8, 2.11, 0.025)[:, None], PITCH_SIGMA * np.linspace(-3, 3, 37)
_ADULT_DENSITY = np.exp(-0.5 * ((_HEIGHTS - ADULT_HEIGHT) / ADULT_HEIGHT_SIGMA) ** 2)
_PRIOR = ADULT_FRACTION * _ADULT_DENSITY / _ADULT_DENSITY.sum() + (1 - ADULT_FRACTION) / len(_HEIGHTS)
_PRIOR = _PRIOR * np.exp(-0.5 * (_PITCHES / PITCH_SIGMA) ** 2)
_MIN_LEVER = 0.02  # meters between the head and the camera's height, which avoids a division by zero
_TINY = 1e-30


class PersonView(NamedTuple):
    """One box. A slope is the tangent of the angle above the horizon."""

    camera_height: float  # meters
    top_slope: float
    bottom_slope: float
    is_top_truncated: bool
    is_bottom_truncated: bool


class RangeEstimate(NamedTuple):
    """A horizontal range. The errors are standard deviations, as fractions of it."""

    range: float
    relative_error: float
    relative_noise: float  # the part of the error that changes between frames
    pitch_error: float  # radians to add to every angle above the horizon

    def agrees_with(self, other_range: float) -> bool:
        """Test whether `other_range` (meters) is within the gate."""
        return bool(abs(np.log(other_range / self.range)) <= DEPTH_GATE_SIGMAS * self.relative_error)


class HeightPosterior(NamedTuple):
    """What one person's boxes have shown about their height and the pitch error. It is immutable."""

    log_likelihood: Array = np.zeros(_PRIOR.shape, np.float32)
    time: float = -inf

    def update(
        self, view: PersonView, time: float, depth_range: float | None = None
    ) -> tuple["HeightPosterior", RangeEstimate | None]:
        """Return the new posterior, which `depth_range` refines, and the range if `view` alone tells it."""
        if view.is_top_truncated and view.is_bottom_truncated:
            return self, None
        likelihoods, range_priors, log_ranges, variances = _explain_view(view)
        # The range's prior is not learned: consecutive ranges are not independent, and it would accumulate.
        weights = likelihoods * range_priors * _PRIOR * np.exp(self.log_likelihood)
        if not weights.sum() > _TINY:
            return self, None
        totals = weights.sum((1, 2), keepdims=True)
        weights *= totals >= MIN_EXPLANATION_ODDS * totals.max()
        weights /= weights.sum()
        mean, noise_variance = (float((weights * values).sum()) for values in (log_ranges, variances))
        variance = float((weights * (log_ranges - mean) ** 2).sum()) + noise_variance + MIN_RELATIVE_ERROR**2
        estimate = RangeEstimate(
            exp(mean), variance**0.5, noise_variance**0.5, float((weights * _PITCHES).sum())
        )
        rate = float(weights.sum((1, 2)) @ LEARNING_WEIGHTS)
        if depth_range is not None and estimate.agrees_with(depth_range):
            variances = variances + MIN_RELATIVE_ERROR**2
            likelihoods = likelihoods * np.exp(-0.5 * (log_ranges - np.log(depth_range)) ** 2 / variances)
        elif view.is_top_truncated or view.is_bottom_truncated:
            rate = 0.0
        rate *= min((time - self.time) / CORRELATION_TIME, 1.0)
        log_likelihood = self.log_likelihood + rate * np.log(likelihoods.sum(0) + _TINY)
        log_likelihood = np.maximum(log_likelihood - log_likelihood.max(), MIN_LOG_LIKELIHOOD)
        posterior = HeightPosterior(log_likelihood.astype(np.float32), time)
        return posterior, estimate if estimate.relative_error <= MAX_RELATIVE_ERROR else None


def _explain_view(view: PersonView) -> tuple[Array, Array, Array, Array]:
    """Return the likelihood, the range's prior, the log range and its variance.

    Each is indexed by explanation, height and pitch.
    At the inverse range u, the feet are `drop` = camera_height * u below the horizon, and the head is
    `rise` = lever * u above it. The prior of the range is uniform in its logarithm.
    """
    camera_height, levers = view.camera_height, _HEIGHTS - view.camera_height
    levers = np.where(abs(levers) < _MIN_LEVER, _MIN_LEVER, levers)
    rise, drop = (
        np.tan(np.arctan(view.top_slope) + _PITCHES),
        -np.tan(np.arctan(view.bottom_slope) + _PITCHES),
    )
    sigma, norms = (
        EDGE_ERROR * abs(view.top_slope - view.bottom_slope) + MIN_EDGE_ERROR,
        np.hypot(camera_height, levers),
    )
    # How far the feet are below the box, if the head is at its top; or, scaled, the head above the box.
    excess = (camera_height * rise - levers * drop) / (norms * sigma)
    inverse_ranges = np.stack(
        np.broadcast_arrays(
            (camera_height * drop + levers * rise) / norms**2, rise / levers, drop / camera_height
        )
    )
    is_possible = (inverse_ranges > 1 / MAX_RANGE) & (inverse_ranges < 1 / MIN_RANGE)
    inverse_ranges = inverse_ranges.clip(1 / MAX_RANGE, 1 / MIN_RANGE)
    whole = np.exp(-0.5 * excess**2) / (sigma * np.sqrt(2 * np.pi))
    hidden_feet, lowered_head = ndtr(excess * np.sign(levers)), ndtr(-excess)
    if view.is_bottom_truncated:
        whole, lowered_head = 0 * whole, 0 * lowered_head
    elif view.is_top_truncated:
        whole, hidden_feet = 0 * whole, 0 * hidden_feet
    else:  # the edge that is not the person's own is uniform over their extent
        extents = _HEIGHTS * inverse_ranges
        densities = (rise + drop > MIN_VISIBLE_FRACTION * extents) / ((1 - MIN_VISIBLE_FRACTION) * extents)
        hidden_feet, lowered_head = hidden_feet * densities[1], lowered_head * densities[2]
    slopes = inverse_ranges * np.stack(np.broadcast_arrays(norms, abs(levers), camera_height))
    slopes = np.maximum(slopes, sigma * np.sqrt(2 * np.pi))  # a head on the horizon fits every range
    likelihoods = np.stack([whole, hidden_feet, lowered_head]) * EXPLANATION_PRIORS[:, None, None]
    return likelihoods * is_possible, 1 / slopes, -np.log(inverse_ranges), (sigma / slopes) ** 2
