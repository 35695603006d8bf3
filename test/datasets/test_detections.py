"""Reading and score normalization of MOTChallenge detection files."""

import pytest
from layouts import write_lines

from utt_ros.datasets.detections import read_detections
from utt_ros.errors import UttError


def read_scores(tmp_path, *frame_scores):
    write_lines(
        tmp_path / "det.txt", [(frame, -1, 11, 21, 5, 6, score, -1, -1, -1) for frame, score in frame_scores]
    )
    detections = read_detections(tmp_path / "det.txt")
    return [score for frame in sorted(detections) for score in detections[frame][1]]


def test_detections_convert_origin_and_default_to_empty_frames(tmp_path):
    write_lines(tmp_path / "det.txt", [(2, -1, 11, 21, 5, 6, 0.5)])
    detections = read_detections(tmp_path / "det.txt")
    assert detections[2][0].tolist() == [[10, 20, 15, 26]]
    assert (detections[1][0].shape, detections[1][1].shape) == ((0, 4), (0,))


def test_detection_probabilities_are_unchanged(tmp_path):
    assert read_scores(tmp_path, (2, 0.9), (1, 0.05), (2, 1)) == pytest.approx([0.05, 0.9, 1])


def test_missing_detection_scores_become_one(tmp_path):
    assert read_scores(tmp_path, (1, -1), (2, -1)) == [1, 1]


def test_unnormalized_scores_are_scaled_by_running_maximum(tmp_path):
    rows = (1, 80), (1, 10), (2, -0.4), (3, 640), (3, 80)
    assert read_scores(tmp_path, *rows) == pytest.approx([1, 0.5, 0, 1, 0.5])


def test_empty_detections_file_is_rejected(tmp_path):
    with pytest.raises(UttError, match="contains no detections"):
        read_scores(tmp_path)
