"""Matching of tracks to detections."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from utt_ros.tracking.mot.association import AssociationConfig, match_detections, solve_assignment

seeded = settings(derandomize=True, deadline=None, database=None)
gain_matrices = arrays(float, st.tuples(st.integers(1, 4), st.integers(1, 4)), elements=st.floats(-1, 1))


@seeded
@given(gain_matrices)
def test_assignment_is_one_to_one_and_optimal(gains):
    matches = solve_assignment(gains)
    assert len(set(matches.values())) == len(matches)
    assert all(gains[pair] > 0 for pair in matches.items())
    square = np.pad(np.maximum(gains, 0), [(0, 4 - side) for side in gains.shape])
    max_gain = max(square[range(4), order].sum() for order in itertools.permutations(range(4)))
    assert sum(gains[pair] for pair in matches.items()) == pytest.approx(max_gain)


def test_strong_detection_is_matched_before_weak_one_with_higher_gain():
    gains, ious = np.array([[0.3, 0.9], [0.1, 0.2]]), np.full((2, 2), 0.8)
    assert match_detections(gains, ious, np.array([True, False]), AssociationConfig()) == {0: 0, 1: 1}
    assert match_detections(gains, ious / 2, np.array([True, False]), AssociationConfig()) == {0: 0}
