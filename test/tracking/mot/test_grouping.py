"""Clustering of tracklets into identities, on synthetic embeddings."""

import itertools
from dataclasses import fields

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.scripted_networks import ScriptedObject, ScriptRunner

from utt_ros.tracking.geometry.position_state import NO_POSITION
from utt_ros.tracking.mot.grouping import GroupingConfig, group_tracklets
from utt_ros.tracking.mot.identity_manager import IdentityManager
from utt_ros.tracking.mot.track_table import TrackTable
from utt_ros.tracking.reid.whitening import WhiteningConfig, WhiteningTransform

CONFIG = GroupingConfig()
EMBEDDINGS = np.eye(8, dtype=np.float32)
FIRST, SECOND = EMBEDDINGS[:2]


def compute_groups(tracklets, parents=None, ambiguous_rows=()):
    """Group `(embedding, start_time, end_time)` tracklets. `parents` maps a row to its predecessor."""
    count = len(tracklets)
    table = TrackTable(**{column.name: np.zeros(count) for column in fields(TrackTable)})
    embeddings, table.start_times, table.last_seen_times = (
        np.array(column, float) for column in zip(*tracklets, strict=True)
    )
    table.is_ambiguous = np.isin(range(count), ambiguous_rows)
    table.tracklet_means = np.c_[embeddings, np.where(table.is_ambiguous, 0.01, 1)]
    table.positions, table.is_duplicate = np.full(count, NO_POSITION), np.zeros((count, count), bool)
    table.link_log_odds = np.full((count, count), np.nan)
    for row, parent in (parents or {}).items():
        table.link_log_odds[row, parent] = CONFIG.continuity_log_odds
    return group_tracklets(table, WhiteningTransform(WhiteningConfig()), table.last_seen_times.max(), CONFIG)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 4)), min_size=1, max_size=12))
def test_groups_partition_tracklets_and_never_join_coexisting_ones(rows):
    groups = compute_groups(
        [(EMBEDDINGS[person], start, start + duration) for person, start, duration in rows]
    )
    assert sorted(itertools.chain(*groups)) == list(range(len(rows)))
    for group in groups:
        for first, second in itertools.combinations((rows[row] for row in group), 2):
            assert first[1] + first[2] < second[1] or second[1] + second[2] < first[1]
            assert first[0] == second[0]


def test_identity_switch_in_a_crossing_is_undone():
    blend = (FIRST + SECOND) / 2
    tracklets = [
        (FIRST, 0, 2),
        (SECOND, 0, 2),
        (blend, 2.1, 2.6),
        (blend, 2.1, 2.6),
        (SECOND, 2.7, 4),
        (FIRST, 2.7, 4),
    ]
    groups = compute_groups(tracklets, {2: 0, 3: 1, 4: 2, 5: 3}, ambiguous_rows=[2, 3])
    assert any({0, 5} <= set(group) for group in groups)
    assert any({1, 4} <= set(group) for group in groups)


def test_tracklet_between_two_lookalikes_joins_neither():
    assert compute_groups([(FIRST, 0, 2), (FIRST, 4, 5)]) == [[0, 1]]
    assert len(compute_groups([(FIRST, 0, 2), (FIRST, 4, 5), (FIRST, 4, 5)])) == 3


def test_table_stays_small_as_people_pass(monkeypatch):
    row_counts, finalize_frame = [], IdentityManager.finalize_frame

    def record_row_count(manager, table, *arguments):
        row_counts.append(len(table))
        return finalize_frame(manager, table, *arguments)

    monkeypatch.setattr(IdentityManager, "finalize_frame", record_row_count)
    runner = ScriptRunner(frame_rate=2)
    for index in range(400):
        tracks = runner.run_frame(ScriptedObject(f"person {index}", 30 + 65 * (index % 5)))
    assert max(track.id for track in tracks) > 300
    assert max(row_counts) < 40
