"""The boxes that could be the target: the tracked people, and the result of the search."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import exp, log

import numpy as np

from utt_ros.boxes import (
    Array,
    clip_to_image,
    compute_area,
    compute_intersection,
    compute_iou,
    compute_max_iou,
    stack_boxes,
)
from utt_ros.runtime.networks import Networks
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.mot.snapshot import TrackSnapshot
from utt_ros.tracking.reid.gallery import PartEmbeddings
from utt_ros.tracking.target.appearance_model import (
    AppearanceModel,
    create_object_embeddings,
    extract_person_embeddings,
)
from utt_ros.tracking.target.config import TargetConfig
from utt_ros.tracking.target.contrast import is_blank_box
from utt_ros.tracking.target.single_object_tracker import PendingSearch, SearchResult, SingleObjectTracker
from utt_ros.tracking.target.track_history import TrackHistory, TrackRecord

MIN_RESPONSE = 0.05  # the search's noise floor


def compute_log_response(response: float) -> float:
    """Map a search score to the range from -1, at `MIN_RESPONSE` or less, to 0."""
    return log(max(response, MIN_RESPONSE)) / -log(MIN_RESPONSE)


@dataclass(eq=False)
class Candidate:
    """A track, the search result, or both where they coincide."""

    box: Array
    record: TrackRecord
    track_key: int = 0  # 0 for a search result alone
    identity_id: int = 0
    detection_score: float = 0.0
    embedding: PartEmbeddings | None = None  # None if `record` has an earlier frame's similarities
    search: SearchResult | None = None


class CandidateFinder:
    """Runs the networks for one target, and owns its search and appearance models. It decides nothing."""

    def __init__(self, networks: Networks, config: TargetConfig, frame: Frame, box: Array) -> None:
        self._networks, self._config = networks, config
        self._sot = SingleObjectTracker(networks, frame.image, box, config.search)
        self._selected_embedding = extract_person_embeddings(self._networks, frame.image, box[None])
        self.appearance = AppearanceModel(
            create_object_embeddings(self._sot.initial_embedding[None]), frame.time, config
        )
        self.is_person = False
        self._history, self._search_record = TrackHistory(config), TrackRecord()
        self._sweep: Iterator[Array] = iter(())
        self._last_search: tuple[float, PendingSearch] | None = None
        self._pending_scan: tuple[PendingSearch, Array, float] | None = None  # with the target's box and time
        self._confident_frame_count = 0

    def bind_person(self, frame: Frame, box: Array, min_similarity: float) -> bool:
        """Switch to the person descriptor if the person in `box` matches the selected crop."""
        embedding = extract_person_embeddings(self._networks, frame.image, box[None])
        if embedding.compute_similarity(self._selected_embedding)[0, 0] >= min_similarity:
            self.appearance = AppearanceModel(
                self._selected_embedding.concatenate(embedding), frame.time, self._config
            )
            self.is_person, self._search_record = True, TrackRecord()
        return self.is_person

    def create_track_candidates(
        self, frame: Frame, people: TrackSnapshot, target_box: Array, elapsed: float
    ) -> list[Candidate]:
        """Return a candidate for each of `people` that is located in `frame`."""
        self._history.update_records(people, target_box, frame.time, elapsed)
        located = people.select_rows(people.last_seen_times == frame.time)
        columns = (located.keys, located.identity_ids, located.detection_scores)
        rows = zip(located.boxes, *(column.tolist() for column in columns), strict=True)
        return [Candidate(box, self._history.records[key], key, *values) for box, key, *values in rows]

    def embed_candidates(self, frame: Frame, candidates: list[Candidate], priority_boxes: Array) -> None:
        """Embed a bounded number of tracks and the search's candidate, with one wait for a GPU."""
        if not self.is_person:
            self._finish_scan()
            for candidate in candidates:
                assert candidate.search is not None
                self._set_embeddings(frame, [candidate], _get_object_embeddings(candidate.search))
            return
        tracked = [candidate for candidate in candidates if candidate.track_key]
        selected = self._select_tracks_to_embed(frame, tracked, priority_boxes)
        selected += [
            candidate
            for candidate in candidates
            if candidate.search and not candidate.record.is_excluded and candidate not in selected
        ]
        if selected:
            boxes = stack_boxes([candidate.box for candidate in selected])
            self._set_embeddings(
                frame, selected, extract_person_embeddings(self._networks, frame.image, boxes)
            )

    def start_near_search(self, frame: Frame, region: Array) -> PendingSearch:
        """Search around `region`, once per frame."""
        if self._last_search is None or self._last_search[0] != frame.time:
            search = self._sot.start_search(frame.image, clip_to_image(region, frame.image))
            self._last_search = frame.time, search
        return self._last_search[1]

    def start_global_search(self, frame: Frame, last_box: Array, hint_box: Array | None) -> PendingSearch:
        """Search at `hint_box`; or else at `last_box` and, for an object, in the sweep's next crop."""
        regions = [last_box if hint_box is None else hint_box]
        if hint_box is None and not self.is_person:
            regions.append(self._get_next_region(frame, last_box))
        searches = [
            self._sot.start_search(frame.image, clip_to_image(box, frame.image), prefer_center=False)
            for box in regions
        ]
        return lambda: max((get_result() for get_result in searches), key=lambda result: result.confidence)

    def restore_framing(self, boxes: Array, image_size: tuple[int, int]) -> Array:
        """Return a search's (N, 4) `boxes` with the framing of the selection."""
        return self._sot.restore_framing(boxes, image_size)

    def restart_sweep(self) -> None:
        """Make the sweep start again from the target's last box."""
        self._sweep = iter(())

    def add_search_result(
        self,
        frame: Frame,
        candidates: list[Candidate],
        result: SearchResult,
        elapsed: float,
        *,
        is_near: bool,
    ) -> None:
        """Score the searched candidates. Attach `result` to the one at its box, or append it."""
        boxes = stack_boxes([candidate.box for candidate in candidates])
        overlaps = compute_iou(result.box[None], boxes)[0] / self._config.same_object_iou
        responses = np.maximum(result.compute_response(boxes), result.confidence * (overlaps >= 1)).tolist()
        gain = 1 - exp(-elapsed / self._config.smoothing_time)
        for index in np.flatnonzero(compute_iou(result.region[None], boxes)[0]).tolist():
            record = candidates[index].record
            record.search_agreement += gain * (
                compute_log_response(responses[index]) - record.search_agreement
            )
        if overlaps.max(initial=0) < 1:
            if is_blank_box(frame.image, result.box):
                return
            exclusions = overlaps * [candidate.record.exclusion for candidate in candidates]
            self._search_record.exclusion = float(exclusions.max(initial=0))
            candidates.append(Candidate(result.box, self._search_record))
            candidate = candidates[-1]
        elif is_near:
            candidate = candidates[int(overlaps.argmax())]
        else:
            return
        candidate.search = result

    def update_search_model(self, frame: Frame) -> None:
        """Learn that the result of `start_near_search` is the target, if that has searched `frame`."""
        if self._last_search is not None and self._last_search[0] == frame.time:
            self._sot.update_model(self._last_search[1]())

    def learn_distractors(self, frame: Frame, candidates: list[Candidate], target_box: Array) -> None:
        """Record the people apart from the target, or for an object the search's best match elsewhere."""
        config = self._config
        if self.is_person:
            boxes = stack_boxes([candidate.box for candidate in candidates])
            is_apart = compute_intersection(target_box[None], boxes)[0] < config.overlap_iou * compute_area(
                boxes
            ).clip(max=compute_area(target_box))
            for candidate in (
                candidates[index] for index in np.flatnonzero(is_apart) if candidates[index].track_key
            ):
                candidate.record.exclude()
                if candidate.embedding is not None:
                    self.appearance.add_distractor_embeddings(candidate.embedding, frame.time)
            return
        self._confident_frame_count += 1
        if self._confident_frame_count % config.search.scan_interval == 0:
            region = self._get_next_region(frame, target_box)
            search = self._sot.start_search(frame.image, region, prefer_center=False, excluded_box=target_box)
            self._pending_scan = search, target_box, frame.time

    def _finish_scan(self) -> None:
        """Record the distractor that an earlier frame's scan found. Reading it now costs no further wait."""
        if self._pending_scan is None:
            return
        (get_result, target_box, time), self._pending_scan = self._pending_scan, None
        result = get_result()
        is_confident = result.confidence >= self._config.search.min_update_confidence
        if is_confident and compute_max_iou(result.box, target_box) == 0:
            self.appearance.add_distractor_embeddings(_get_object_embeddings(result), time)

    def _select_tracks_to_embed(
        self, frame: Frame, candidates: list[Candidate], priority_boxes: Array
    ) -> list[Candidate]:
        """Return the candidates that overlap `priority_boxes`, then the stalest, then one distractor."""
        config, boxes = self._config, stack_boxes([candidate.box for candidate in candidates])
        overlaps = compute_iou(boxes, priority_boxes).max(1).tolist()
        possible, distractors = [], []
        for candidate, box_overlap in zip(candidates, overlaps, strict=True):
            record = candidate.record
            age = frame.time - record.embedding_time
            if not record.is_excluded:
                staleness = (1 + min(age, config.distractor_timeout)) * (
                    1 - record.exclusion
                ) + record.similarity
                possible.append(((box_overlap * (box_overlap >= config.overlap_iou), staleness), candidate))
            elif age >= config.distractor_period:
                distractors.append(candidate)
        selected = [candidate for _, candidate in sorted(possible, key=lambda item: item[0], reverse=True)]
        selected += sorted(distractors, key=lambda candidate: candidate.record.embedding_time)[:1]
        return selected[: config.max_embedding_count]

    def _get_next_region(self, frame: Frame, target_box: Array) -> Array:
        if (region := next(self._sweep, None)) is None:
            self._sweep = self._sot.generate_sweep(frame.size, target_box)
            region = next(self._sweep)
        return region

    def _set_embeddings(self, frame: Frame, candidates: list[Candidate], embeddings: PartEmbeddings) -> None:
        similarities = self.appearance.compute_similarities(embeddings, frame.time).tolist()
        for index, candidate in enumerate(candidates):
            record, candidate.embedding = candidate.record, embeddings.select_rows([index])
            record.similarity, record.distractor_similarity = similarities[index]
            gain = 1 - exp((record.embedding_time - frame.time) / self._config.smoothing_time)
            record.mean_similarity += gain * (record.similarity - record.mean_similarity)
            record.embedding_time = frame.time


def _get_object_embeddings(result: SearchResult) -> PartEmbeddings:
    return create_object_embeddings(result.embedding[None])
