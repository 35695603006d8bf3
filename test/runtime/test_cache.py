import errno
import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from utt_ros.cli.main import main
from utt_ros.files import write_atomically
from utt_ros.runtime.cache import ExportedGraph, load_or_build, release_pages
from utt_ros.runtime.graph import Graph

# Tracks one frame. It logs and blocks every network access, in forked processes too.
START_SCRIPT = """
import json, sys

def block_network_access(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "urllib.Request"):
        with open(sys.argv[1], "a") as log:
            print(event, details, file=log)
        raise OSError("no network")

sys.addaudithook(block_network_access)
import numpy as np
from utt_ros.runtime.graph import Backend
from utt_ros.tracking import Options, Tracker

Backend.bucket_sizes = (4,)  # each bucket costs two compilations
Tracker(Options(model=sys.argv[2], backend="openvino")).update(np.zeros((480, 640, 3), np.uint8), 0.0)
print(json.dumps([name for name in ("openvino", "torch", "transformers") if name in sys.modules]))
"""


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    return Graph("frame", tmp_path / "model.safetensors", 64, 64)


def load_entry(graph, built, platform="cpu"):
    return bytes(load_or_build(graph, platform, lambda: ExportedGraph(built.hex(), lambda: built)))


def test_entry_is_reused_until_inputs_change(graph):
    assert [load_entry(graph, b"first"), load_entry(graph, b"second")] == [b"first", b"first"]
    assert load_entry(replace(graph, width=96), b"wider") == b"wider"
    assert load_entry(graph, b"elsewhere", "another cpu") == b"elsewhere"
    graph.source.write_bytes(b"retrained weights")
    assert load_entry(graph, b"retrained") == b"retrained"


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda blob: blob[:-1], lambda blob: blob[:-1] + b"?"],
    ids=["empty", "short", "changed"],
)
def test_damaged_entry_is_rebuilt(damage, graph, tmp_path):
    load_entry(graph, b"first")
    (path,) = tmp_path.glob("utt_ros/graphs/*")
    path.write_bytes(damage(path.read_bytes()))
    assert [load_entry(graph, b"second"), load_entry(graph, b"third")] == [b"second", b"second"]


def test_full_cache_evicts_least_recently_used_entry(graph, tmp_path, monkeypatch):
    monkeypatch.setattr("utt_ros.runtime.cache._MAX_GRAPH_BYTES", 150)
    for platform in ("used", "unused"):
        load_entry(graph, b"1" * 100, platform)
    for path in tmp_path.glob("utt_ros/graphs/*"):
        os.utime(path, (0, 0))
    load_entry(graph, b"2", "used")
    load_entry(graph, b"2", "new")
    assert [load_entry(graph, b"3", platform)[:1] for platform in ("used", "new", "unused")] == [
        b"1",
        b"2",
        b"3",
    ]


def test_build_removes_only_abandoned_temporary_files(graph, tmp_path):
    load_entry(graph, b"first")
    abandoned = tmp_path / "utt_ros/graphs/abandoned.utt-unfinished"
    abandoned.touch()
    with write_atomically(abandoned.with_name("active")) as active:
        load_entry(graph, b"second", "another cpu")
        assert (abandoned.exists(), active.exists()) == (False, True)


def test_graph_runs_from_memory_if_cache_is_unwritable(graph, tmp_path, caplog):
    (tmp_path / "utt_ros").touch()  # unlike a read-only mode, this also stops root
    blob = load_or_build(graph, "cpu", lambda: ExportedGraph("digest", lambda: b"compiled" * 1000))
    release_pages(blob)
    assert bytes(blob) == b"compiled" * 1000
    assert "runs from memory" in caplog.text


def test_read_only_cache_serves_its_graphs_and_builds_missing_one(graph, monkeypatch):
    def raise_read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    load_entry(graph, b"cached")
    monkeypatch.setattr("utt_ros.runtime.cache.write_atomically", raise_read_only)
    monkeypatch.setattr("os.utime", raise_read_only)
    assert [load_entry(graph, b"rebuilt"), load_entry(replace(graph, width=96), b"missing")] == [
        b"cached",
        b"missing",
    ]


@pytest.fixture(scope="module")
def start_results(tmp_path_factory):
    """Return a home directory with a bundle, and the large libraries that a cold and a warm start import."""
    home = tmp_path_factory.mktemp("home")
    assert main(["bundle", str(home / "bundle")]) == 0
    # The variable CI, which a user's machine lacks, disables the libraries' telemetry.
    inherited_variables = {
        name: value for name, value in os.environ.items() if name.endswith("PATH") or name.startswith("OMP_")
    }
    environment = inherited_variables | {"HOME": str(home)}
    command = [sys.executable, "-c", START_SCRIPT, home / "network.log", home / "bundle"]
    return home, *(json.loads(subprocess.check_output(command, env=environment)) for _ in range(2))


def test_warm_start_imports_neither_torch_nor_transformers(start_results):
    _, cold, warm = start_results
    assert (cold, warm) == (["openvino", "torch", "transformers"], ["openvino"])


def test_start_from_bundle_uses_no_network(start_results):
    home = start_results[0]
    assert not (home / "network.log").exists(), (home / "network.log").read_text()
    assert not (home / "intel").exists()  # where OpenVINO's telemetry keeps its ID for the user


def test_existing_bundle_is_not_overwritten(start_results, capsys):
    assert main(["bundle", str(start_results[0] / "bundle"), "--detector", "none"]) == 1
    assert "already holds a model" in capsys.readouterr().err
