"""Part-based embeddings, and bounded sets of them."""

from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array

VISIBILITY_PRIOR = 0.1  # visible fraction that shrinks the similarity of crops with few parts in common
NEIGHBOR_COUNT = 3  # a mean of the best matches is less noisy than the maximum


class PartEmbeddings(NamedTuple):
    """Unit vectors (N, P, D) of P body parts, and their visible fractions (N, P). An object has one."""

    vectors: Array
    visibility: Array

    def select_rows(self, rows: Array | list[int]) -> "PartEmbeddings":
        return PartEmbeddings(self.vectors[rows], self.visibility[rows])

    def concatenate(self, other: "PartEmbeddings") -> "PartEmbeddings":
        return PartEmbeddings(*map(np.concatenate, zip(self, other, strict=True)))

    def compute_similarity(self, other: "PartEmbeddings") -> Array:
        """Return the mean cosine (N, M) over the parts that are visible in both crops."""
        weights = np.minimum(self.visibility.T[:, :, None], other.visibility.T[:, None])
        cosines = self.vectors.swapaxes(0, 1) @ other.vectors.transpose(1, 2, 0)
        return np.asarray((cosines * weights).sum(0) / (weights.sum(0) + VISIBILITY_PRIOR))


class Gallery:
    """At most `capacity` embeddings, each with the time at which it was added."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._embeddings: PartEmbeddings | None = None
        self._times = np.zeros(0)

    def add_embeddings(self, embeddings: PartEmbeddings, time: float | Array) -> None:
        """Append `embeddings`. Beyond the capacity, evict the most redundant entries, but never the first."""
        self._embeddings = self._embeddings.concatenate(embeddings) if self._embeddings else embeddings
        self._times = np.append(self._times, np.full(len(embeddings.vectors), time))
        while len(self._times) > self._capacity:
            similarity = self._embeddings.compute_similarity(self._embeddings)
            redundancy = np.triu(similarity / similarity.diagonal()[:, None].clip(1e-6), 1).max(1)
            self._keep_rows(np.arange(len(self._times)) != 1 + redundancy[1:].argmax())

    def add_gallery(self, other: "Gallery", time_offset: float) -> None:
        """Append the entries of `other`, whose times are `time_offset` seconds behind this gallery's."""
        if other._embeddings is not None:
            self.add_embeddings(other._embeddings, other._times + time_offset)

    def remove_older_than(self, time: float) -> None:
        """Remove the entries added before `time`."""
        if len(self._times) and self._times.min() < time:
            self._keep_rows(self._times >= time)

    def compute_similarity(self, queries: PartEmbeddings) -> Array:
        """Return each query's mean similarity (N,) to its nearest entries, or 0 if the gallery is empty."""
        if self._embeddings is None or not len(self._times):
            return np.zeros(len(queries.vectors))
        return np.asarray(
            np.sort(queries.compute_similarity(self._embeddings), 1)[:, -NEIGHBOR_COUNT:].mean(1)
        )

    def _keep_rows(self, is_kept: Array) -> None:
        self._embeddings = self._embeddings and self._embeddings.select_rows(is_kept)
        self._times = self._times[is_kept]
