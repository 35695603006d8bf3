"""Splitting of tracks into tracklets, and assignment of identity IDs to groups of tracklets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import count, islice

import numpy as np

from utt_ros.boxes import Array, compute_iou
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.geometry.gating import NO_FIX
from utt_ros.tracking.localization import compute_position_gate
from utt_ros.tracking.mot.box_filter import BoxKalmanFilter, get_boxes
from utt_ros.tracking.mot.grouping import GroupingConfig, group_tracklets
from utt_ros.tracking.mot.track_table import PAIR_COLUMNS, TrackTable
from utt_ros.tracking.reid.appearance import merge_means
from utt_ros.tracking.reid.whitening import WhiteningConfig, WhiteningTransform

MAX_LOST_IDENTITIES = 256
MAX_OPEN_AMBIGUOUS_TRACKLETS = 4  # per identity, beyond `finalization_delay`


@dataclass(frozen=True)
class IdentityConfig:
    """Tuned values of the tracklet and identity life cycles."""

    confirmation_score: float = 0.75  # one confident detection, or two moderate ones
    association_timeout: float = 1.0  # seconds for which an unobserved track is still matched to detections
    identity_timeout: float = 6.0  # seconds for which a lost identity can be re-identified
    occlusion_timeout: float = 2.0  # seconds for which a lost identity is still expected at its prediction
    ambiguous_iou: float = 0.15  # with another identity, from which a track can switch objects
    duplicate_iou: float = 0.3  # from which two tracks can be on one object
    max_ambiguous_duration: float = 0.6  # seconds per tracklet during an overlap
    max_gap: float = 0.2  # seconds unobserved, after which a new tracklet starts
    grouping_period: float = 0.13  # seconds; clustering every frame is slower and no more accurate
    finalization_delay: float = 3.5  # seconds after which a tracklet's identity is final
    long_term_duration: float = 6.0  # seconds of clear view in an identity's mean embedding
    grouping: GroupingConfig = GroupingConfig()
    whitening: WhiteningConfig = WhiteningConfig()


class IdentityManager:
    """Adds and removes the rows of a `TrackTable`, and is the only writer of identity IDs."""

    def __init__(self, ids: Iterator[int], box_filter: BoxKalmanFilter, config: IdentityConfig) -> None:
        self._ids, self._box_filter, self._config = ids, box_filter, config
        self._merge_means = partial(merge_means, max_weight=config.long_term_duration)
        self._grouping_time, self._keys = -np.inf, count(1)
        self.whitening = WhiteningTransform(config.whitening)

    def start_tracks(self, table: TrackTable, new_tracks: TrackTable, frame: Frame) -> Array:
        """Append `new_tracks` to `table`, and return their rows."""
        new_tracks.keys[:] = list(islice(self._keys, len(new_tracks)))
        rows = table.append_rows(new_tracks)
        table.is_ambiguous[rows] = self._find_ambiguous_boxes(table, rows, new_tracks.boxes, frame)
        self._link_tracklets(table, rows, new_tracks.boxes, frame)
        return rows

    def extend_tracklets(self, table: TrackTable, rows: Array, boxes: Array, frame: Frame) -> Array:
        """Return the rows in which the tracks matched to `boxes` continue, splitting at overlaps and gaps."""
        config, is_ambiguous = self._config, self._find_ambiguous_boxes(table, rows, boxes, frame)
        is_too_long = frame.time - table.start_times[rows] > config.max_ambiguous_duration
        has_gap = frame.time - table.last_seen_times[rows] > max(config.max_gap, 1.5 * frame.time_delta)
        is_split = np.where(table.is_ambiguous[rows], is_too_long, is_ambiguous) | has_gap
        is_split &= table.identity_ids[rows] > 0
        if not is_split.any():
            return rows
        parents = rows[is_split]
        tracklets = table.select_rows(parents)
        tracklets.start_times[:] = tracklets.last_seen_times[:] = frame.time
        tracklets.tracklet_means[:, -1], tracklets.is_ambiguous = 0, is_ambiguous[is_split]
        tracklets.positions[:] = [replace(position, first_fix=NO_FIX) for position in tracklets.positions]
        children = table.append_rows(tracklets)
        table.is_head[parents] = False
        self._link_tracklets(table, children, boxes[is_split], frame)
        table.link_log_odds[children, parents] = config.grouping.continuity_log_odds
        rows = rows.copy()
        rows[is_split] = children
        return rows

    def finalize_frame(self, table: TrackTable, rows: Array, time: float) -> TrackTable:
        """Record the embeddings of the located `rows`, and return the table, regrouped if that is due."""
        config = self._config
        if len(rows):
            overlaps = compute_iou(table.boxes[rows], table.boxes[rows])
            table.is_duplicate[rows[:, None], rows] |= np.tril(overlaps, -1) > config.duplicate_iou
            detected = rows[table.missed_frame_counts[rows] == 0]
            means, samples = table.tracklet_means[detected], table.last_embeddings[detected]
            self.whitening.add_samples(means, samples)
            table.tracklet_means[detected] = self._merge_means(means, samples)
        is_confirmable = (table.identity_ids == 0) & (table.existence_scores >= config.confirmation_score)
        if len(table) and (is_confirmable.any() or time - self._grouping_time > config.grouping_period):
            return self._regroup_tracklets(self._remove_expired_rows(table, time), time)
        return table

    def _find_ambiguous_boxes(self, table: TrackTable, rows: Array, boxes: Array, frame: Frame) -> Array:
        """Test whether another identity is predicted at the box of each of `rows`."""
        is_recent = frame.time - table.last_seen_times < self._config.occlusion_timeout
        others = np.flatnonzero(table.is_head & (table.identity_ids > 0) & is_recent)
        is_near = compute_iou(get_boxes(table.filter_states[others]), boxes) > self._config.ambiguous_iou
        is_near &= table.identity_ids[others, None] != table.identity_ids[rows]
        is_ambiguous = np.asarray(is_near.any(0))
        gate = compute_position_gate(table.positions[others], boxes[is_ambiguous], frame)
        is_ambiguous[is_ambiguous] = (is_near[:, is_ambiguous] & gate).any(0)
        return is_ambiguous

    def _link_tracklets(self, table: TrackTable, rows: Array, boxes: Array, frame: Frame) -> None:
        earlier = np.flatnonzero(table.last_seen_times < frame.time)
        table.link_log_odds[rows[:, None], earlier] = self._box_filter.compute_motion_log_odds(
            table.filter_states[earlier], frame.time - table.last_seen_times[earlier], boxes, frame.size
        )

    def _remove_expired_rows(self, table: TrackTable, time: float) -> TrackTable:
        ages, ids = time - table.last_seen_times, table.identity_ids
        heads = np.flatnonzero(table.is_head & (ids > 0) & (ages <= self._config.identity_timeout))
        heads = heads[np.argsort(ages[heads], kind="stable")][
            : (ages[heads] == 0).sum() + MAX_LOST_IDENTITIES
        ]
        is_kept = np.where(ids > 0, np.isin(ids, ids[heads]), ages <= self._config.association_timeout)
        return table if is_kept.all() else table.select_rows(np.flatnonzero(is_kept))

    def _regroup_tracklets(self, table: TrackTable, time: float) -> TrackTable:
        self._grouping_time = time
        groups = group_tracklets(table, self.whitening, time, self._config.grouping) if len(table) else []
        self._assign_ids(table, groups)
        groups = [self._merge_final_tracklets(table, rows, time) for rows in groups]
        table.is_head[:] = False
        table.is_head[[max(rows, key=table.last_seen_times.__getitem__) for rows in groups]] = True
        self._separate_keys(table)
        means = (
            reduce(self._merge_means, table.tracklet_means[rows])
            for rows in groups
            if table.identity_ids[rows[0]]
        )
        self.whitening.refit(time, [mean[:-1] for mean in means])
        kept = np.array([row for rows in groups for row in rows], int)
        return (
            table
            if len(kept) == len(table)
            else table.select_rows(kept[np.argsort(table.start_times[kept], kind="stable")])
        )

    def _separate_keys(self, table: TrackTable) -> None:
        """Where a track has been split between identities, leave its key to the newest head alone."""
        heads, used_keys = np.flatnonzero(table.is_head), set()
        for row in heads[np.argsort(-table.last_seen_times[heads])].tolist():
            if table.keys[row] in used_keys:
                table.keys[row] = next(self._keys)
            used_keys.add(table.keys[row])

    def _assign_ids(self, table: TrackTable, groups: list[list[int]]) -> None:
        """Give each group the ID of its oldest tracklet, unless an earlier group has that ID."""
        used_ids, previous_ids = {0}, table.identity_ids.tolist()
        for rows in groups:
            identity_id = next((previous_ids[row] for row in rows if previous_ids[row] not in used_ids), 0)
            if not identity_id and table.existence_scores[rows].max() >= self._config.confirmation_score:
                identity_id = next(self._ids)
            used_ids.add(identity_id)
            table.identity_ids[rows] = identity_id

    def _merge_final_tracklets(self, table: TrackTable, rows: list[int], time: float) -> list[int]:
        """Merge an identity's final tracklets into one, and return its remaining rows.

        Ambiguous tracklets after the last unambiguous one stay open to reassignment.
        """
        ends = table.last_seen_times
        old = sorted(
            (row for row in rows if time - ends[row] > self._config.finalization_delay), key=ends.__getitem__
        )
        unambiguous_count = max(
            (index + 1 for index, row in enumerate(old) if not table.is_ambiguous[row]), default=0
        )
        final = old[: max(unambiguous_count, len(old) - MAX_OPEN_AMBIGUOUS_TRACKLETS, 0)]
        if not final:
            return rows
        *merged, last = final
        if merged:
            table.tracklet_means[last] = reduce(self._merge_means, table.tracklet_means[final])
            table.start_times[last] = table.start_times[final].min()
            fixes = (
                position.first_fix for position in table.positions[final] if position.first_fix is not NO_FIX
            )
            table.positions[last] = replace(table.positions[last], first_fix=next(fixes, NO_FIX))
        for name, fill_value in PAIR_COLUMNS.items():
            getattr(table, name)[last] = fill_value
        return [row for row in rows if row not in merged]
