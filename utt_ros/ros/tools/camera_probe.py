"""Receives a camera's topics for a few seconds, through the node's own input code."""

import os
from dataclasses import dataclass, field
from threading import Event
from time import monotonic, sleep
from typing import Any, NamedTuple

from utt_ros.errors import InputError
from utt_ros.io.messages import Decoder
from utt_ros.ros.inputs.camera_subscriber import CameraSubscriber
from utt_ros.ros.inputs.frame_synchronizer import ReceivedFrame
from utt_ros.ros.inputs.geometry_resolver import FrameGeometry, GeometryResolver
from utt_ros.ros.inputs.transforms import TransformResolver
from utt_ros.ros.process import open_ros_node, spin_in_background
from utt_ros.ros.statistics import CameraStatistics, WarningCause

_POLL_PERIOD = 0.002  # seconds
_SETTLING_DURATION = 1.0  # seconds after the first image, in which depth, calibration and TF are discovered
_MIN_FRAME_COUNT = 8  # a slow camera is observed for longer, up to the timeout
_IMAGE_TYPES = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}


class CameraSettings(NamedTuple):
    """The node's three input topics and two TF frames. An empty frame is not used."""

    image: str
    camera_info: str
    depth: str
    fixed_frame: str
    ground_frame: str

    def create_remappings(self) -> list[str]:
        """Return the ROS arguments that give a node these topics."""
        topics = {"image": self.image, "camera_info": self.camera_info, "depth": self.depth}
        return [argument for name, topic in topics.items() for argument in ("-r", f"{name}:={topic}")]


@dataclass
class CameraObservation:
    """Statistics of the messages received in `duration` seconds."""

    duration: float
    image_topics: list[str] = field(default_factory=list)  # all that are published
    has_publisher: bool = False
    received_count: int = 0
    encoding: str = ""
    image_size: tuple[int, int] | None = None
    decode_error: str = ""
    geometries: list[FrameGeometry] = field(default_factory=list)  # of each decoded frame, without depth
    depth_count: int = 0  # decoded frames with valid depth
    has_depth_publisher: bool = False
    pairing_error: str = ""
    warnings: dict[WarningCause | str, str] = field(default_factory=dict)  # the last text of each cause


class _WarningRecorder(CameraStatistics):
    def __init__(self) -> None:
        super().__init__("")
        self.warnings: dict[WarningCause | str, str] = {}

    def report_warning(self, cause: WarningCause | str, text: str) -> None:
        self.warnings[cause] = text


def observe_camera(settings: CameraSettings, timeout: float, duration: float) -> CameraObservation:
    """Run `CameraProbe.observe_frames` on a temporary node."""
    with open_ros_node(f"utt_doctor_{os.getpid()}", settings.create_remappings()) as node:
        probe = CameraProbe(node, settings)
        with spin_in_background(node) as spin_future:
            observation = probe.observe_frames(timeout, duration)
        spin_future.result()
        return observation


class CameraProbe:
    """Subscribes on `node`, which another thread must spin."""

    def __init__(self, node: Any, settings: CameraSettings) -> None:
        self._node, self._recorder, self._decoder = node, _WarningRecorder(), Decoder()
        self._camera = CameraSubscriber(node, "", Event(), self._recorder)
        transforms = TransformResolver(node) if settings.fixed_frame or settings.ground_frame else None
        self._resolver = GeometryResolver(
            self._camera.topic, transforms, self._recorder, settings.fixed_frame, settings.ground_frame
        )

    def observe_frames(self, timeout: float, duration: float) -> CameraObservation:
        """Wait up to `timeout` seconds for an image, then process frames for `duration` seconds."""
        camera, observation = self._camera, CameraObservation(duration)
        synchronizer, deadline = camera.synchronizer, monotonic() + timeout
        camera.set_subscribed(True)
        while not synchronizer.received_count and monotonic() < deadline:
            sleep(_POLL_PERIOD)
        if synchronizer.received_count:
            self._process_frames(CameraObservation(_SETTLING_DURATION), 0.0)
            self._recorder.warnings.clear()
            initial_count = synchronizer.received_count
            self._process_frames(observation, timeout)
            observation.received_count = synchronizer.received_count - initial_count
        observation.has_publisher = bool(camera.images.get_publisher_names())
        observation.has_depth_publisher = synchronizer.expects_depth
        observation.warnings = self._recorder.warnings.copy()
        observation.image_topics = sorted(
            name
            for name, types in self._node.get_topic_names_and_types()
            if _IMAGE_TYPES.intersection(types) and self._node.count_publishers(name)
        )
        return observation

    def _process_frames(self, observation: CameraObservation, timeout: float) -> None:
        start_time, frame_count = monotonic(), 0
        while monotonic() - start_time < observation.duration + timeout * (frame_count < _MIN_FRAME_COUNT):
            if (frame := self._camera.synchronizer.pop_frame(monotonic())) is None:
                sleep(_POLL_PERIOD)
            else:
                self._process_frame(frame, observation)
                frame_count += 1
        observation.duration = monotonic() - start_time

    def _process_frame(self, frame: ReceivedFrame, observation: CameraObservation) -> None:
        while self._resolver.is_pose_pending(frame):
            sleep(_POLL_PERIOD)
        observation.encoding = getattr(frame.message, "encoding", getattr(frame.message, "format", ""))
        try:
            image = self._decoder(frame.message) if frame.image is None else frame.image
        except InputError as error:
            observation.decode_error = str(error)
            return
        observation.image_size = image.shape[1], image.shape[0]
        geometry = self._resolver.resolve_geometry(frame, self._camera.camera_info, *observation.image_size)
        observation.depth_count += geometry._replace(ground_plane=None).has_range
        observation.geometries.append(geometry._replace(depth=None))
        if frame.depth is None:
            observation.pairing_error = self._camera.synchronizer.describe_missing_depth(monotonic())
