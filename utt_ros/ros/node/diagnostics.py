"""`/diagnostics`: one status for the node, and one for each camera."""

from collections.abc import Callable, Sequence
from statistics import fmean, median
from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.duration import Duration
from rclpy.node import Node

from utt_ros.ros.interface import DIAGNOSTICS, TOPIC_TIMEOUT
from utt_ros.ros.node.camera_pipeline import CameraPipeline
from utt_ros.ros.process import create_steady_timer
from utt_ros.ros.statistics import ResultRecord
from utt_ros.ros.transport import TRANSPORT_ADVICE

_PUBLISH_PERIOD = 1.0  # seconds, the default of `diagnostic_updater`
_FRAME_TIMEOUT = 2.0  # seconds on one frame: longer than any back end takes, unless it is compiling
_DELIVERY_TIMEOUT = 1.0  # seconds for a fatal error to be delivered
_MIN_PAIRED_FRACTION = 0.75  # of recent images; with less depth, a planner's range is intermittent


class Diagnostics:
    """Publishes from ROS's thread, so that it continues while the tracker's thread is blocked."""

    def __init__(self, node: Node, pipelines: Sequence[CameraPipeline], get_state: Callable[[], str]) -> None:
        self.error_message = ""  # empty while the node works
        self.backend_values: dict[str, object] = {}
        self.get_backend_warning: Callable[[], str] = str
        self._node, self._pipelines, self._get_state = node, pipelines, get_state
        self._publisher = node.create_publisher(DIAGNOSTICS.message_type, DIAGNOSTICS.format_name(), 10)
        create_steady_timer(node, _PUBLISH_PERIOD, self._publish)

    def report_fatal_error(self, error: Exception) -> None:
        """Publish the error that is about to end the process."""
        self.error_message = f"{type(error).__name__}: {error}"
        self._publish()
        self._publisher.wait_for_all_acked(Duration(seconds=_DELIVERY_TIMEOUT))

    def _publish(self) -> None:
        report = DiagnosticArray()
        report.header.stamp = self._node.get_clock().now().to_msg()
        tracker_values = {"state": self._get_state(), **self.backend_values}
        report.status = [
            self._create_status("tracker", self._get_summary(), tracker_values),
            *(
                self._create_status(
                    f"camera {pipeline.name}".strip(),
                    _get_camera_summary(pipeline),
                    _get_camera_values(pipeline),
                )
                for pipeline in self._pipelines
                if pipeline.camera.is_subscribed
            ),
        ]
        self._publisher.publish(report)

    def _get_summary(self) -> tuple[bytes, str]:
        if self.error_message:
            return DiagnosticStatus.ERROR, self.error_message
        frame_duration = monotonic() - min(
            pipeline.statistics.processing_start_time for pipeline in self._pipelines
        )
        if frame_duration > _FRAME_TIMEOUT:
            return (
                DiagnosticStatus.ERROR,
                f"one frame has taken {frame_duration:.0f} s: compiling, or blocked",
            )
        state = self._get_state()
        if warning := self.get_backend_warning():
            return DiagnosticStatus.WARN, f"{state}; {warning}"
        return DiagnosticStatus.OK if state == "active" else DiagnosticStatus.WARN, state

    def _create_status(
        self, component: str, summary: tuple[bytes, str], values: dict[str, object]
    ) -> DiagnosticStatus:
        node_name, (level, message) = self._node.get_fully_qualified_name(), summary
        return DiagnosticStatus(
            name=f"{node_name.lstrip('/')}: {component}",
            hardware_id=node_name,
            level=level,
            message=message,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )


def _get_camera_summary(pipeline: CameraPipeline) -> tuple[bytes, str]:
    camera, now = pipeline.camera, monotonic()
    results, warnings = pipeline.statistics.get_recent_results(), pipeline.statistics.get_recent_warnings()
    if (idle_duration := now - camera.last_message_time) > TOPIC_TIMEOUT:
        warnings.insert(0, f"silent: no image on {camera.topic} for {idle_duration:.0f} s")
        if camera.images.get_publisher_names():
            warnings.insert(1, f"the topic has a publisher; if it is publishing, {TRANSPORT_ADVICE}")
        return DiagnosticStatus.ERROR, "; ".join(warnings)
    if not results and warnings:
        return DiagnosticStatus.ERROR, "; ".join(warnings)
    if not results:
        return DiagnosticStatus.WARN, "no recent result"
    paired_fraction = fmean(result.was_paired for result in results)
    if camera.synchronizer.expects_depth and paired_fraction < _MIN_PAIRED_FRACTION:
        reason = camera.synchronizer.describe_missing_depth(now)
        warnings.append(f"{1 - paired_fraction:.0%} of images have no depth: {reason}")
    return (DiagnosticStatus.WARN, "; ".join(warnings)) if warnings else (DiagnosticStatus.OK, "tracking")


def _get_camera_values(pipeline: CameraPipeline) -> dict[str, object]:
    return {
        "topic": pipeline.camera.topic,
        **_get_recent_values(pipeline.statistics.get_recent_results()),
        **{f"frames_{outcome}": count for outcome, count in pipeline.get_frame_counts().items()},
    }


def _get_recent_values(results: list[ResultRecord]) -> dict[str, object]:
    if not results:
        return {"rate_hz": 0.0}
    time_span = results[-1].time - results[0].time
    return {
        "rate_hz": round((len(results) - 1) / time_span, 1) if time_span else 0.0,
        "latency_ms": round(1000 * median(result.latency for result in results), 1),
        "latency_max_ms": round(1000 * max(result.latency for result in results), 1),
        "depth_share": round(fmean(result.had_depth for result in results), 2),
    }
