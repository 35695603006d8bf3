"""Detection of lying people, who are upright in one of the image's two rotations by 90°.

The detection head scans each rotated view periodically. It takes too many cars and animals for people there,
so the keyframe detector verifies a new candidate in the same view. The head then runs on that view in every
frame, until it has missed the verified people for one key interval.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from utt_ros.boxes import Array, Image, compute_area, compute_intersection, compute_iou, get_size, stack_boxes
from utt_ros.runtime.networks import Networks
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.detection.keyframes import EncodedImage, KeyframeRunner

# Anticlockwise quarter turns -> the fraction of `key_interval` at which that view is scanned.
SCAN_PHASES = {1: 0.25, -1: 0.75}


@dataclass(frozen=True)
class LyingConfig:
    """Tuned values of the detection of lying people."""

    min_aspect_ratio: float = 1.2  # width / height; the unrotated image serves narrower people better
    min_candidate_score: float = 0.45  # of the head, from which a verification is worth its time
    min_verified_score: float = 0.3  # of the head, on a person who has been verified
    continuation_iou: float = 0.3  # with a verified person's last box
    verification_interval: int = 3  # scans of a view from one verification to the next; bounds their cost
    min_conflict_overlap: float = 0.6  # of the smaller box's area, from which two boxes show one person
    min_conflict_height: float = 0.5  # of the taller box; a shorter one can be someone in the distance
    verified_margin: float = 0.2  # added to a lying person's score in a conflict with a part of them


@dataclass
class _View:
    """The state of one rotation."""

    verifier: KeyframeRunner
    boxes: Array  # of the verified people when last detected
    last_detection_index: int = 0  # of that frame
    next_verification_index: int = 0  # of the first frame in which the verifier may start


class LyingPersonDetector:
    """`decode` converts the head's outputs. `verifiers` has a keyframe runner for each rotation."""

    def __init__(
        self,
        networks: Networks,
        decode: Callable[[Image, Array, Array], Detections],
        verifiers: dict[int, KeyframeRunner],
        person_class_id: int,
        config: LyingConfig,
    ) -> None:
        self._networks, self._decode, self._config = networks, decode, config
        self._person_class_id = person_class_id
        self._views = {turns: _View(verifiers[turns], stack_boxes([])) for turns in SCAN_PHASES}
        self._frame_index, self._interval = -1, 1
        self._outputs: dict[int, Sequence[Array]] = {}

    def start_views(self, image: Image, interval: int, *, scan: bool) -> None:
        """Start the head on each view that has a verified person, or whose `scan` is due.

        A scan is due in the first frame, and then once in `interval` frames.
        """
        index = self._frame_index = self._frame_index + 1
        self._interval = interval
        self._outputs = {
            turns: self._networks.detect_rotated(image, turns)
            for turns, phase in SCAN_PHASES.items()
            if len(self._views[turns].boxes)
            or (scan and (index == 0 or index % interval == int(phase * interval)))
        }

    def resolve_views(
        self, current: EncodedImage, upright: Detections, min_new_score: float
    ) -> tuple[Detections, Array]:
        """Return `upright` followed by the lying people, and a mask of each person's best box."""
        if not self._outputs and all(view.verifier.is_idle for view in self._views.values()):
            return upright, np.ones(len(upright), bool)
        groups = {turns: self._detect_people(current, turns, upright, min_new_score) for turns in self._views}
        merged = reduce(Detections.concatenate, (group for group in groups.values() if group), upright)
        row_turns = np.repeat([0, *groups], [len(upright), *map(len, groups.values())])
        is_kept = self._select_best_boxes(merged, row_turns) if len(merged) > len(upright) else row_turns == 0
        for turns, view in self._views.items():
            if len(boxes := merged.boxes[is_kept & (row_turns == turns)]):
                view.boxes, view.last_detection_index = boxes, self._frame_index
            elif self._frame_index - view.last_detection_index >= self._interval:
                view.boxes = boxes
        return merged, is_kept

    def _select_best_boxes(self, detections: Detections, row_turns: Array) -> Array:
        """Apply non-maximum suppression between the views of `row_turns`, and return the kept rows' mask."""
        heights = get_size(detections.boxes)[:, 1]
        is_conflict = self._find_conflicts(detections, detections) & (row_turns[:, None] != row_turns)
        # An upright box that is taller than a lying one is no part of it, and can be another person.
        is_taller = (row_turns == 0) & (heights > heights[:, None])
        is_conflict &= ~(is_taller | is_taller.T)
        priorities = detections.scores + self._config.verified_margin * (row_turns != 0)
        is_kept = np.zeros(len(detections), bool)
        for row in np.argsort(-priorities, kind="stable"):
            is_kept[row] = not is_conflict[row, is_kept].any()
        return is_kept

    def _detect_people(
        self, current: EncodedImage, turns: int, upright: Detections, min_new_score: float
    ) -> Detections:
        """Return the verified people of one view, and start a verification if it has another candidate."""
        config, view = self._config, self._views[turns]
        keyframe = view.verifier.poll_keyframe(current)
        people = upright[:0]
        if turns in self._outputs:
            candidates = self._select_lying(
                self._decode(current.image, *self._outputs[turns]), config.min_verified_score
            )
            is_verified = (compute_iou(candidates.boxes, view.boxes) >= config.continuation_iou).any(1)
            is_outscored = self._find_conflicts(candidates, upright) & (
                candidates.scores[:, None] + config.verified_margin < upright.scores
            )
            is_new = ~is_verified & ~is_outscored.any(1) & (candidates.scores >= config.min_candidate_score)
            if is_new.any() and view.verifier.is_idle and self._frame_index >= view.next_verification_index:
                view.next_verification_index = (
                    self._frame_index + config.verification_interval * self._interval
                )
                keyframe = view.verifier.start_keyframe(current, turns) or keyframe
            people = candidates[is_verified]
        if keyframe is None:
            return people
        return people.concatenate(self._select_lying(keyframe.detections, min_new_score)).merge_duplicates()

    def _select_lying(self, detections: Detections, min_score: float) -> Detections:
        widths, heights = get_size(detections.boxes).T
        is_lying = (widths > self._config.min_aspect_ratio * heights) & (detections.scores >= min_score)
        return detections[is_lying & (detections.class_ids == self._person_class_id)]

    def _find_conflicts(self, first: Detections, second: Detections) -> Array:
        """Test for each pair whether one box is the other, or a part of it such as the head and torso."""
        config = self._config
        areas = (compute_area(first.boxes), compute_area(second.boxes))
        heights = (get_size(first.boxes)[:, 1], get_size(second.boxes)[:, 1])
        overlaps = compute_intersection(first.boxes, second.boxes) / np.minimum.outer(*areas)
        return np.asarray(
            (overlaps >= config.min_conflict_overlap)
            & (np.minimum.outer(*heights) >= config.min_conflict_height * np.maximum.outer(*heights))
            & (first.class_ids[:, None] == second.class_ids)
        )
