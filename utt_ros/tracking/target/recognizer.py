"""Recognition of a known person among the tracks, by appearance alone."""

from collections import deque
from math import inf
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from utt_ros.boxes import Array
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.mot.snapshot import TrackSnapshot
from utt_ros.tracking.target.appearance_model import AppearanceModel, extract_person_embeddings
from utt_ros.tracking.target.candidates import Candidate
from utt_ros.tracking.target.config import RecognitionConfig
from utt_ros.tracking.target.continuity import Continuity
from utt_ros.tracking.target.protocol import TargetContext
from utt_ros.tracking.target.track_history import TrackRecord

MIN_SAMPLE_COUNT = 3  # embeddings of one track, however slow the camera


class Recognition(NamedTuple):
    """The result of one frame."""

    probability: float = 0.0  # of the best candidate
    track_key: int = 0  # of the person, once they alone match
    candidate_identity_ids: tuple[int, ...] = ()  # the people who could be them


class _Sample(NamedTuple):
    """One embedding of a track, compared with the galleries."""

    time: float
    similarity: float
    distractor_similarity: float


class PersonRecognizer:
    """Uses the fitted evidence weights with no continuity, a higher threshold, and a longer observation."""

    def __init__(self, context: TargetContext, config: RecognitionConfig) -> None:
        self._context, self._config = context, config
        self._samples: dict[int, deque[_Sample]] = {}  # by track key
        self._probabilities: dict[int, float] = {}  # likewise, from the last comparison

    def recognize_person(
        self,
        frame: Frame,
        people: TrackSnapshot,
        appearance: AppearanceModel,
        appearance_time: float,
        prior_log_odds: Array | float = 0.0,
    ) -> Recognition:
        """Compare `people`, who are located in `frame`, with `appearance` at that time on its own clock."""
        keys = people.keys.tolist()
        self._samples = {
            key: samples
            for key, samples in self._samples.items()
            if frame.time - samples[-1].time <= self._config.gap_timeout or key in keys
        }
        if not keys:
            return Recognition()
        rows = self._select_rows_to_embed(keys, frame.time)
        embeddings = extract_person_embeddings(self._context.networks, frame.image, people.boxes[rows])
        similarities = appearance.compute_similarities(embeddings, appearance_time)
        for row, values in zip(rows.tolist(), similarities.tolist(), strict=True):
            self._add_sample(keys[row], _Sample(frame.time, *values))
        if any(key not in self._samples for key in keys):  # that person could be a lookalike
            return Recognition()
        probabilities = expit(self._compute_log_odds(people) + prior_log_odds)
        self._probabilities = dict(zip(keys, probabilities.tolist(), strict=True))
        return self._select_person(people, probabilities)

    def _select_rows_to_embed(self, keys: list[int], time: float) -> Array:
        """Return the rows of the new tracks, and then of those that are likely and have waited long."""
        priorities = [
            (time - self._samples[key][-1].time) * self._probabilities.get(key, 1.0)
            if key in self._samples
            else inf
            for key in keys
        ]
        return np.argsort(np.negative(priorities), kind="stable")[: self._context.config.max_embedding_count]

    def _add_sample(self, key: int, sample: _Sample) -> None:
        samples = self._samples.setdefault(key, deque())
        samples.append(sample)
        while len(samples) > MIN_SAMPLE_COUNT and sample.time - samples[1].time >= self._config.duration:
            samples.popleft()

    def _compute_log_odds(self, people: TrackSnapshot) -> Array:
        """Return the log odds (N,) of each track against "someone new" alone."""
        candidates = []
        for box, key, detection_score in zip(
            people.boxes, people.keys.tolist(), people.detection_scores, strict=True
        ):
            _, similarities, distractor_similarities = zip(*self._samples[key], strict=True)
            mean = fmean(similarities)
            record = TrackRecord(
                similarity=min(mean, similarities[-1]),  # the newest must match: a track can switch people
                mean_similarity=mean,
                distractor_similarity=fmean(distractor_similarities),
            )
            candidates.append(Candidate(box, record, key, detection_score=detection_score))
        evidence = Continuity(self._context.config).compute_evidence(
            candidates, np.zeros(4), np.zeros(len(people))
        )
        return np.asarray(np.column_stack(evidence) @ self._context.evidence_model.person)

    def _select_person(self, people: TrackSnapshot, probabilities: Array) -> Recognition:
        is_plausible = probabilities >= self._context.config.reacquire_threshold
        probability = float(probabilities.max()) / max(int(is_plausible.sum()), 1)
        key = int(people.keys[probabilities.argmax()])
        samples = self._samples[key]
        is_observed = (
            len(samples) >= MIN_SAMPLE_COUNT and samples[-1].time - samples[0].time >= self._config.duration
        )
        is_accepted = is_observed and probability >= self._config.threshold
        return Recognition(probability, key * is_accepted, tuple(people.identity_ids[is_plausible].tolist()))
