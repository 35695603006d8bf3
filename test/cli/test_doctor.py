"""`utt doctor`, apart from its camera checks, which are in `ros/tools/test_camera_checks.py`."""

import os
from pathlib import Path
from threading import Event

import pytest
import torch
from runtime import fake_tensorrt

from utt_ros.cli import doctor
from utt_ros.cli.main import main
from utt_ros.doctor import networks, system
from utt_ros.doctor.finding import Finding, Status
from utt_ros.errors import BackendError
from utt_ros.runtime.backends.cuda import availability
from utt_ros.runtime.backends.selection import select_backend
from utt_ros.runtime.backends.tensorrt.build_queue import BuildQueue
from utt_ros.runtime.backends.torch_cpu import TorchBackend
from utt_ros.runtime.graph import Graph
from utt_ros.tracking import Options


@pytest.fixture
def run_doctor(monkeypatch, capsys):
    """Return a function that runs `utt doctor` without ROS checks, and returns its status and output."""
    monkeypatch.setattr(doctor, "_check_ros_and_camera", lambda *_: ())
    return lambda *arguments: (main(["doctor", *arguments]), capsys.readouterr().out)


@pytest.fixture
def create_jetson(tmp_path, monkeypatch):
    def write_system_files(release, power_mode):
        (tmp_path / "etc").mkdir()
        (tmp_path / availability.L4T_RELEASE_FILE).write_text(
            f"# R36 (release), REVISION: {release}, GCID: 1"
        )
        (tmp_path / "nvpmodel").write_text(f"#!/bin/sh\necho 'NV Power Mode: {power_mode}'; echo 0")
        (tmp_path / "nvpmodel").chmod(0o700)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.setattr(availability, "SYSTEM_ROOT", tmp_path)
        monkeypatch.setattr(availability, "get_driver_cuda_version", lambda: "12.6")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    return write_system_files


def test_working_installation_exits_0(run_doctor):
    status, output = run_doctor("--detector", "none", "--backend", "openvino")
    assert (status, output.splitlines()[-1]) == (0, "The robot can follow.")
    assert "ok    Parity openvino" in output


def test_missing_model_exits_1_without_credentials(run_doctor):
    status, output = run_doctor("--model", "/missing/robot:hunter2@host/model")
    assert (status, output.splitlines()[-1]) == (1, "The robot cannot follow: Tracker.")
    assert "hunter2" not in output


def test_finding_line_hides_credentials_and_home_directory():
    detail = f"proxy 'http://me:secret@proxy:80/a' failed\nfor {Path.home()}/model"
    line = Finding("Tracker", Status.FAIL, detail, "retry").format_line()
    assert line == "FAIL  Tracker           proxy 'http://proxy:80 failed for ~/model. Remedy: retry"


@pytest.mark.parametrize(
    ("release", "power_mode", "status"), [("4.3", "MAXN_SUPER", Status.OK), ("3.0", "15W", Status.WARN)]
)
def test_jetson_release_and_power_mode_are_checked(release, power_mode, status, create_jetson):
    create_jetson(release, power_mode)
    (_, jetpack), (power,) = system.check_platform(), system.check_power_mode()
    assert jetpack.status == power.status == status
    assert power_mode in power.detail


@pytest.mark.parametrize(("version", "status"), [("2.5.0a0+872d", Status.FAIL), ("2.8.0", Status.WARN)])
def test_jetson_with_wrong_pytorch_gets_remedy(version, status, create_jetson, monkeypatch):
    create_jetson("4.3", "MAXN")
    monkeypatch.setattr(torch, "__version__", version)
    (finding,) = system.check_pytorch()
    assert finding.status == status
    assert "docs/install.md" in finding.remedy


def test_wrong_output_fails_parity(monkeypatch):
    compile_graph = TorchBackend.compile_graph

    def compile_with_fault(backend, graph):
        runner = compile_graph(backend, graph)
        return lambda *inputs: [1.1 * output for output in runner(*inputs)]

    monkeypatch.setattr(TorchBackend, "compile_graph", compile_with_fault)
    (finding,) = networks._check_parity(Options(), "torch", Status.FAIL, "remedy")
    assert finding.status == Status.FAIL
    assert "`descriptor` differs by 10.00%" in finding.detail


def test_uncached_engines_are_counted_and_skip_parity(monkeypatch, tmp_path):
    failure_event = Event()

    def fail_after_event(*_, **__):
        failure_event.wait(60)
        raise BackendError("no tactic")

    fake_tensorrt.install_fake(monkeypatch, tmp_path)
    monkeypatch.setattr(BuildQueue, "run_builder", fail_after_event)
    backend = select_backend("tensorrt")
    backend.compile_graph(Graph("crop", Path(__file__), 64, 64))
    (engines,) = networks._check_engines(backend, "remedy")
    (parity,) = networks._check_parity(Options(), "tensorrt", Status.FAIL, "remedy")
    failure_event.set()
    assert (engines.status, engines.detail[:6], parity.status) == (Status.WARN, "1 not ", Status.SKIP)
