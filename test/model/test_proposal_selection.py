"""The selection of one proposal in a crop."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from utt_ros.model.proposal_selection import MAX_PROPOSALS, select_proposal

REGION, DISTANT_BOX, EMPTY_BOX = [100, 100, 140, 140], [180, 100, 220, 140], [0, 0, 0, 0]


def run_selection(scores, boxes, excluded_box=EMPTY_BOX, coefficients=(0, 0, 1)):
    inputs = (scores, boxes, REGION, excluded_box, coefficients)
    return select_proposal(*(torch.tensor(values, dtype=torch.float32) for values in inputs))


@pytest.mark.parametrize(
    ("arguments", "expected_box", "expected_scores"),
    [
        ({}, DISTANT_BOX, [0.9, 0.6]),
        ({"coefficients": (0, 0.3, 1)}, REGION, [0.6, 0.9]),
        ({"excluded_box": [215, 135, 230, 150]}, REGION, [0.6, 0]),
    ],
    ids=["score", "distance", "exclusion"],
)
def test_best_peak_is_selected(arguments, expected_box, expected_scores):
    proposal = run_selection([0.6, 0.9], [REGION, DISTANT_BOX], **arguments)
    np.testing.assert_allclose(proposal.box[0], expected_box, atol=1e-3)
    np.testing.assert_allclose(proposal.peak_scores, expected_scores, atol=1e-6)


def test_peak_is_averaged_by_squared_score():
    proposal = run_selection([0.8, 0.4], [REGION, [105, 100, 145, 140]])
    np.testing.assert_allclose(proposal.box[0], [101, 100, 141, 140], atol=1e-3)


def test_size_change_is_damped():
    proposal = run_selection([0.8], [[40, 100, 200, 140]], coefficients=(0, 0, 0.5))
    np.testing.assert_allclose(proposal.box[0], [80, 100, 160, 140], atol=1e-3)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.integers(1, 300), st.integers(0, 1000), st.sampled_from([0, 1]))
def test_proposal_lies_within_the_candidates(candidate_count, seed, max_score):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 200, (candidate_count, 2))
    boxes = np.hstack([corners, corners + random.uniform(1, 60, corners.shape)])
    proposal = run_selection(random.uniform(0, max_score, candidate_count), boxes, coefficients=(0.3, 0.3, 1))
    box = proposal.box[0].numpy()
    assert ((boxes.min(0) - 1e-3 <= box) & (box <= boxes.max(0) + 1e-3)).all()
    assert len(proposal.candidate_boxes) == min(candidate_count, MAX_PROPOSALS)
