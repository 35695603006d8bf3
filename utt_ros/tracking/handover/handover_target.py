"""The target as seen from a camera that does not have it."""

from dataclasses import dataclass

import numpy as np

from utt_ros.boxes import Array
from utt_ros.tracking.clock import MAX_FRAME_INTERVAL
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.geometry.gating import FIX_DTYPE, find_unreachable_pairs
from utt_ros.tracking.geometry.position_state import NO_POSITION, PositionState
from utt_ros.tracking.handover.arrival import (
    SIDE_LOG_ODDS,
    SIDE_TIMEOUT,
    compute_position_log_odds,
    find_image_sides,
)
from utt_ros.tracking.mot.snapshot import TrackSnapshot
from utt_ros.tracking.target.appearance_model import AppearanceModel
from utt_ros.tracking.target.awaited_target import AwaitedTarget
from utt_ros.tracking.target.protocol import TargetContext
from utt_ros.tracking.target.recognizer import PersonRecognizer, Recognition
from utt_ros.tracking.target.target_tracker import TargetTracker


@dataclass
class SharedTarget:
    """What the camera that has the target knows about it. `CameraHandover` writes it."""

    track_id: int
    appearance: AppearanceModel | None = None  # None for an object, which is never handed over
    is_in_view: bool = False  # in that camera's last frame
    age: float = 0.0  # seconds since it was last `TRACKED`
    last_seen_time: float = 0.0  # on that camera's clock
    position: PositionState = NO_POSITION
    image_side: int = 0  # of its last box, as in `find_image_sides`

    @property
    def time(self) -> float:
        """The present on the clock of the camera that has the target."""
        return self.last_seen_time + self.age


class HandoverTarget(AwaitedTarget):
    """Observes everyone all the time, but accepts nobody while the other camera has the target in view."""

    def __init__(self, context: TargetContext, shared: SharedTarget) -> None:
        super().__init__(context)
        self._shared, self._recognizer = shared, PersonRecognizer(context, context.config.handover)
        self._excluded_keys = self._entered_keys = np.zeros(0, int)

    def reset_position(self) -> None:
        self._shared.position = NO_POSITION

    def _get_last_seen_time(self, frame: Frame) -> float:
        return frame.time - self._shared.age

    def _recognize_person(self, frame: Frame, tracks: TrackSnapshot, is_candidate: Array) -> Recognition:
        shared = self._shared
        if shared.appearance is None:
            return Recognition()
        is_excluded = np.isin(tracks.keys, self._excluded_keys) | self._find_unreachable(frame, tracks)
        self._excluded_keys = tracks.keys[is_excluded]
        people = tracks.select_rows(is_candidate & ~is_excluded)
        log_odds = self._compute_arrival_log_odds(frame, tracks)[is_candidate & ~is_excluded]
        recognition = self._recognizer.recognize_person(
            frame, people, shared.appearance, shared.time, log_odds
        )
        return Recognition() if shared.is_in_view and shared.age <= MAX_FRAME_INTERVAL else recognition

    def _compute_arrival_log_odds(self, frame: Frame, tracks: TrackSnapshot) -> Array:
        """Score each track by the stronger of two cues: entry on the expected side, and position."""
        shared = self._shared
        has_entered = find_image_sides(tracks.boxes, frame.size[0]) * shared.image_side < 0
        has_entered |= np.isin(tracks.keys, self._entered_keys) & (not shared.is_in_view)
        self._entered_keys = tracks.keys[has_entered]
        position_log_odds = [
            compute_position_log_odds(shared.position, shared.time, position)
            if position.time == frame.time
            else 0.0
            for position in tracks.positions
        ]
        return np.asarray(
            np.maximum(SIDE_LOG_ODDS * has_entered * (shared.age <= SIDE_TIMEOUT), position_log_odds)
        )

    def _find_unreachable(self, frame: Frame, tracks: TrackSnapshot) -> Array:
        """Test whether each track is beyond the target's reach. Ranges from two cameras do not compare."""
        fixes = np.array([position.last_fix for position in tracks.positions], FIX_DTYPE)
        target_fix = np.array([self._shared.position.last_fix], FIX_DTYPE)
        # The cameras' frames are up to one period apart.
        target_fix["time"] += frame.time - self._shared.time - frame.time_delta
        is_comparable = target_fix["is_fixed_frame"] & fixes["is_fixed_frame"]
        return np.asarray(is_comparable & find_unreachable_pairs(target_fix, fixes)[0])

    def _create_tracker(self, frame: Frame, tracks: TrackSnapshot, row: int) -> TargetTracker:
        tracker = super()._create_tracker(frame, tracks, row)
        if self._shared.appearance is not None:
            tracker.appearance.inherit_galleries(self._shared.appearance, frame.time - self._shared.time)
        return tracker
