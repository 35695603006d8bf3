"""The one tracker that the node, the command line and the evaluation all call."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from threadpoolctl import ThreadpoolController

from utt_ros.boxes import Array, Image
from utt_ros.runtime.networks import Networks
from utt_ros.tracking.config import TrackingConfig
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.frame_builder import FrameBuilder
from utt_ros.tracking.geometry.intrinsics import Intrinsics
from utt_ros.tracking.inputs import (
    resolve_ground_plane,
    validate_detections,
    validate_geometry,
    validate_image,
    validate_pose,
    validate_time,
)
from utt_ros.tracking.options import Options
from utt_ros.tracking.pipeline import TrackingPipeline
from utt_ros.tracking.results import Tracks
from utt_ros.tracking.selection import PeopleInView
from utt_ros.tracking.target.awaited_target import LoadedTarget
from utt_ros.tracking.target.protocol import Decision
from utt_ros.tracking.target.saved_target import read_saved_target, write_saved_target


class Tracker:
    """Perceives everyone, or follows one target.

    Make it and call `update` on one thread. `follow` and `perceive` return at once, on any thread.
    """

    def __init__(
        self,
        options: Options | None = None,
        *,
        networks: Networks | None = None,
        live: bool = False,
        ids: Iterator[int] | None = None,
        config: TrackingConfig | None = None,
    ) -> None:
        """Load the networks, or share another tracker's `networks` on its thread. `ids` generates track IDs.

        `live` is for a camera: no frame waits for a key frame or an engine, and so two runs may differ.
        """
        self.options, self._live, self._ids = options or Options(), live, ids
        self._config = config or TrackingConfig()
        self.networks = networks or Networks(
            self.options.model, self.options.backend, self.options.key_detector, live=live
        )
        self._thread_pools = ThreadpoolController()
        self.reset()

    def reset(self) -> None:
        """Forget all tracks, IDs and requests, but keep the networks."""
        self._frame_builder = FrameBuilder()
        self._pipeline = TrackingPipeline(
            self.networks, self.options, self._config, live=self._live, ids=self._ids
        )

    def configure(self, options: Options) -> None:
        """Replace the options, and keep the tracks. Call it on the thread of `update`."""
        self.options.check_change(options)
        self.options = options
        self._pipeline.detector.options = options

    def close(self) -> None:
        """Wait for the keyframe detector, if it is running on its own thread."""
        self._pipeline.detector.close()

    def follow(
        self,
        *,
        track_id: int | None = None,
        box: Sequence[float] | None = None,
        nearest: bool = False,
        stamp: float | None = None,
    ) -> int:
        """Follow a track, a box `(x, y, width, height)` or the nearest person, and return its ID.

        `stamp` names the frame on which the choice was made, by default the newest. Before any frame, a box
        is taken in the first to come. Raises `SelectionError`, and then changes nothing.
        """
        return self._pipeline.commands.request_follow(
            track_id, box, nearest, stamp, self.options.nearest_range
        )

    def follow_pixel(self, x: float, y: float) -> int:
        """Follow the smallest track at that pixel of the newest frame, like `follow`."""
        return self.follow(track_id=self._pipeline.commands.find_id_at_pixel(x, y))

    def follow_point(self, x: float, y: float, z: float) -> int:
        """Follow the track nearest to that point, in meters in the frame of positions, like `follow`."""
        return self.follow(track_id=self._pipeline.commands.find_id_near_point((x, y, z)))

    def get_people_in_view(self) -> PeopleInView:
        """Return the people of the newest frame, for `find_nearest_camera`. Any thread may call it."""
        return self._pipeline.commands.get_people_in_view()

    def save_target(self, path: str | Path) -> int:
        """Write crops of the followed person to `path`, and return their ID. Raises `UttError`."""
        track_id, crops = self._pipeline.commands.get_target_crops()
        write_saved_target(Path(path), crops)
        self._pipeline.commands.set_target_name(track_id, Path(path).stem)
        return track_id

    def load_target(self, path: str | Path) -> int:
        """Follow the person saved in `path` once they are recognized, and return their ID, like `follow`."""
        name, crops = read_saved_target(Path(path))
        return self._pipeline.commands.request_target(
            LoadedTarget(self._pipeline.target_context, crops), name
        )

    def perceive(self) -> None:
        """Track every person. The target's ID stays selectable for `reacquire_timeout`."""
        self._pipeline.commands.request_perceive()

    def get_last_decision(self) -> Decision | None:
        """Return the last frame's candidates for the target and their evidence, if there were any."""
        target = self._pipeline.get_target()
        return target.decision if target else None

    def update(
        self,
        image: Image,
        stamp: float,
        detections: Detections | None = None,
        *,
        depth: Array | None = None,
        intrinsics: Intrinsics | None = None,
        camera_pose: Array | None = None,
        ground_z: float | None = None,
        ground_plane: Array | None = None,
        arrival_time: float | None = None,
    ) -> Tracks:
        """Take a BGR image and its time in seconds. `detections` stand in for the detectors'.

        `intrinsics` give each track a bearing. `depth` too, aligned with the image, in uint16 millimetres or
        float metres, gives a position. `camera_pose` (4, 4), from the optical frame to a fixed one, puts
        that in the fixed frame, with a velocity. `arrival_time`, such as `time.monotonic()` when a live
        image came, distinguishes a jump of `stamp` from a real gap.

        People get positions without depth from `ground_z`, the ground's height in the fixed frame, or from
        `ground_plane` (4,): the ground's upward unit normal in the optical frame, and the camera's height.

        The result obeys every request made before it is returned. Bad input raises `InputError`, and changes
        nothing.
        """
        validate_image(image)
        stamp = validate_time("stamp", stamp)
        arrival_time = None if arrival_time is None else validate_time("arrival_time", arrival_time)
        pose = None if camera_pose is None else validate_pose(camera_pose)
        geometry = validate_geometry(
            image, depth, intrinsics, pose, resolve_ground_plane(ground_z, ground_plane, pose)
        )
        rotation = self._frame_builder.resolve_rotation(image, self.options.image_rotation_degrees, pose)
        if detections is not None:
            detections = validate_detections(detections, rotation, len(self.options.classes))
        self._pipeline.commands.validate_initial_box(rotation)
        frame = self._frame_builder.create_frame(image, rotation, stamp, arrival_time, geometry, pose)
        # Idle BLAS threads spin, and would take nearly half of a 2-core CPU from the networks.
        with self._thread_pools.limit(limits=1, user_api="blas"):
            return self._process_frame(frame, detections)

    def _process_frame(self, frame: Frame, detections: Detections | None) -> Tracks:
        return self._pipeline.process_frame(frame, detections)
