"""The one owner of the question "is this the target?", for people and objects alike."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import (
    Array,
    clip_boxes,
    compute_area,
    compute_intersection,
    compute_iou,
    compute_max_iou,
    find_boxes_in_view,
    find_truncated_edges,
    from_center_size,
    get_center,
    get_size,
    stack_boxes,
)
from utt_ros.tracking.clock import MAX_FRAME_INTERVAL
from utt_ros.tracking.frame import Frame, compute_box_scale
from utt_ros.tracking.geometry.position_state import NO_POSITION
from utt_ros.tracking.localization import (
    compute_position_gate,
    find_unreachable_starts,
    update_positions,
)
from utt_ros.tracking.mot.box_filter import get_boxes, rescale_states
from utt_ros.tracking.mot.camera_motion import NO_MOTION
from utt_ros.tracking.mot.multi_object_tracker import restore_truncated_widths
from utt_ros.tracking.mot.snapshot import NO_TRACKS, TrackSnapshot
from utt_ros.tracking.reporting import OBJECT_LABEL, PREDICTION_TIMEOUT, TrackEstimate
from utt_ros.tracking.results import TargetState
from utt_ros.tracking.target.appearance_model import AppearanceModel
from utt_ros.tracking.target.candidates import MIN_RESPONSE, Candidate, CandidateFinder
from utt_ros.tracking.target.continuity import Continuity
from utt_ros.tracking.target.contrast import is_blank_box
from utt_ros.tracking.target.crop_gallery import create_person_crop
from utt_ros.tracking.target.evidence import Evidence, compute_probabilities
from utt_ros.tracking.target.protocol import Decision, TargetContext
from utt_ros.tracking.target.single_object_tracker import PendingSearch, SearchResult
from utt_ros.tracking.target.track_history import compute_switch_rates


class _Prior(NamedTuple):
    """What is expected of the target in a frame, before looking at it."""

    box: Array
    elapsed: float  # seconds since the previous decision
    was_missed: bool  # in the previous frame
    is_recent: bool  # it is expected at `box`, and not anywhere in the image
    is_near: bool  # it is recent, and `box` is in view


class TargetTracker:
    """Implements `Target`. It starts as an object, and becomes a person once bound to one."""

    def __init__(self, context: TargetContext, frame: Frame, box: Array) -> None:
        networks, self._evidence_model, config, self._person_class_id = context
        self._config = config
        self._finder, self._continuity = CandidateFinder(networks, config, frame, box), Continuity(config)
        self._filter_state = config.box_filter.create_states(box[None])
        self._time = self._decision_time = self._start_time = frame.time
        self._was_truncated = bool(find_truncated_edges(box, *frame.size)[1::2].any())
        self._search_box = box  # follows the search even while that is not accepted
        self._hint_box: Array | None = None  # the last frame's best candidate, if it was a track or ambiguous
        self._is_confident = self._is_isolated = self._is_covered = False  # at the last decision
        self._fits_motion_model = True  # False while the Kalman filter mispredicts the accepted boxes
        self._is_search_box = False  # `box` is from the search, and not a track's or the selection
        self._pending: tuple[_Prior, PendingSearch | None] | None = None  # from `start_update`
        self.image_size = frame.size
        self.class_id: int | None = None
        self.box, self.score, self.stamp, self.last_seen_time = box, 1.0, frame.stamp, frame.time
        (self.position,) = update_positions([NO_POSITION], box[None], frame, [False])
        self.state, self.probability = TargetState.FOLLOWING, 1.0
        self.candidate_identity_ids: tuple[int, ...] = ()
        self.decision: Decision | None = None
        if is_blank_box(frame.image, box):
            self.state, self.probability, self.last_seen_time = (
                TargetState.SEARCHING,
                0.0,
                frame.time - MAX_FRAME_INTERVAL,
            )

    @property
    def is_person(self) -> bool:
        return self._finder.is_person

    @property
    def can_be_lying(self) -> bool:
        width, height = get_size(self.box)
        return self.is_person and bool(width > height)

    @property
    def crops(self) -> list[Array]:
        return [crop.pixels for crop in self._finder.appearance.crops]

    @property
    def appearance(self) -> AppearanceModel:
        return self._finder.appearance

    @property
    def track_key(self) -> int:
        return self._continuity.track_key

    @property
    def predicted_box(self) -> Array:
        return np.asarray(get_boxes(self._filter_state)[0])

    def get_max_track_interval(self, detected_boxes: Array) -> float:
        config = self._config
        if self.is_person:  # fewer decisions while the identity is uncertain let more strangers through
            return config.person_track_interval if self._is_confident else 0.0
        width, height = get_size(self.box)
        if self._can_become_person() and (height > width or self._was_truncated):
            is_detected = compute_max_iou(self.box, detected_boxes) >= config.duplicate_iou
            return 0.0 if is_detected else config.recognition_track_interval
        return config.object_track_interval

    def reset_position(self) -> None:
        self.position = NO_POSITION

    def bind_track(self, frame: Frame, tracks: TrackSnapshot, row: int) -> None:
        """Record that the selection was the track at `row` of `tracks`, in the selected `frame`."""
        self.class_id, self.position = int(tracks.class_ids[row]), tracks.positions[row]
        if self.class_id == self._person_class_id:
            self._bind_person(frame, tracks, row, -inf)

    def recognize_person(self, frame: Frame, tracks: TrackSnapshot) -> None:
        """Bind the person at the target's box, if there is one who matches the selected crop."""
        if not self._can_become_person():
            return
        is_person = (tracks.class_ids == self._person_class_id) & (tracks.last_seen_times == frame.time)
        overlaps, config = compute_iou(self.box[None], tracks.boxes)[0] * is_person, self._config
        # A truncated selection covers only part of the person.
        if overlaps.max(initial=0) >= (
            config.duplicate_iou if self._was_truncated else config.same_object_iou
        ):
            self._bind_person(frame, tracks, int(overlaps.argmax()), config.recognition_similarity)

    def propagate(self, frame: Frame) -> bool:
        """Locate a person by the search alone. If that fails, change nothing and return False."""
        if frame.size != self.image_size or not frame.image_state.is_valid:
            return False
        result = self._finder.start_near_search(frame, self.box)()
        if (
            min(result.confidence, compute_max_iou(result.box, self.box))
            < self._config.propagation_confidence
        ):
            return False
        if not compute_position_gate([self.position], result.box[None], frame)[0, 0]:
            return False
        self._predict_motion(frame, NO_MOTION)
        self._set_box(frame, result, is_continued=True)
        if self._is_isolated:
            self._finder.update_search_model(frame)
        return True

    def start_update(self, frame: Frame, timeout: float, camera_motion: Array = NO_MOTION) -> None:
        if frame.time <= self._time:  # it has been started, or this is the selected frame itself
            return
        prior, search = self._compute_prior(frame, camera_motion if self.is_person else NO_MOTION), None
        self._is_confident = self._is_isolated = False
        self.probability, self.candidate_identity_ids = 0.0, ()
        if frame.time - self.last_seen_time > timeout and not prior.is_recent:
            self.state = TargetState.TIMED_OUT
        elif not frame.image_state.is_valid:
            self.state = TargetState.IMAGE_INVALID
        elif prior.is_near:
            search = self._finder.start_near_search(frame, prior.box)
        else:
            search = self._finder.start_global_search(frame, self.box, self._hint_box)
        self._pending = prior, search

    def update(self, frame: Frame, tracks: TrackSnapshot, timeout: float) -> "TargetTracker":
        """Decide which candidate, if any, is the target. The search ends after `timeout` seconds."""
        self.start_update(frame, timeout)
        if self._pending is not None:
            (prior, search), self._pending = self._pending, None
            people = (
                tracks.select_rows(tracks.class_ids == self._person_class_id) if self.is_person else NO_TRACKS
            )
            self._decay_continuity(people, prior)
            if search is not None:
                candidates = self._find_candidates(frame, people, prior, search())
                if not self._accept_best_candidate(frame, candidates, prior):
                    self._reject_candidates(candidates, prior)
        if self.state == TargetState.FOLLOWING:
            self.recognize_person(frame, tracks)
        return self

    def find_identity(self, frame: Frame, tracks: TrackSnapshot) -> int:
        is_located = (tracks.last_seen_times == frame.time) & (tracks.identity_ids > 0)
        overlaps = compute_iou(self.box[None], tracks.boxes)[0] * (
            is_located & (tracks.class_ids == self.class_id)
        )
        if self.state != TargetState.FOLLOWING or overlaps.max(initial=0) < self._config.overlap_iou:
            return 0
        return int(tracks.identity_ids[(overlaps * (1 + (tracks.keys == self.track_key))).argmax()])

    def get_selection_error(self, time: float, timeout: float, *, is_followed: bool) -> str:
        age = time - self.last_seen_time
        if age > max(timeout, PREDICTION_TIMEOUT):
            return f"was last seen {age:.1f} s ago; reacquire_timeout is {timeout:g} s"
        if is_followed and age >= PREDICTION_TIMEOUT:
            return "is LOST and already being searched for; select a box or a visible ID"
        return ""

    def get_estimate(self, track_id: int, frame: Frame, labels: Sequence[str]) -> TrackEstimate:
        label = OBJECT_LABEL if self.class_id is None else labels[self.class_id]
        scale = compute_box_scale(self.image_size, frame.size)
        box, predicted_box = self._get_reported_boxes(np.array([self.box, self.predicted_box]) * scale, frame)
        return TrackEstimate(
            track_id, label, box, predicted_box, self.score, self.last_seen_time, self.stamp, self.position
        )

    def _get_reported_boxes(self, boxes: Array, frame: Frame) -> Array:
        return self._finder.restore_framing(boxes, frame.size) if self._is_search_box else boxes

    def _can_become_person(self) -> bool:
        config = self._config
        timeout = config.truncated_recognition_timeout if self._was_truncated else config.recognition_timeout
        return self.class_id is None and self._time - self._start_time <= timeout

    def _bind_person(self, frame: Frame, tracks: TrackSnapshot, row: int, min_similarity: float) -> None:
        finder = self._finder
        if finder.bind_person(frame, tracks.boxes[row], min_similarity):
            self.class_id = self._person_class_id
            self._continuity = Continuity(self._config, int(tracks.keys[row]), int(tracks.identity_ids[row]))
            others = tracks.select_rows((tracks.class_ids == self.class_id) & (tracks.keys != self.track_key))
            finder.learn_distractors(
                frame, finder.create_track_candidates(frame, others, self.box, 0), self.box
            )

    def _predict_motion(self, frame: Frame, camera_motion: Array) -> None:
        if frame.size != self.image_size:
            scale = compute_box_scale(self.image_size, frame.size)
            self.box, self._search_box, self._hint_box = self.box * scale, self._search_box * scale, None
            self._filter_state = rescale_states(self._filter_state, scale)
        is_unobserved, elapsed = np.array([self.last_seen_time < self._time]), frame.time - self._time
        self._filter_state = self._config.box_filter.predict(
            self._filter_state, is_unobserved, elapsed, camera_motion
        )
        self._time, self.image_size, self.decision = frame.time, frame.size, None

    def _compute_prior(self, frame: Frame, camera_motion: Array) -> _Prior:
        """Advance the Kalman filter to `frame`."""
        was_missed = self.last_seen_time < self._time or frame.time - self._time > MAX_FRAME_INTERVAL
        elapsed, self._decision_time = frame.time - self._decision_time, frame.time
        self._predict_motion(frame, camera_motion)
        box = self._search_box
        if self.is_person:  # never the unaccepted search box, which can drift onto a stranger
            box = (
                from_center_size(get_center(self.predicted_box), get_size(self.box))
                if self._fits_motion_model
                else self.box
            )
        is_recent = not was_missed or frame.time - self.last_seen_time < PREDICTION_TIMEOUT
        is_near = is_recent and bool(find_boxes_in_view(box, frame.size))
        return _Prior(box, elapsed, was_missed, is_recent, is_near)

    def _decay_continuity(self, people: TrackSnapshot, prior: _Prior) -> None:
        other_boxes = people.predicted_boxes[(people.keys != self.track_key) & (people.identity_ids > 0)]
        switch_rate = float(compute_switch_rates(prior.box[None], other_boxes, self._config).max(initial=0))
        self._continuity.decay(prior.elapsed, switch_rate=switch_rate, is_unobserved=prior.was_missed)

    def _find_candidates(
        self, frame: Frame, people: TrackSnapshot, prior: _Prior, result: SearchResult
    ) -> list[Candidate]:
        finder, hint_boxes = self._finder, [] if self._hint_box is None else [self._hint_box]
        candidates = finder.create_track_candidates(frame, people, prior.box, prior.elapsed)
        if prior.is_near and result.confidence >= MIN_RESPONSE:
            self._search_box = result.box
        finder.add_search_result(frame, candidates, result, prior.elapsed, is_near=prior.is_near)
        priority_boxes = stack_boxes([prior.box, *people.boxes[people.keys == self.track_key], *hint_boxes])
        finder.embed_candidates(frame, candidates, priority_boxes)
        if frame.geometry is not None and self.is_person:
            self._exclude_unreachable(frame, candidates, people)
        return candidates

    def _exclude_unreachable(self, frame: Frame, candidates: list[Candidate], people: TrackSnapshot) -> None:
        boxes = stack_boxes([candidate.box for candidate in candidates])
        gate = compute_position_gate([self.position], boxes, frame, inf)[0]
        unreachable_keys = people.keys[
            find_unreachable_starts(self.position, people.positions) | people.is_picture
        ]
        for candidate, is_reachable in zip(candidates, gate, strict=True):
            is_gated_by_association = 0 < candidate.track_key == self.track_key
            if not is_gated_by_association and (not is_reachable or candidate.track_key in unreachable_keys):
                candidate.record.exclusion = 1.0

    def _rank_candidates(
        self, frame: Frame, candidates: list[Candidate], prior: _Prior
    ) -> tuple[Candidate, Evidence, float]:
        """Return the best of N >= 1 candidates, with its evidence and its probability.

        `self.probability` also counts the candidates that overlap it.
        """
        config, boxes = self._config, stack_boxes([candidate.box for candidate in candidates])
        motion = np.zeros(len(boxes))
        if self.is_person:  # the Kalman filter's noise model is of a walking person
            absence = np.array([frame.time - self.last_seen_time])
            log_odds = config.box_filter.compute_motion_log_odds(
                self._filter_state, absence, boxes, frame.size
            )
            motion = log_odds[:, 0] / config.box_filter.max_motion_log_odds
        evidence = np.column_stack(self._continuity.compute_evidence(candidates, prior.box, motion))
        self.decision = Decision(boxes, evidence, self.is_person)
        weights = self._evidence_model.person if self.is_person else self._evidence_model.object
        probabilities = compute_probabilities(evidence @ weights)
        index = int(probabilities.argmax())
        is_duplicate = compute_iou(boxes[index, None], boxes)[0] >= config.duplicate_iou
        self.probability = min(float(probabilities[is_duplicate].sum()), 1.0)
        if self.probability >= config.ambiguous_threshold or candidates[index].track_key:
            self._hint_box = boxes[index]
        plausible = np.flatnonzero(probabilities >= config.ambiguous_threshold)
        self.candidate_identity_ids = tuple(filter(None, (candidates[row].identity_id for row in plausible)))
        return candidates[index], Evidence(*evidence[index]), float(probabilities[index])

    def _accept_best_candidate(self, frame: Frame, candidates: list[Candidate], prior: _Prior) -> bool:
        """Make the best candidate the target if it passes its threshold, and return whether it did."""
        config, continuity, self._hint_box = self._config, self._continuity, None
        eligible = [candidate for candidate in candidates if candidate.record.is_eligible]
        if not eligible:
            return False
        best, evidence, own_probability = self._rank_candidates(frame, eligible, prior)
        is_continued = prior.is_recent and continuity.is_continued_by(
            best, eligible, prior.box, was_missed=prior.was_missed
        )
        threshold = continuity.get_keep_threshold(eligible) if is_continued else config.reacquire_threshold
        if best.embedding is None or self.probability < threshold:
            return False
        source = best.search or best  # the search reproduces the framing of the selected box
        if not is_continued:
            is_unbroken = not prior.was_missed and compute_max_iou(best.box, self.box) > 0
            continuity.record_reacquisition(frame.time, float(evidence.motion), is_unbroken=is_unbroken)
        if best.track_key not in (0, self.track_key):
            self._finder.appearance.discard_pending()
            continuity.strength *= compute_max_iou(source.box, self.predicted_box)
            continuity.track_key = best.track_key
        self._fits_motion_model = bool(evidence.motion > 0) or not is_continued
        self._set_box(frame, source, is_continued=is_continued)
        if best.track_key and best.record.search_agreement < config.min_search_agreement:
            continuity.decay(prior.elapsed, is_unobserved=True)
        elif continuity.is_confirmed and (
            own_probability >= config.reacquire_threshold or not self.is_person
        ):
            self._is_confident = best.detection_score >= config.propagation_confidence
            continuity.recover(best, prior.elapsed)
            self._learn_from_candidate(frame, best, candidates)
        return True

    def _set_box(self, frame: Frame, source: Candidate | SearchResult, *, is_continued: bool) -> None:
        box, self._is_search_box = source.box, isinstance(source, SearchResult)
        if is_continued:
            measurement = restore_truncated_widths(box[None], self.predicted_box[None], frame.size)
            self._filter_state = self._config.box_filter.update(self._filter_state, measurement)
        else:
            self._filter_state = self._config.box_filter.create_states(box[None])
        self.box = self._search_box = box
        self.score, self.stamp, self.last_seen_time = self.probability, frame.stamp, frame.time
        self.state, self.candidate_identity_ids, self._hint_box = TargetState.FOLLOWING, (), None
        reported_boxes = clip_boxes(self._get_reported_boxes(box[None], frame), *frame.size)
        (self.position,) = update_positions([self.position], reported_boxes, frame, [self.is_person])

    def _learn_from_candidate(self, frame: Frame, target: Candidate, candidates: list[Candidate]) -> None:
        """Update the target's models if nobody overlaps it, and record the distractors."""
        config, finder = self._config, self._finder
        others = [candidate for candidate in candidates if candidate is not target and candidate.track_key]
        other_boxes = stack_boxes([other.box for other in others])
        is_unoccluded = compute_max_iou(self.box, other_boxes) < config.overlap_iou
        confidence = max(target.detection_score, target.search.confidence if target.search else 0)
        if (
            is_unoccluded
            and confidence >= config.search.min_update_confidence
            and target.embedding is not None
        ):
            crop = None
            if self.is_person and finder.appearance.is_sample_due(frame.time):
                crop = create_person_crop(frame.image, target.box, other_boxes, target.embedding, frame.time)
            finder.appearance.add_target_embedding(target.embedding, frame.time, crop)
            if target.search is not None:
                finder.update_search_model(frame)
            self._continuity.bind_identity(target)
            self._is_isolated = self._continuity.strength >= config.propagation_confidence
        if target.track_key or not self.is_person:
            finder.learn_distractors(frame, others, self.box)

    def _reject_candidates(self, candidates: list[Candidate], prior: _Prior) -> None:
        self._finder.appearance.discard_pending()
        if not prior.was_missed:
            self._finder.restart_sweep()
        person_boxes = stack_boxes([candidate.box for candidate in candidates if candidate.track_key])
        covered_fraction = compute_intersection(prior.box[None], person_boxes).max(initial=0) / compute_area(
            prior.box
        )
        self._is_covered = (
            prior.is_recent or self._is_covered
        ) and covered_fraction >= self._config.duplicate_iou
        if not prior.is_recent and self.probability >= self._config.ambiguous_threshold:
            self.state = TargetState.AMBIGUOUS
        else:
            self.state = (
                TargetState.OCCLUDED if prior.is_recent or self._is_covered else TargetState.SEARCHING
            )
            self.candidate_identity_ids = ()
