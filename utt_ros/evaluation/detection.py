"""Detection scores for each class, on single frames."""

from collections.abc import Callable, Iterable

import numpy as np

from utt_ros.boxes import Array, Image, clip_boxes, compute_area, compute_intersection, compute_iou
from utt_ros.datasets import Labels, Sequence
from utt_ros.errors import UttError
from utt_ros.evaluation.report import EvaluationReport, Scores
from utt_ros.runtime.networks import Networks
from utt_ros.tracking import Detections, Options
from utt_ros.tracking.detection.detector import Detector, DetectorConfig

MATCH_IOU = 0.5
_MIN_IGNORED_FRACTION = 0.5  # of an unmatched detection's area inside an ignored box, to leave it unscored
_RECALL_LEVELS = np.linspace(0, 1, 101)  # COCO's


def create_frame_detector(options: Options) -> Callable[[Image], Detections]:
    """Return a function that detects `options.classes` as the tracker does in its first frame."""
    networks = Networks(options.model, options.backend, options.key_detector)

    def detect_objects(image: Image) -> Detections:
        detector = Detector(networks, options, DetectorConfig(), live=False)
        return detector.detect_objects(image, networks.encode_frame(image))[0]

    return detect_objects


def evaluate_detection(
    detect_objects: Callable[[Image], Detections],
    sequences: Iterable[Sequence],
    class_names: list[str],
    min_score: float,
    every: int = 1,
) -> EvaluationReport:
    """Score each class on every `every`th frame of the sequences that label it.

    Precision and recall count the detections with `min_score` or more. The overall scores are the means.
    """
    matches: dict[str, list[Array]] = {name: [] for name in class_names}
    instance_counts = dict.fromkeys(class_names, 0)
    for sequence in (sequence for sequence in sequences if sequence.is_labelled):
        for index, image in enumerate(sequence.frames()):
            if index % every:
                continue
            detections, labels = detect_objects(image), sequence.labels(index)
            for name in sequence.labelled_classes.intersection(class_names):
                class_labels = labels[labels.class_names == name]
                class_detections = detections[detections.class_ids == class_names.index(name)]
                matches[name].append(match_detections(class_detections, class_labels, image.shape[1::-1]))
                instance_counts[name] += int(class_labels.is_instance.sum())
    for name, instance_count in instance_counts.items():
        if not instance_count:
            raise UttError(f"the scored frames have no box of class {name!r}; omit it from --classes")
    scores = {
        name: compute_scores(np.concatenate(rows), instance_counts[name], min_score)
        for name, rows in matches.items()
    }
    overall = {
        key: float(np.mean([class_scores[key] for class_scores in scores.values()]))
        for key in scores[class_names[0]]
    }
    return EvaluationReport(overall, scores)


def match_detections(detections: Detections, labels: Labels, image_size: tuple[int, ...]) -> Array:
    """Match one class's detections greedily by score. Return rows (N, 2) of score and 1 if it is correct."""
    detections, boxes = detections[np.argsort(-detections.scores)], clip_boxes(labels.boxes, *image_size)
    overlaps = compute_iou(detections.boxes, boxes[labels.is_instance])
    is_correct = np.zeros(len(detections), bool)
    for index, row in enumerate(overlaps):
        if row.max(initial=0) >= MATCH_IOU:
            is_correct[index], overlaps[:, row.argmax()] = True, 0
    ignored_areas = compute_intersection(detections.boxes, boxes[~labels.is_instance]).max(1, initial=0)
    is_scored = is_correct | (ignored_areas < _MIN_IGNORED_FRACTION * compute_area(detections.boxes))
    return np.column_stack([detections.scores, is_correct])[is_scored]


def compute_scores(matches: Array, instance_count: int, min_score: float) -> Scores:
    """Summarize the rows of `match_detections`, for a class with `instance_count` labelled boxes."""
    scores, is_correct = matches[np.argsort(-matches[:, 0], kind="stable")].T
    correct_counts = is_correct.cumsum()
    precisions = np.append(correct_counts / np.arange(1, len(scores) + 1), 0)
    envelope = np.maximum.accumulate(precisions[::-1])[::-1]
    accepted = is_correct[scores >= min_score]
    return {
        "AP50": float(
            100 * envelope[np.searchsorted(correct_counts / instance_count, _RECALL_LEVELS)].mean()
        ),
        "precision": float(100 * accepted.sum() / max(len(accepted), 1)),
        "recall": float(100 * accepted.sum() / instance_count),
    }
