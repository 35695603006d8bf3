"""The camera checks of `utt doctor`, over DDS."""

from itertools import count

import numpy as np
import pytest
from rclpy.node import Node
from ros.camera_messages import create_camera_info, create_depth_message, create_raw_message
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from utt_ros.doctor.finding import Status
from utt_ros.ros.process import spin_in_background
from utt_ros.ros.tools import camera_probe
from utt_ros.ros.tools.camera_checks import check_camera
from utt_ros.ros.tools.camera_probe import CameraObservation, CameraProbe, CameraSettings

IMAGE, DEPTH = np.zeros((48, 64, 3), np.uint8), np.full((48, 64), 2000, np.uint16)
_node_indices = count()


@pytest.fixture
def run_checks(ros, monkeypatch):
    """Return the findings, by component, for a 50 Hz camera with the given faults."""
    monkeypatch.setattr(camera_probe, "_SETTLING_DURATION", 0.3)

    def check_faulty_camera(
        topic="color",
        encoding="rgb8",
        focal_length=50,
        depth_frame="optical",
        depth_delay=0,
        fixed_frame="",
    ):
        name = f"doctor{next(_node_indices)}"
        settings = CameraSettings(topic, "info", "aligned", fixed_frame, "")
        node = Node(name, namespace=name, cli_args=["--ros-args", *settings.create_remappings()])
        images, infos = node.create_publisher(Image, "color", 5), node.create_publisher(CameraInfo, "info", 5)
        depths = depth_frame and node.create_publisher(Image, "aligned", 5)

        def publish_frame():
            message = create_raw_message(IMAGE, "rgb8")
            message.encoding = encoding
            message.header = Header(stamp=node.get_clock().now().to_msg(), frame_id="optical")
            images.publish(message)
            infos.publish(create_camera_info(64, 48, focal_length))
            if depths:
                header = Header(stamp=message.header.stamp, frame_id=depth_frame)
                header.stamp.sec += depth_delay
                depths.publish(create_depth_message(DEPTH, header))

        node.create_timer(0.02, publish_frame)
        probe = CameraProbe(node, settings)
        with spin_in_background(node):
            observation = probe.observe_frames(30 if topic == "color" else 0.2, 0.3)
        node.destroy_node()
        return {finding.component: finding for finding in check_camera(settings, observation)}

    return check_faulty_camera


def test_working_camera_passes(run_checks):
    findings = run_checks(fixed_frame="optical")
    assert list(findings) == ["Image topic", "Image rate", "Encoding", "Calibration", "Depth", "TF"]
    del findings["Image rate"]  # it depends on the computer's load
    assert {finding.status for finding in findings.values()} == {Status.OK}
    assert findings["Encoding"].detail == "rgb8, 64x48"


@pytest.mark.parametrize(
    ("fault", "component", "status", "text"),
    [
        ({"topic": "misspelt"}, "Image topic", Status.FAIL, "/color"),
        ({"encoding": "unknown_encoding"}, "Encoding", Status.FAIL, "unknown_encoding"),
        ({"focal_length": 0}, "Calibration", Status.FAIL, "camera_info.k"),
        ({"depth_frame": ""}, "Depth", Status.WARN, "no range"),
        ({"depth_frame": "infrared"}, "Depth", Status.FAIL, "use aligned depth"),
        ({"depth_delay": 5}, "Depth", Status.FAIL, "the newest depth stamp is"),
        ({"fixed_frame": "odom"}, "TF", Status.FAIL, "'optical' in 'odom'"),
    ],
)
def test_fault_is_reported_with_cause_and_remedy(fault, component, status, text, run_checks):
    finding = run_checks(**fault)[component]
    assert finding.status == status
    assert text in finding.format_line()
    assert finding.remedy


@pytest.mark.parametrize(("image_count", "status"), [(3, Status.FAIL), (15, Status.WARN), (29, Status.OK)])
def test_rate_status_follows_image_count(image_count, status):
    observation = CameraObservation(3.0, received_count=image_count)
    _, rate, _ = check_camera(CameraSettings("image", "", "", "", ""), observation)
    assert rate.status == status
