"""Construction of each upright, timed `Frame` from the arguments of `Tracker.update`."""

from math import inf

from utt_ros.boxes import Array, Image
from utt_ros.rotation import ImageRotation
from utt_ros.tracking.clock import Clock
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.geometry.camera_geometry import CameraGeometry
from utt_ros.tracking.geometry.rotation import AUTOMATIC_ROTATION, RotationEstimator
from utt_ros.tracking.image_monitor import ImageMonitor


class FrameBuilder:
    """The state of one camera's stream: its clock, its last image and its rotation."""

    def __init__(self) -> None:
        self._clock, self._monitor, self._rotation_estimator = Clock(), ImageMonitor(), RotationEstimator()
        self._degrees: int | None = None
        self._last_estimated_time = -inf

    def resolve_rotation(self, image: Image, degrees: int, pose: Array | None) -> ImageRotation:
        """Return the rotation of the source `image`, for `image_rotation_degrees` = `degrees`."""
        if degrees == AUTOMATIC_ROTATION:
            degrees = self._rotation_estimator.estimate_degrees(pose)
        return ImageRotation(degrees, (image.shape[1], image.shape[0]))

    def create_frame(
        self,
        image: Image,
        rotation: ImageRotation,
        stamp: float,
        arrival_time: float | None,
        geometry: CameraGeometry | None,
        pose: Array | None,
    ) -> Frame:
        """Advance the stream. The frame has a copy of `image`, since the caller may reuse that array."""
        upright_image = rotation.rotate_image(image)
        if self._degrees not in (None, rotation.degrees):
            self._clock.skip_time()
        self._degrees, is_continuous = rotation.degrees, self._monitor.add_image(upright_image)
        timing = self._clock.advance_time(stamp, arrival_time, is_image_continuous=is_continuous)
        if not timing.is_measured:
            self._last_estimated_time = timing.time
        if geometry is not None:
            geometry = geometry._replace(
                rotation=rotation,
                timing_start=self._last_estimated_time,
                is_z_up=self._rotation_estimator.is_z_up(pose),
            )
        return Frame(
            upright_image,
            stamp,
            timing.time,
            timing.time_delta,
            geometry,
            rotation,
            self._monitor.classify_image(pose, timing.time),
            timing.stamp_jump,
            timing.unverified_duration,
        )
