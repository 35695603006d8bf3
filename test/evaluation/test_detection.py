import numpy as np
import pytest
from layouts import write_lines
from video_fixtures import write_mot_sequence

from utt_ros.datasets import Labels
from utt_ros.errors import UttError
from utt_ros.evaluation.detection import compute_scores, evaluate_detection, match_detections
from utt_ros.tracking import Detections

BOX = [0, 0, 10, 10]


def test_duplicate_is_false_and_detection_in_ignored_box_is_unscored():
    labels = Labels.from_columns(np.array([BOX, [30, 0, 60, 40]], float), [1, 2], person=True, ignored=[0, 1])
    boxes = np.array([BOX, BOX, [35, 5, 45, 15], [0, 30, 10, 40]], float)
    matches = match_detections(Detections(boxes, np.array([0.5, 0.9, 0.8, 0.7])), labels, (64, 48))
    assert matches.tolist() == [[0.9, 1], [0.7, 0], [0.5, 0]]


def test_average_precision_uses_envelope_at_101_recall_levels():
    scores = compute_scores(np.array([[0.3, 1], [0.9, 1], [0.7, 0]]), 4, min_score=0.6)
    expected = {"AP50": 100 * (26 + 25 * 2 / 3) / 101, "precision": 50, "recall": 25}
    assert scores == pytest.approx(expected)
    assert compute_scores(np.empty((0, 2)), 4, 0.6) == {"AP50": 0, "precision": 0, "recall": 0}


def test_class_is_scored_only_in_sequences_that_label_it(tmp_path):
    write_lines(tmp_path / "a/gt/labels.txt", [["forklift"]])
    sequences = [write_mot_sequence(tmp_path / name, 1, [(1, 1, 1, 1, 10, 10, 1, 1, 1)]) for name in "ab"]
    detections = Detections(np.array([BOX, BOX], float), np.array([0.9, 0.9]), np.array([0, 1]))
    report = evaluate_detection(lambda _: detections, sequences, ["person", "forklift"], 0.6)
    assert report.overall == {"AP50": 100, "precision": 100, "recall": 100}
    with pytest.raises(UttError, match="no box of class 'forklift'"):
        evaluate_detection(lambda _: detections, sequences[1:], ["person", "forklift"], 0.6)
