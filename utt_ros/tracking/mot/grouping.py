"""Agglomerative clustering of tracklets into identities, by log odds.

Recent tracklets are clustered from scratch each time, most probable pairs first. So an identity switch during
an overlap is undone once either person is unoccluded.
"""

from dataclasses import dataclass

import numpy as np

from utt_ros.boxes import Array
from utt_ros.tracking.geometry.gating import FIX_DTYPE, find_unreachable_pairs
from utt_ros.tracking.mot.track_table import TrackTable
from utt_ros.tracking.reid.whitening import WhiteningTransform


@dataclass(frozen=True)
class GroupingConfig:
    """Tuned values of the log odds that two tracklets show one object."""

    continuity_log_odds: float = 4.0  # for consecutive tracklets of one track
    neutral_similarity: float = 0.37  # contributes 0
    similarity_weight: float = 14.0  # log odds per unit of similarity
    half_weight_duration: float = 0.05  # seconds of clear view at which appearance has half its weight
    coexistence_cost: float = 3.0  # log odds per second that a possible duplicate coexisted with the other
    min_coexistence: float = 0.1  # seconds added to that duration
    min_log_odds: float = 1.5  # to merge separate tracks
    min_margin: float = 1.0  # log odds over any conflicting merge, so that lookalikes stay apart
    min_continued_log_odds: float = -1.5  # to keep one track whole, since appearance changes with pose


def group_tracklets(
    table: TrackTable, whitening: WhiteningTransform, time: float, config: GroupingConfig
) -> list[list[int]]:
    """Return the sorted rows of each identity."""
    clusters = _Clusters(table, whitening, time, config)
    while len(pairs := clusters.find_best_pairs()):
        clusters.merge_pairs(*pairs.T)
    return [sorted(rows) for rows in clusters.members]


def _compute_conflict_costs(table: TrackTable, gaps: Array, time: float, config: GroupingConfig) -> Array:
    """Return the log odds against each pair (N, N), infinite where the pair is impossible.

    Coexisting tracklets are different objects, unless one was a duplicate or was drifting off its object.
    """
    starts, ends, is_ambiguous = table.start_times, table.last_seen_times, table.is_ambiguous
    has_ended = ends < time
    may_coexist = (is_ambiguous & has_ended)[:, None] & (ends[:, None] < ends) & (starts[:, None] < starts)
    may_coexist |= (is_ambiguous[:, None] | is_ambiguous) & has_ended & (gaps > -config.min_coexistence)
    may_coexist |= table.is_duplicate & (has_ended[:, None] | has_ended)
    costs = np.where(
        may_coexist | may_coexist.T, config.coexistence_cost * (config.min_coexistence - gaps), np.inf
    )
    costs[gaps > 0] = 0
    is_impossible = (table.class_ids[:, None] != table.class_ids) | np.eye(len(table), dtype=bool)
    if any(position.kalman_filter for position in table.positions):
        first_fixes = np.array([position.first_fix for position in table.positions], FIX_DTYPE)
        last_fixes = np.array([position.last_fix for position in table.positions], FIX_DTYPE)
        is_unreachable = find_unreachable_pairs(last_fixes, first_fixes)
        is_impossible |= is_unreachable | is_unreachable.T
    return np.where(is_impossible, np.inf, costs)


class _Clusters:
    """Pairwise matrices with a row and a column for each cluster."""

    def __init__(
        self, table: TrackTable, whitening: WhiteningTransform, time: float, config: GroupingConfig
    ) -> None:
        self.members, self._config = [[row] for row in range(len(table))], config
        self._weights = table.tracklet_means[:, -1].astype(float)
        sums = whitening.project_embeddings(table.tracklet_means[:, :-1]) * self._weights[:, None]
        self._products = sums @ sums.T
        starts, ends = table.start_times, table.last_seen_times
        gaps = np.maximum(starts[:, None], starts) - np.minimum(ends[:, None], ends)
        self._conflict_costs = _compute_conflict_costs(table, gaps, time, config)
        links = np.fmax(table.link_log_odds, table.link_log_odds.T)
        self._gaps = np.where(np.isnan(links), np.inf, abs(gaps) * (links < config.continuity_log_odds))
        self._links = np.nan_to_num(links)

    def find_best_pairs(self) -> Array:
        """Return the pairs (N, 2) that are mutual best matches with a sufficient margin."""
        config, log_odds, indices = self._config, self._compute_log_odds(), np.arange(len(self.members))
        is_continued = self._links >= config.continuity_log_odds
        thresholds = np.where(is_continued, config.min_continued_log_odds, config.min_log_odds)
        eligible = np.where(log_odds >= thresholds, log_odds, -np.inf)
        while True:
            best = eligible.argmax(1)
            first = np.flatnonzero(
                (best[best] == indices) & (indices < best) & (eligible[indices, best] > -np.inf)
            )
            second = best[first]
            alternatives = np.maximum(
                self._find_best_conflict(log_odds, first, second),
                self._find_best_conflict(log_odds, second, first),
            )
            is_accepted = is_continued[first, second] | (
                log_odds[first, second] - alternatives >= config.min_margin
            )
            if is_accepted.any() or not len(first):
                return np.column_stack([first[is_accepted], second[is_accepted]])
            eligible[first, second] = eligible[second, first] = -np.inf

    def merge_pairs(self, first: Array, second: Array) -> None:
        """Merge each cluster of `second` into that of `first`, keeping the link with the shorter time gap."""
        for destination, source in zip(first, second, strict=True):
            self.members[destination] += self.members[source]
        self._weights[first] += self._weights[second]
        kept = np.delete(np.arange(len(self.members)), second)
        for _ in ("rows", "columns"):
            self._products[first] += self._products[second]
            self._conflict_costs[first] += self._conflict_costs[second]
            is_shorter = self._gaps[second] < self._gaps[first]
            self._links[first] = np.where(is_shorter, self._links[second], self._links[first])
            self._gaps[first] = np.minimum(self._gaps[first], self._gaps[second])
            self._products, self._conflict_costs, self._links, self._gaps = (
                matrix[kept].T for matrix in (self._products, self._conflict_costs, self._links, self._gaps)
            )
        self._weights = self._weights[kept]
        self.members = [self.members[index] for index in kept]

    def _compute_log_odds(self) -> Array:
        config, norms = self._config, np.sqrt(np.maximum(self._products.diagonal(), 1e-18))
        reliability = np.sqrt(self._weights / (self._weights + config.half_weight_duration))
        similarity = self._products / np.outer(norms, norms)
        appearance = config.similarity_weight * (similarity - config.neutral_similarity)
        log_odds = appearance * np.outer(reliability, reliability) + self._links - self._conflict_costs
        return np.asarray(np.minimum(log_odds, log_odds.T))

    def _find_best_conflict(self, log_odds: Array, rows: Array, partners: Array) -> Array:
        """Return each row's best log odds with a cluster that conflicts with its partner."""
        is_conflict = self._conflict_costs[partners] > 0
        is_conflict[np.arange(len(rows)), partners] = False
        return np.asarray(np.where(is_conflict, log_odds[rows], -np.inf).max(1))
