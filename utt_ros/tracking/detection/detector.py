"""Per-frame detection: the model's own head, fused with a separate detector on keyframes."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, Image, clip_boxes, compute_iou, get_size
from utt_ros.errors import UttError
from utt_ros.model.config import PERSON
from utt_ros.model.files import LabelMap
from utt_ros.runtime.networks import FeatureMaps, Networks
from utt_ros.tracking.detection.detections import MIN_DETECTION_SCORE, Detections
from utt_ros.tracking.detection.keyframes import EncodedImage, Keyframe, KeyframeRunner, KeyframeScheduler
from utt_ros.tracking.detection.lying import SCAN_PHASES, LyingConfig, LyingPersonDetector
from utt_ros.tracking.options import Options

MAX_CANDIDATES = 2000  # per frame, at about ten per object
# DETR's softmax is overconfident: below 0.9 most people are false. This table maps 0.95 to 0.6.
SOFTMAX_CALIBRATION = ((0.0, 0.7, 0.87, 0.95, 0.995, 1.0), (0.0, 0.1, 0.35, 0.6, 0.75, 0.85))


@dataclass(frozen=True)
class DetectorConfig:
    """Tuned values of detection."""

    close_size: float = 0.4  # of the image height; the head is least accurate on larger people
    person_keyframe_scale: float = 0.625  # of the frame size; close people need little resolution
    strong_score: float = 0.5  # separates the detections that stand alone from those that need a track
    same_object_iou: float = 0.4  # between two boxes on one object
    same_box_iou: float = 0.6  # between two detectors' boxes whose scores are combined
    min_refutable_height: float = 0.2  # of the image's mean side; DETR misses many smaller people in a crowd
    lying: LyingConfig = LyingConfig()


class DetectionResult(NamedTuple):
    """One frame's detections."""

    detections: Detections
    max_missed_frames: Array  # for which each may then go undetected
    keyframe: Keyframe | None = None  # if one was fused into `detections`


