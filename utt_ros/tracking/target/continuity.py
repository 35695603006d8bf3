"""The link between the target and the boxes that were last accepted as it."""

from math import exp, inf

import numpy as np

from utt_ros.boxes import Array, compute_iou, stack_boxes
from utt_ros.tracking.target.candidates import Candidate, compute_log_response
from utt_ros.tracking.target.config import TargetConfig
from utt_ros.tracking.target.evidence import Evidence


class Continuity:
    """How far the last accepted track and position can be trusted, and the resulting evidence."""

    def __init__(self, config: TargetConfig, track_key: int = 0, identity_id: int = 0) -> None:
        self._config = config
        self.strength = 1.0  # falls toward 0 while the target overlaps another person or is unobserved
        self.track_key = track_key  # of the last accepted track
        self.is_confirmed = True  # False from a reacquisition until `confirmation_duration` has passed
        self._learned_key, self._identity_id = track_key, identity_id  # of the last track learned from
        self._typical_similarity = config.initial_similarity  # a running mean over the confident frames
        self._reacquisition_time, self._max_motion = -inf, 1.0

    def decay(self, elapsed: float, *, switch_rate: float = 0.0, is_unobserved: bool) -> None:
        """Weaken the link for `elapsed` seconds. `switch_rate` is per second."""
        self.strength *= exp(-elapsed * (switch_rate + is_unobserved / self._config.gap_decay_time))

    def recover(self, candidate: Candidate, elapsed: float) -> None:
        """Strengthen the link after `candidate` was accepted with confidence."""
        gain = 1 - exp(-elapsed / self._config.recovery_time)
        self.strength += gain * (1 - self.strength)
        self._typical_similarity += gain / 2 * (candidate.record.similarity - self._typical_similarity)
        candidate.record.exclusion *= 1 - gain

    def bind_identity(self, candidate: Candidate) -> None:
        """Record that the target's appearance was learned from `candidate`."""
        candidate.record.was_excluded &= candidate.record.exclusion > self._config.ambiguous_threshold
        if candidate.identity_id:
            self._learned_key, self._identity_id = candidate.track_key, candidate.identity_id

    def is_continued_by(
        self, candidate: Candidate, candidates: list[Candidate], expected_box: Array, *, was_missed: bool
    ) -> bool:
        """Test whether one of `candidates` follows on from the last accepted box, which lowers its threshold.

        The search continues it across a jump, unless the target's own track has stayed at `expected_box`.
        """
        if not self.is_confirmed:
            return False
        if 0 < candidate.track_key == self.track_key:
            return True
        own_boxes = [other.box for other in candidates if 0 < other.track_key == self.track_key]
        overlaps = compute_iou(expected_box[None], stack_boxes([candidate.box, *own_boxes]))[0]
        is_nearby, *has_track_stayed = (overlaps >= self._config.overlap_iou).tolist()
        is_search_result = candidate.search is not None and not was_missed and not any(has_track_stayed)
        return not candidate.record.was_excluded and (is_nearby or is_search_result)

    def get_keep_threshold(self, candidates: list[Candidate]) -> float:
        """Return the probability that continues the target. Among several tracks, a weak link raises it."""
        config, track_count = self._config, sum(candidate.track_key > 0 for candidate in candidates)
        deficit = max(1 - self.strength / config.weak_continuity, 0) * (track_count > 1)
        return config.keep_threshold + deficit * (config.unlinked_keep_threshold - config.keep_threshold)

    def record_reacquisition(self, time: float, motion: float, *, is_unbroken: bool) -> None:
        """Record an accepted candidate that did not continue the link. `motion` is its evidence."""
        if self.is_confirmed or not is_unbroken:
            self._reacquisition_time = time
        self.strength = 0.0
        self.is_confirmed = time - self._reacquisition_time >= self._config.confirmation_duration
        # The Kalman filter restarts at this box, so it must not add evidence for it before confirmation.
        self._max_motion = 1.0 if self.is_confirmed else motion

    def compute_evidence(self, candidates: list[Candidate], expected_box: Array, motion: Array) -> Evidence:
        """Return the evidence for N candidates, given their `motion` likelihoods (N,) scaled to at most 1."""
        records = [candidate.record for candidate in candidates]
        searches = [None if candidate.track_key else candidate.search for candidate in candidates]
        keys = np.array([candidate.track_key for candidate in candidates])
        has_identity = np.array([0 < candidate.identity_id == self._identity_id for candidate in candidates])
        overlaps = compute_iou(expected_box[None], stack_boxes([candidate.box for candidate in candidates]))[
            0
        ]
        similarity = np.array([record.similarity for record in records])
        distractor_similarity = np.array([record.distractor_similarity for record in records])
        motion, is_track = motion.clip(-1, self._max_motion), keys > 0
        return Evidence(
            bias=np.ones(len(candidates)),
            same_track=self.strength * (is_track & (keys == self.track_key)),
            same_position=self.strength * overlaps,
            motion=motion,
            same_identity=(has_identity & (keys != self._learned_key)) * (1 - motion.clip(0)),
            exclusion=np.array([record.exclusion for record in records]),
            is_track=is_track,
            detection_score=np.array([candidate.detection_score for candidate in candidates]),
            search_agreement=is_track * np.array([record.search_agreement for record in records]),
            search_confidence=np.array([search.confidence if search else 0 for search in searches]),
            log_search_confidence=np.array(
                [compute_log_response(search.confidence) if search else 0 for search in searches]
            ),
            search_distractor_score=np.array(
                [search.distractor_score if search else 0 for search in searches]
            ),
            similarity=similarity,
            mean_similarity=np.array([record.mean_similarity for record in records]),
            similarity_drop=np.minimum(similarity - self._typical_similarity, 0),
            distractor_similarity=np.maximum(distractor_similarity, self._config.stranger_similarity),
        )
