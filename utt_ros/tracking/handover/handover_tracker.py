"""A `Tracker` that shares its target with the other cameras of a `CameraHandover`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from utt_ros.runtime.networks import Networks
from utt_ros.tracking.config import TrackingConfig
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.handover.camera_handover import CameraHandover
from utt_ros.tracking.options import Options
from utt_ros.tracking.pipeline import TrackingPipeline
from utt_ros.tracking.results import Tracks
from utt_ros.tracking.target.saved_target import read_saved_target, write_saved_target
from utt_ros.tracking.tracker import Tracker


class HandoverTracker(Tracker):
    """A request to any camera applies to all. Call every camera's `update` on one thread."""

    def __init__(
        self,
        handover: CameraHandover,
        options: Options | None = None,
        *,
        networks: Networks | None = None,
        live: bool = False,
        config: TrackingConfig | None = None,
    ) -> None:
        self._handover = handover
        self._registered_pipeline: TrackingPipeline | None = None
        super().__init__(options, networks=networks, live=live, ids=handover.ids, config=config)

    def reset(self) -> None:
        """Forget this camera's tracks, and the shared target."""
        super().reset()
        self._handover.replace_camera(self._registered_pipeline, self._pipeline)
        self._registered_pipeline = self._pipeline

    def follow(
        self,
        *,
        track_id: int | None = None,
        box: Sequence[float] | None = None,
        nearest: bool = False,
        stamp: float | None = None,
    ) -> int:
        select_target = partial(super().follow, track_id=track_id, box=box, nearest=nearest, stamp=stamp)
        return self._handover.request_follow(self._pipeline, select_target)

    def save_target(self, path: str | Path) -> int:
        track_id, crops = self._handover.get_target_crops(self._pipeline)
        write_saved_target(Path(path), crops)
        self._handover.set_target_name(track_id, Path(path).stem)
        return track_id

    def load_target(self, path: str | Path) -> int:
        return self._handover.request_saved_target(read_saved_target(Path(path)))

    def perceive(self) -> None:
        self._handover.request_perceive()

    def is_status_current(self) -> bool:
        """Test whether the last result's `target_status` holds for all the cameras together."""
        return self._handover.is_status_current(self._pipeline)

    def _process_frame(self, frame: Frame, detections: Detections | None) -> Tracks:
        self._handover.advance_time(self._pipeline, frame)
        tracks = super()._process_frame(frame, detections)
        self._handover.record_result(self._pipeline, frame, tracks)
        return tracks
