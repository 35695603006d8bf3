"""The `utt` node: cameras, trackers and diagnostics, wired to the lifecycle."""

import logging
from collections.abc import Callable, Sequence
from itertools import count

from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn

from utt_ros.ros.inputs.transforms import TransformResolver
from utt_ros.ros.node.allocator import limit_arenas, release_memory, reuse_image_memory
from utt_ros.ros.node.camera_pipeline import CameraPipeline
from utt_ros.ros.node.diagnostics import Diagnostics
from utt_ros.ros.node.handover_services import HandoverServices
from utt_ros.ros.node.lifecycle import ManagedNode
from utt_ros.ros.node.logs import forward_logs
from utt_ros.ros.node.parameters import NodeParameters
from utt_ros.ros.outputs.target_publishers import TargetPublishers
from utt_ros.ros.process import POLL_PERIOD, open_ros_node, spin_in_background
from utt_ros.tracking import CameraHandover, HandoverTracker, Tracker

_log = logging.getLogger(__name__)


def run_node(ros_args: Sequence[str]) -> None:
    """Track until interrupted. An error on either thread is reported and raised, and so ends the process.

    This thread owns the networks. ROS's thread queues the frames and handles the services.
    """
    limit_arenas()
    with (
        open_ros_node("utt", ros_args, TrackerNode) as node,
        forward_logs(node),
        spin_in_background(node) as spin_future,
    ):
        try:
            node.process_frames(until=spin_future.done)
            spin_future.result()
        except Exception as error:
            node.diagnostics.report_fatal_error(error)
            raise
        finally:
            node.release_trackers()


class TrackerNode(ManagedNode):
    """Configuring loads the networks, and activating subscribes to the cameras."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._node_parameters = NodeParameters(self)
        settings = self._node_parameters.settings
        transforms = TransformResolver(self) if settings.fixed_frame or settings.ground_frame else None
        # A single unnamed camera already has the names that handover adds.
        self._has_handover = settings.enable_camera_handover and all(settings.cameras)
        handover_publishers = (
            TargetPublishers(self, "", settings.target_frame) if self._has_handover else None
        )
        self._pipelines = [
            CameraPipeline(self, camera, self.wake_event, transforms, settings, handover_publishers)
            for camera in settings.cameras
        ]
        if self._has_handover:
            handles = {pipeline.name: pipeline.handle for pipeline in self._pipelines}
            HandoverServices(self, handles, settings.gallery_directory)
        self._track_ids = count(1)  # shared by the cameras, and outliving their trackers
        self._load_error: Exception | None = None
        self.diagnostics = Diagnostics(self, self._pipelines, self.get_state)

    def process_frames(self, until: Callable[[], bool]) -> None:
        """Process one frame per camera in round-robin order until `until()` returns True."""
        if self._node_parameters.settings.autostart:
            self.trigger_configure()
            if self._load_error:
                raise self._load_error
            self.trigger_activate()
        else:
            _log.info("waiting to be configured")
        while not until():
            self.wake_event.clear()
            self.run_transitions()
            wait_durations = [
                pipeline.process_next_frame(self._node_parameters.camera_settings[pipeline.name])
                for pipeline in self._pipelines
            ]
            self.wake_event.wait(min(POLL_PERIOD, *wait_durations))

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        self._node_parameters.are_networks_loaded = True
        try:
            self._load_trackers()
        except Exception as error:  # rclpy would discard it without a log line
            self._load_error = error
            self.diagnostics.error_message = f"cannot load the networks: {error}"
            _log.error("%s", self.diagnostics.error_message)
            self.release_trackers()
            return TransitionCallbackReturn.FAILURE
        self._load_error, self.diagnostics.error_message = None, ""
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: LifecycleState) -> TransitionCallbackReturn:
        reuse_image_memory()
        for pipeline in self._pipelines:
            pipeline.activate()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: LifecycleState) -> TransitionCallbackReturn:
        for pipeline in self._pipelines:
            pipeline.deactivate()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _: LifecycleState) -> TransitionCallbackReturn:
        self.release_trackers()
        release_memory()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def release_trackers(self) -> None:
        """Unsubscribe, and release the trackers and their networks."""
        for pipeline in self._pipelines:
            pipeline.deactivate()
            pipeline.set_tracker(None)
        self.diagnostics.backend_values, self._node_parameters.are_networks_loaded = {}, False
        self.diagnostics.get_backend_warning = str

    def _load_trackers(self) -> None:
        settings, networks = self._node_parameters.settings, None
        _log.info("loading model %s", settings.model)
        handover = CameraHandover(self._track_ids)
        for pipeline in self._pipelines:
            tracker = (
                HandoverTracker(handover, settings, networks=networks, live=True)
                if self._has_handover
                else Tracker(settings, networks=networks, ids=self._track_ids, live=True)
            )
            pipeline.set_tracker(tracker)
            networks = tracker.networks
        self.diagnostics.get_backend_warning = tracker.networks.backend.get_warning
        self.diagnostics.backend_values = {
            "model": settings.model,
            "backend": tracker.networks.backend.name,
            "backend_reason": tracker.networks.backend.selection_reason,
        }
