"""Merging of duplicate detections."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.box_strategies import box_arrays

from utt_ros.boxes import compute_area
from utt_ros.tracking import Detections

seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(box_arrays, st.randoms(use_true_random=False))
def test_merge_duplicates_ignores_repeated_detections(boxes, random):
    scores = np.array(random.sample(range(20, 100), len(boxes))) / 100
    once = Detections(boxes, scores)
    merged, twice = once.merge_duplicates(), once.concatenate(once).merge_duplicates()
    np.testing.assert_allclose(twice.boxes, merged.boxes, atol=1e-3)
    assert merged.scores[0] == scores.max()
    assert (compute_area(merged.boxes) > 0).all()
