"""The processes that build engines."""

import os
import time
from pathlib import Path

import pytest

from utt_ros.errors import BackendError
from utt_ros.model.files import resolve_weights_path
from utt_ros.runtime.backends.tensorrt import build_queue
from utt_ros.runtime.graph import Graph

TIMEOUT_SECONDS = 120
GRAPH = Graph("describe", resolve_weights_path("light"), 64, 64)


@pytest.fixture
def queue():
    queue = build_queue.BuildQueue()
    yield queue
    queue.stop_builds()


@pytest.fixture
def set_builder_script(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(build_queue, "BUILDER_MODULE", "scripted_builder")
    return lambda code: (tmp_path / "scripted_builder.py").write_text(f"import os, sys, time\n{code}")


def test_builder_process_returns_and_caches_engine(queue, tmp_path, monkeypatch, caplog):
    pytest.importorskip("tensorrt_rtx", reason="TensorRT for RTX is made only for x86-64")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(build_queue, "BUILDER_MODULE", "runtime.fake_builder")
    plan = queue.submit_build(GRAPH, force_rebuild=False).result(TIMEOUT_SECONDS)
    (path,) = tmp_path.glob("utt_ros/graphs/*")
    assert path.read_bytes()[:-4] == plan != b""
    assert "Engine 1 of 1 is ready" in caplog.text


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("print('first', file=sys.stderr); sys.exit('no tactic')", "^no tactic$"),
        ("os.kill(os.getpid(), 9)", "killed by SIGKILL"),
    ],
)
def test_failed_build_names_cause_and_queue_continues(code, cause, queue, set_builder_script):
    set_builder_script(f"if 'true' in sys.argv[1]: {code}\nprint('plan', end='')")
    failed, built = (queue.submit_build(GRAPH, force_rebuild=flag) for flag in (True, False))
    with pytest.raises(BackendError, match=cause):
        failed.result(TIMEOUT_SECONDS)
    assert built.result(TIMEOUT_SECONDS) == b"plan"
    assert queue.finished_count == queue.submitted_count == 2


def test_stop_kills_running_build_and_fails_others(queue, set_builder_script, caplog):
    set_builder_script("print('pid', os.getpid(), file=sys.stderr, flush=True); time.sleep(600)")
    futures = [queue.submit_build(GRAPH, force_rebuild=False) for _ in range(2)]
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not caplog.messages[-1].startswith("pid") and time.monotonic() < deadline:
        time.sleep(0.01)
    pid = int(caplog.messages[-1].split()[1])
    assert os.getsid(pid) == pid  # the terminal's Ctrl-C does not reach it
    queue.stop_builds()
    futures.append(queue.submit_build(GRAPH, force_rebuild=False))
    assert all(isinstance(future.exception(TIMEOUT_SECONDS), BackendError) for future in futures)
    assert not Path(f"/proc/{pid}").exists()
