"""A similarity measure adapted to the scene.

People in one scene share its lighting and background, and each varies with pose. So embeddings are centered
on the people observed, and scaled down along the directions of within-track variation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from utt_ros.boxes import Array


@dataclass(frozen=True)
class WhiteningConfig:
    """Tuned values of `WhiteningTransform`."""

    decay_time: float = 20.0  # seconds; a moving robot changes scene
    refit_period: float = 0.25  # seconds; a refit costs a Cholesky factorization
    ridge: float = 1e-3  # variance added in every direction
    prior_duration: float = 1.0  # seconds of samples, below which the measure stays near the plain cosine
    prior_identity_count: float = 3.0  # keeps the center away from the embeddings when there are few people


class WhiteningTransform:
    """Within-class covariance normalization, with each tracklet as a class."""

    def __init__(self, config: WhiteningConfig) -> None:
        self._config = config
        self._residuals: list[Array] = []
        self._scatter: Array = np.zeros((), np.float32)
        self._weight, self._fit_time = 0.0, -np.inf
        self._center: Array = np.zeros((), np.float32)
        self._matrix: Array | None = None

    def project_embeddings(self, embeddings: Array) -> Array:
        """Map (N, D) embeddings to the space in which similarity is the cosine."""
        centered = embeddings - self._center
        return centered if self._matrix is None else np.asarray(centered @ self._matrix)

    def compute_similarity(self, first: Array, second: Array) -> Array:
        """Compare (N, D) with (M, D) embeddings: (N, M), from -1 to 1."""
        projected = self.project_embeddings(np.concatenate([first, second]))
        projected /= np.linalg.norm(projected, axis=1, keepdims=True) + 1e-9
        return np.asarray(projected[: len(first)] @ projected[len(first) :].T)

    def add_samples(self, means: Array, samples: Array) -> None:
        """Record the residuals of `samples` from their tracklets' `means`, both (N, D + 1)."""
        has_mean = means[:, -1] > 0
        if has_mean.any():
            weights = samples[has_mean, -1:]
            self._residuals.append((samples - means)[has_mean, :-1] * np.sqrt(weights))
            self._weight += float(weights.sum())

    def refit(self, time: float, identity_embeddings: list[Array]) -> None:
        """Update the center from one embedding per identity, and the matrix if `refit_period` has passed."""
        config = self._config
        if identity_embeddings:
            count = len(identity_embeddings) + config.prior_identity_count
            self._center = np.sum(identity_embeddings, 0) / np.float32(count)
        if time - self._fit_time < config.refit_period or not self._residuals:
            return
        residuals = np.concatenate(self._residuals)
        scatter = self._scatter + residuals.T @ residuals
        covariance = scatter / np.float32(self._weight + config.prior_duration)
        covariance[np.diag_indices_from(covariance)] += config.ridge
        self._matrix = lapack.strtri(lapack.spotrf(covariance)[0])[0]  # the inverse Cholesky factor
        decay = np.float32(np.exp(-min(time - self._fit_time, 1.0) / config.decay_time))
        self._scatter, self._weight = scatter * decay, self._weight * float(decay)
        self._fit_time, self._residuals = time, []
