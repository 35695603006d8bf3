"""The one owner of the question "which camera has the target?"."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from math import inf

from utt_ros.boxes import Array
from utt_ros.tracking.clock import MAX_FRAME_INTERVAL
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.handover.arrival import find_image_sides
from utt_ros.tracking.handover.handover_target import HandoverTarget, SharedTarget
from utt_ros.tracking.pipeline import TrackingPipeline
from utt_ros.tracking.results import State, TargetState, TargetStatus, Tracks
from utt_ros.tracking.target.awaited_target import LoadedTarget
from utt_ros.tracking.target.saved_target import SavedTarget
from utt_ros.tracking.target.target_tracker import TargetTracker

# When the cameras disagree, the earliest of their states is the target's.
STATE_PRIORITY = (
    TargetState.NO_TARGET,
    TargetState.FOLLOWING,
    TargetState.AMBIGUOUS,
    TargetState.OCCLUDED,
    TargetState.SEARCHING,
    TargetState.TIMED_OUT,
    TargetState.IMAGE_INVALID,
)


@dataclass
class _LastFrame:
    """The last frame of one camera."""

    camera_time: float = inf  # its `Frame.time`
    shared_time: float = -inf
    status: TargetStatus = field(default_factory=TargetStatus)


class CameraHandover:
    """At most one camera has the target. Each other one holds a `HandoverTarget` under the same ID.

    Every request to a camera passes through here, so that none is overwritten by a handover. The cameras'
    stamps need not share a clock: the shared time advances as far as the fastest camera's has.
    """

    def __init__(self, ids: Iterator[int] | None = None) -> None:
        self.ids = ids or count(1)
        self._lock = threading.Lock()
        self._cameras: dict[TrackingPipeline, _LastFrame] = {}
        self._shared = SharedTarget(0)
        self._holder: TrackingPipeline | None = None  # None until a loaded person is recognized
        self._time = self._last_seen_time = 0.0  # shared time

    def replace_camera(self, old: TrackingPipeline | None, new: TrackingPipeline) -> None:
        """Add a camera in place of `old`, if that is given, and return every camera to perceiving."""
        with self._lock:
            self._cameras = {key: value for key, value in self._cameras.items() if key is not old}
            self._cameras[new] = _LastFrame()
        self.request_perceive()

    def request_perceive(self) -> None:
        with self._lock:
            self._shared, self._holder = SharedTarget(0), None
            for camera in self._cameras:
                camera.commands.request_perceive()

    def request_follow(self, camera: TrackingPipeline, select_target: Callable[[], int]) -> int:
        """Call `select_target`, which queues a selection in `camera`, and return the selected ID."""
        with self._lock:
            track_id = select_target()
            if track_id != self._shared.track_id:
                self._shared, self._last_seen_time = SharedTarget(track_id), self._time
                self._set_holder(camera)
            return track_id

    def request_saved_target(self, saved_target: SavedTarget) -> int:
        """Search for a saved person in every camera, and return the ID that they will have."""
        with self._lock:
            self._shared, self._holder = SharedTarget(next(self.ids)), None
            for camera in self._cameras:
                target = LoadedTarget(camera.target_context, saved_target.crops)
                camera.commands.request_target(target, saved_target.name, self._shared.track_id)
            return self._shared.track_id

    def get_target_crops(self, camera: TrackingPipeline) -> tuple[int, Array]:
        """Return the ID and the crops from the camera that has the target, or else from `camera`."""
        return (self._holder or camera).commands.get_target_crops()

    def set_target_name(self, track_id: int, name: str) -> None:
        with self._lock:
            for camera in self._cameras:
                camera.commands.set_target_name(track_id, name)

    def advance_time(self, camera: TrackingPipeline, frame: Frame) -> None:
        """Call it before `camera` processes `frame`."""
        with self._lock:
            last = self._cameras[camera]
            self._time = max(self._time, last.shared_time + frame.time - last.camera_time)
            last.camera_time, last.shared_time = frame.time, self._time
            self._shared.age = self._time - self._last_seen_time

    def record_result(self, camera: TrackingPipeline, frame: Frame, tracks: Tracks) -> None:
        """Call it after `camera` has processed `frame`. A camera that has recognized the target takes it."""
        with self._lock:
            self._cameras[camera].status, shared = tracks.target_status, self._shared
            target = camera.get_target()
            is_current = camera.target_id == tracks.selected_id == shared.track_id
            if not is_current or not isinstance(target, TargetTracker):
                return
            if camera is not self._holder:
                self._set_holder(camera)
            track = tracks[0]
            shared.appearance = target.appearance if target.is_person else None
            shared.is_in_view = track.state == State.TRACKED or (
                track.state == State.PREDICTED and not track.truncated
            )
            shared.last_seen_time, shared.position = target.last_seen_time, target.position
            shared.image_side = int(find_image_sides(target.box, target.image_size[0]))
            self._last_seen_time = self._time - (frame.time - target.last_seen_time)

    def is_status_current(self, camera: TrackingPipeline) -> bool:
        """Test whether the last status of `camera` is the target's, and no live camera has a better one."""
        with self._lock:
            status = self._cameras[camera].status
            return all(
                STATE_PRIORITY.index(status.state) <= STATE_PRIORITY.index(last.status.state)
                for last in self._cameras.values()
                if last.status.track_id == status.track_id
                and self._time - last.shared_time <= MAX_FRAME_INTERVAL
            )

    def _set_holder(self, holder: TrackingPipeline) -> None:
        self._holder, shared = holder, self._shared
        name = holder.commands.get_target_name(shared.track_id)
        for camera in self._cameras:
            if camera is not holder:
                camera.commands.request_target(
                    HandoverTarget(camera.target_context, shared), name, shared.track_id
                )
