"""The node as a process: its two threads, its failures and its shutdown."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from ros.harness import (
    START_TIMEOUT_SECONDS,
    TIMEOUT_SECONDS,
    UTT,
    NodeTestClient,
    format_node_arguments,
    get_statuses,
    get_tracked_objects,
    is_error,
    run_utt,
    spin_until,
    start_node,
    start_process,
    subscribe_to_topic,
)

from utt_ros.cli.main import main
from utt_ros.ros.outputs.messages import create_box_message

FAULTY_NODE_PATH = Path(__file__).with_name("faulty_node.py")


def test_slow_frame_blocks_no_service_and_inference_error_exits(ros, frames):
    client = NodeTestClient(ros, "/faulty")
    arguments = (sys.executable, FAULTY_NODE_PATH, *format_node_arguments("/faulty", detector="none"))
    with start_process(*arguments, stdin=subprocess.PIPE) as process:
        process.wait_for_output("ready for images")
        response = client.select_target(box=create_box_message((10, 10, 50, 50)))
        assert (response.success, response.message) == (False, "no image has been processed yet")
        with client.open_camera():
            track_id = min(get_tracked_objects(client.publish_images(*frames[:5])))
            client.publish_image(np.full_like(frames[0], 255))
            process.wait_for_output("inference blocked", TIMEOUT_SECONDS)
            queued_headers = [client.publish_image(frame) for frame in frames[5:10]]
            assert client.select_target(track_id=track_id).success
            status = client.wait_for_diagnostic_status(is_error, "tracker")
            assert "one frame has taken" in status["message"]
            process.stdin.write(b"\n")
            process.stdin.close()
            assert client.wait_for_result(queued_headers[-1]).selected_id == track_id
            # The blocked frame's result is stale, and the older queued frames are skipped.
            assert [result.header for result in client.results[5:]] == queued_headers[-1:]

            with subscribe_to_topic(ros, DiagnosticArray, "/diagnostics") as reports:
                (camera_status,) = spin_until(ros, lambda: get_statuses(reports, "faulty/utt: camera")[-1:])
                assert camera_status["frames_stale"] == "1"
                client.publish_image(np.zeros_like(frames[0]))
                spin_until(
                    ros, lambda: "injected" in get_statuses(reports, "faulty/utt: tracker")[-1]["message"]
                )
            assert get_statuses(reports, "faulty/utt: tracker")[-1]["level"] == DiagnosticStatus.ERROR
            assert process.wait(TIMEOUT_SECONDS) == 1
        assert "injected backend failure" in process.output


def test_node_runs_offline_from_bundle(ros, frames, tmp_path):
    bundle, hub_cache = tmp_path / "bundle", tmp_path / "hub"
    assert run_utt("bundle", bundle).returncode == 0
    offline_environment = {
        **os.environ,
        "HF_HOME": str(hub_cache),
        "HF_HUB_CACHE": str(hub_cache),
        "HF_HUB_OFFLINE": "1",
    }
    client = NodeTestClient(ros, "/bundled")
    with start_process(*UTT, *format_node_arguments("/bundled"), env=offline_environment) as process:
        process.wait_for_output("cannot download the model")
    with start_node("/bundled", env=offline_environment, model=bundle) as process, client.open_camera():
        client.publish_image(frames[0])
        # The first frame may compile the networks.
        spin_until(ros, lambda: client.results or process.poll(), START_TIMEOUT_SECONDS)
        assert len(get_tracked_objects(client.publish_images(*frames[1:5]))) == 3


@pytest.mark.parametrize("stage", ["numpy", "rclpy.signals", "loading model", "ready for images"])
def test_sigint_exits_cleanly_in_background_job(ros, stage):
    ignore_sigint = ("bash", "-c", 'trap "" INT; exec "$@"', "-")
    arguments = (sys.executable, "-X", "importtime", *UTT[1:], *format_node_arguments("/interrupted"))
    with start_process(*ignore_sigint, *arguments) as process:
        process.wait_for_output(stage)
        process.send_signal(signal.SIGINT)
        # Python ends by the signal, silently, if it arrives in code that an import runs through `exec`.
        assert process.wait(TIMEOUT_SECONDS) in ((0,) if stage == "ready for images" else (0, -signal.SIGINT))
        assert "Traceback" not in process.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("node", "--ros-args", "-p", "backend:=unknown_backend"), "unknown_backend"),
        (("node", "--ros-args", "-p", "max_rat:=5"), "did you mean max_rate?"),
        (("select", "--nearest", "--node", "/absent", "--timeout", "0.2"), "/absent/select_target"),
        (("select", "--nearest", "--node", "no spaces"), "no spaces"),
    ],
)
def test_command_error_is_one_line(ros, arguments, cause):
    result = run_utt(*arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize("command", ["play", "demo"])
def test_missing_video_error_is_one_line(ros, command, capfd):
    """These fail before they initialize ROS, so they can run in this process."""
    assert main([command, "absent.mp4"]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "absent.mp4" in line


def test_missing_parameter_file_error_names_file(ros):
    result = run_utt("node", "--ros-args", "--params-file", "absent.yaml")
    assert result.returncode == 1
    assert re.match(r"utt node: .*absent\.yaml", result.stderr.splitlines()[-1])  # after a line of rcl's own


def test_autostart_exits_if_model_cannot_load(ros):
    result = run_utt("node", "--ros-args", "-p", "model:=absent.safetensors")
    assert result.returncode == 1
    assert re.match(r"utt node: .*absent\.safetensors", result.stderr.splitlines()[-1])