class Detector:
    """Extracts the classes of `options.classes` from the networks' outputs."""

    def __init__(self, networks: Networks, options: Options, config: DetectorConfig, *, live: bool) -> None:
        self.options, self.config = options, config
        self.labels = [label.strip().lower() for label in options.classes]
        self._head_labels, self._keyframe_labels = networks.head_label_map, networks.detector_label_map
        self._is_keyframe_only = np.array([label not in self._head_labels.labels for label in self.labels])
        self._uses_keyframes = any(label in self._keyframe_labels.labels for label in self.labels)
        scale = 1.0 if self._is_keyframe_only.any() else config.person_keyframe_scale
        decode = partial(self._decode_detections, self._keyframe_labels)
        create_runner = partial(KeyframeRunner, networks, decode, scale, config.strong_score, live=live)
        self._runners = {turns: create_runner() for turns in (0, *SCAN_PHASES)}  # by quarter turns
        self.keyframes = KeyframeScheduler(self._runners[0])
        has_person_keyframes = PERSON in self._keyframe_labels.labels
        self._is_refutable_class = np.array([label == PERSON for label in self.labels]) & has_person_keyframes
        self._lying = None
        if self._is_refutable_class.any() and PERSON in self._head_labels.labels:
            self._lying = LyingPersonDetector(
                networks,
                partial(self._decode_detections, self._head_labels),
                self._runners,
                self.labels.index(PERSON),
                config.lying,
            )
        known_labels = sorted({*self._head_labels.labels, *self._keyframe_labels.labels} - {"", "n/a"})
        for label in self.labels:
            if label not in known_labels:
                matches = get_close_matches(label, known_labels, 1)
                hint = f"did you mean {matches[0]!r}?" if matches else f"it has {', '.join(known_labels)}"
                raise UttError(f"classes: the detector has no label {label!r}; {hint}")

    def detect_objects(
        self, image: Image, features: FeatureMaps, time: float = 0.0, *, scan_lying: bool = True
    ) -> DetectionResult:
        """Return one box per object. `time` identifies the frame in a later `Keyframe`.

        Without `scan_lying`, only the lying people who have already been found are detected.
        """
        interval, current = self.options.key_interval, EncodedImage(image, features, time)
        if self._lying:
            self._lying.start_views(image, interval, scan=scan_lying)
        keyframe = self.keyframes.poll_keyframe(current, interval) if self._uses_keyframes else None
        head = self._decode_detections(self._head_labels, image, *features.candidates)
        detections, max_missed_frames = head, np.zeros(len(head), int)
        if keyframe is not None:
            detections = self._fuse_detections(head, keyframe.detections)
            is_missed = (np.arange(len(detections)) >= len(head)) & self.find_close_boxes(
                detections.boxes, image
            )
            is_missed &= detections.scores >= self.config.strong_score
            max_missed_frames = interval * (2 * self._is_keyframe_only[detections.class_ids] + is_missed)
        if self._lying:
            merged, is_kept = self._lying.resolve_views(current, detections, self.options.new_track_score)
            if len(merged) > len(detections):
                max_missed_frames = np.pad(max_missed_frames, (0, len(merged) - len(detections)))[is_kept]
                detections = merged[is_kept]
        return DetectionResult(detections, max_missed_frames, keyframe)

    def apply_camera_motion(self, camera_motion: Array) -> None:
        """Move the pending keyframes' results by the (2, 3) transform from the previous frame to this one."""
        for runner in self._runners.values():
            runner.apply_camera_motion(camera_motion)

    def close(self) -> None:
        """Wait for the pending keyframes."""
        for runner in self._runners.values():
            runner.close()

    def find_refutable_boxes(self, boxes: Array, class_ids: Array, image: Image) -> Array:
        """Test whether each box would be an upright person whom the keyframe detector seldom misses."""
        widths, heights = get_size(boxes).T
        is_large = heights > self.config.min_refutable_height * np.sqrt(np.prod(image.shape[:2]))
        is_upright = widths <= self.config.lying.min_aspect_ratio * heights
        return np.asarray(is_large & is_upright & self._is_refutable_class[class_ids])

    def find_close_boxes(self, boxes: Array, image: Image) -> Array:
        """Test whether each box is large enough to be a seated, lying or truncated person."""
        return np.asarray(get_size(boxes).max(-1) > self.config.close_size * image.shape[0])

    def _decode_detections(
        self, label_map: LabelMap, image: Image, scores: Array, boxes: Array
    ) -> Detections:
        class_ids = np.flatnonzero([label in label_map.labels for label in self.labels])
        class_scores = scores[:, [label_map.labels.index(self.labels[class_id]) for class_id in class_ids]]
        if label_map.softmax:
            class_scores = np.interp(class_scores, *SOFTMAX_CALIBRATION)
        rows, columns = np.nonzero(class_scores > MIN_DETECTION_SCORE)
        detections = Detections(
            clip_boxes(boxes[rows], image.shape[1], image.shape[0]),
            class_scores[rows, columns],
            class_ids[columns],
        )
        detections = detections[get_size(detections.boxes).min(-1) >= 2]
        return detections[np.argsort(-detections.scores)[:MAX_CANDIDATES]].merge_duplicates()

    def _fuse_detections(self, head: Detections, keyframe: Detections) -> Detections:
        """Combine the scores of matching boxes as independent evidence, and append the unmatched boxes."""
        overlaps = compute_iou(head.boxes, keyframe.boxes) * (head.class_ids[:, None] == keyframe.class_ids)
        keyframe_scores = ((overlaps > self.config.same_box_iou) * keyframe.scores).max(1, initial=0)
        scores = head.scores + keyframe_scores - head.scores * keyframe_scores
        unmatched = keyframe[~(overlaps > self.config.same_object_iou).any(0)]
        return Detections(head.boxes, scores, head.class_ids).concatenate(unmatched)
