"""Which candidates continue the target, and the probability that they then need."""

import numpy as np
import pytest

from utt_ros.tracking.target.candidates import Candidate
from utt_ros.tracking.target.config import TargetConfig
from utt_ros.tracking.target.continuity import Continuity
from utt_ros.tracking.target.track_history import TrackRecord

EXPECTED_BOX, OTHER_BOX = np.float32([[100, 50, 140, 160], [150, 50, 190, 160]])
TRACK_KEY = 7


@pytest.mark.parametrize(
    ("track_boxes", "expected"),
    [([], True), ([EXPECTED_BOX], False), ([EXPECTED_BOX - 90], True)],
    ids=["undetected", "stayed", "left"],
)
def test_search_continues_across_a_jump_unless_the_track_stayed(track_boxes, expected):
    jumped = Candidate(OTHER_BOX, TrackRecord(), search=object())
    candidates = [jumped, *(Candidate(box, TrackRecord(), TRACK_KEY) for box in track_boxes)]
    continuity = Continuity(TargetConfig(), TRACK_KEY)
    assert continuity.is_continued_by(jumped, candidates, EXPECTED_BOX, was_missed=False) == expected


def test_keep_threshold_rises_only_after_a_long_overlap_with_another_track():
    candidates = [Candidate(EXPECTED_BOX, TrackRecord(), TRACK_KEY), Candidate(OTHER_BOX, TrackRecord(), 8)]
    continuity, thresholds = Continuity(TargetConfig(), TRACK_KEY), []
    for _ in range(30):
        continuity.decay(0.1, switch_rate=2.0, is_unobserved=False)
        thresholds.append(continuity.get_keep_threshold(candidates))
    assert thresholds[:4] == [TargetConfig.keep_threshold] * 4
    assert thresholds == sorted(thresholds)
    assert thresholds[-1] == pytest.approx(TargetConfig.unlinked_keep_threshold, abs=0.01)
    assert continuity.get_keep_threshold(candidates[:1]) == TargetConfig.keep_threshold
