"""A selected person who is known by appearance, and has not yet been recognized in this camera."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, reduce
from math import inf

import cv2
import numpy as np

from utt_ros.boxes import Array
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.mot.snapshot import TrackSnapshot
from utt_ros.tracking.reid.gallery import PartEmbeddings
from utt_ros.tracking.reporting import TrackEstimate
from utt_ros.tracking.results import TargetState
from utt_ros.tracking.target.appearance_model import AppearanceModel, extract_person_embeddings
from utt_ros.tracking.target.protocol import Decision, Target, TargetContext
from utt_ros.tracking.target.recognizer import PersonRecognizer, Recognition
from utt_ros.tracking.target.target_tracker import TargetTracker

EXPOSURE_GAINS = (1.0, 0.5, 1.4)  # at which each saved crop is embedded, since the light may have changed


class AwaitedTarget(ABC):
    """Implements `Target`. Constructing it runs no network, so any thread may."""

    is_person, can_be_lying = True, False
    crops: Sequence[Array] = ()
    decision: Decision | None = None

    def __init__(self, context: TargetContext) -> None:
        self._context = context
        self._start_stamp: float | None = None
        self.state, self.probability, self.last_seen_time = TargetState.SEARCHING, 0.0, inf
        self.candidate_identity_ids: tuple[int, ...] = ()

    def get_max_track_interval(self, detected_boxes: Array) -> float:
        return 0.0

    @abstractmethod
    def reset_position(self) -> None: ...

    def propagate(self, frame: Frame) -> bool:
        return False

    def start_update(self, frame: Frame, timeout: float, camera_motion: Array) -> None:  # noqa: B027
        """Do nothing: recognition needs the tracks."""

    def update(self, frame: Frame, tracks: TrackSnapshot, timeout: float) -> Target:
        """Return a `TargetTracker` on the person once they are recognized, and `self` until then."""
        if self._start_stamp is None:
            self._start_stamp = frame.stamp
        self.last_seen_time = self._get_last_seen_time(frame)
        self.state, self.probability, self.candidate_identity_ids = TargetState.SEARCHING, 0.0, ()
        if frame.time - self.last_seen_time > timeout:
            self.state = TargetState.TIMED_OUT
        elif not frame.image_state.is_valid:
            self.state = TargetState.IMAGE_INVALID
        else:
            is_person = (tracks.class_ids == self._context.person_class_id) & ~tracks.is_picture
            is_located = (tracks.identity_ids > 0) & (tracks.last_seen_times == frame.time)
            recognition = self._recognize_person(frame, tracks, is_person & is_located)
            self.probability = recognition.probability
            if recognition.track_key:
                return self._create_tracker(
                    frame, tracks, int((tracks.keys == recognition.track_key).argmax())
                )
            if recognition.candidate_identity_ids:
                self.state = TargetState.AMBIGUOUS
                self.candidate_identity_ids = recognition.candidate_identity_ids
        return self

    def find_identity(self, frame: Frame, tracks: TrackSnapshot) -> int:
        return 0

    def get_selection_error(self, time: float, timeout: float, *, is_followed: bool) -> str:
        return "has not been recognized in this camera"

    def get_estimate(self, track_id: int, frame: Frame, labels: Sequence[str]) -> TrackEstimate:
        return TrackEstimate(
            track_id, "person", stamp=frame.stamp if self._start_stamp is None else self._start_stamp
        )

    @abstractmethod
    def _get_last_seen_time(self, frame: Frame) -> float:
        """Return the time from which the timeout counts, on the clock of `frame`."""

    @abstractmethod
    def _recognize_person(self, frame: Frame, tracks: TrackSnapshot, is_candidate: Array) -> Recognition:
        """Search for the person among the rows of `tracks` in the mask `is_candidate`."""

    def _create_tracker(self, frame: Frame, tracks: TrackSnapshot, row: int) -> TargetTracker:
        tracker = TargetTracker(self._context, frame, tracks.boxes[row])
        tracker.bind_track(frame, tracks, row)
        tracker.probability = tracker.score = self.probability
        return tracker


class LoadedTarget(AwaitedTarget):
    """A saved person, known by `crops` (N, H, W, 3). The timeout counts from its first frame."""

    def __init__(self, context: TargetContext, crops: Array) -> None:
        super().__init__(context)
        self._saved_crops, self._recognizer = crops, PersonRecognizer(context, context.config.saved)

    def reset_position(self) -> None:
        """Do nothing: a saved person has no position."""

    @cached_property
    def _appearance(self) -> AppearanceModel:
        box = np.array([[0, 0, *self._saved_crops.shape[2:0:-1]]], np.float32)
        crops = (
            cv2.convertScaleAbs(crop, alpha=gain) for gain in EXPOSURE_GAINS for crop in self._saved_crops
        )
        embeddings = (extract_person_embeddings(self._context.networks, crop, box) for crop in crops)
        return AppearanceModel(reduce(PartEmbeddings.concatenate, embeddings), 0.0, self._context.config)

    def _get_last_seen_time(self, frame: Frame) -> float:
        return min(self.last_seen_time, frame.time)

    def _recognize_person(self, frame: Frame, tracks: TrackSnapshot, is_candidate: Array) -> Recognition:
        return self._recognizer.recognize_person(
            frame, tracks.select_rows(is_candidate), self._appearance, frame.time
        )
