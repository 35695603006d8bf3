"""The back end's warning in `/diagnostics`."""

from math import inf
from types import SimpleNamespace

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node
from ros.harness import get_statuses, spin_until, subscribe_to_topic

from utt_ros.ros.node.diagnostics import Diagnostics


def test_backend_warning_makes_active_tracker_warn(ros):
    node = Node("warned")
    pipeline = SimpleNamespace(
        statistics=SimpleNamespace(processing_start_time=inf), camera=SimpleNamespace(is_subscribed=False)
    )
    diagnostics = Diagnostics(node, [pipeline], lambda: "active")
    diagnostics.get_backend_warning = lambda: "the NVIDIA GPU is not used"
    with subscribe_to_topic(node, DiagnosticArray, "/diagnostics") as reports:
        status = spin_until(node, lambda: get_statuses(reports, "warned: tracker"))[0]
    node.destroy_node()
    assert status["level"] == DiagnosticStatus.WARN
    assert status["message"] == "active; the NVIDIA GPU is not used"
