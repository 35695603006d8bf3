"""The changes that cause an export, a build, or neither."""

import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch
from runtime import fake_tensorrt

from utt_ros.model.files import resolve_weights_path
from utt_ros.runtime import fingerprint, graph_modules
from utt_ros.runtime.backends.openvino import quantization
from utt_ros.runtime.backends.selection import select_backend
from utt_ros.runtime.backends.tensorrt import backend as tensorrt_backend
from utt_ros.runtime.backends.tensorrt import engine, fp16_conversion
from utt_ros.runtime.cache import ExportedGraph, load_or_build
from utt_ros.runtime.export import export_onnx
from utt_ros.runtime.graph import Graph
from utt_ros.runtime.onnx_digest import compute_onnx_digest

DESCRIBE = Graph("describe", resolve_weights_path("light"), 64, 64)
LIST_IMPORTS = """
import sys, utt_ros.runtime.backends.openvino.backend
import utt_ros.runtime.backends.tensorrt.builder, utt_ros.runtime.graph_modules
print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("utt_ros")), sep="\\n")
"""


@pytest.fixture
def edit_source(tmp_path, monkeypatch):
    """Append a comment to a file, in a copy of the package that only the fingerprint reads."""
    package_directory = tmp_path / "package"
    ignored = shutil.ignore_patterns("weights", "__pycache__")
    shutil.copytree(fingerprint.PACKAGE_DIRECTORY, package_directory, ignore=ignored)
    monkeypatch.setattr(fingerprint, "PACKAGE_DIRECTORY", package_directory)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def append_comment(name):
        path = package_directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write("# a comment\n")
        fingerprint._hash_code.cache_clear()  # as in a new process

    return append_comment


def record_load(digest):
    """Load a graph whose export has `digest`, and return the steps that ran."""
    steps = []

    def build_blob():
        steps.append("build")
        return digest.encode()

    def export_graph():
        steps.append("export")
        return ExportedGraph(digest, build_blob)

    assert bytes(load_or_build(DESCRIBE, "cpu", export_graph)) == digest.encode()
    return steps


@pytest.mark.parametrize("name", ["boxes.py", "model/layers.py", "model/heads/new.py", "runtime/a/b/new.py"])
def test_source_edit_exports_again_and_builds_only_a_changed_graph(name, edit_source):
    assert [record_load("first"), record_load("first")] == [["export", "build"], []]
    edit_source(name)
    assert [record_load("first"), record_load("first")] == [["export"], []]
    edit_source(name)
    assert record_load("second") == ["export", "build"]


def test_tracking_edit_does_not_export(edit_source):
    record_load("first")
    edit_source("tracking/tracker.py")
    assert record_load("first") == []


def test_library_upgrade_exports_again(edit_source, monkeypatch):
    assert any(version.startswith("torch 2.") for version in fingerprint._get_library_versions())
    record_load("first")
    monkeypatch.setattr(fingerprint, "_get_library_versions", lambda: ["torch 9.0"])
    assert record_load("first") == ["export"]


def test_damaged_index_costs_only_an_export(edit_source, tmp_path):
    record_load("first")
    (index_path,) = tmp_path.glob("utt_ros/graph_index/*")
    index_path.write_bytes(b"\0" * 40)
    assert [record_load("first"), record_load("first")] == [["export"], []]


def test_fingerprint_covers_every_module_that_an_export_imports():
    paths = subprocess.check_output([sys.executable, "-c", LIST_IMPORTS], text=True).splitlines()
    assert len(paths) > 20
    assert set(map(Path, paths)) <= set(fingerprint.list_code_files(fingerprint.PACKAGE_DIRECTORY))


def export_layers(attribute_name="layer", weight=1.0, activation=torch.nn.ReLU, row_count=1):
    module, layer = torch.nn.Sequential(), torch.nn.Linear(2, 2, bias=False)
    torch.nn.init.constant_(layer.weight, weight)
    module.add_module(attribute_name, layer)
    module.add_module("activation", activation())
    module.register_forward_hook(lambda _module, _inputs, output: (output,))
    return export_onnx(module, (torch.zeros(row_count, 2),))


def test_onnx_digest_ignores_attribute_names_and_exporter_version():
    renamed = onnx.load_from_string(export_layers("renamed"))
    assert "renamed" in renamed.graph.node[0].name
    renamed.producer_version = "9.0"
    assert compute_onnx_digest(renamed.SerializeToString()) == compute_onnx_digest(export_layers())


@pytest.mark.parametrize("change", [{"weight": 2.0}, {"activation": torch.nn.Tanh}, {"row_count": 2}])
def test_onnx_digest_changes_with_computation(change):
    assert compute_onnx_digest(export_layers(**change)) != compute_onnx_digest(export_layers())


def test_openvino_rebuilds_for_changed_computation_but_not_for_comment(edit_source, tmp_path, monkeypatch):
    def count_entries(graph):
        edit_source("model/layers.py")
        select_backend("openvino").compile_graph(graph)
        return len(list(tmp_path.glob(f"utt_ros/graphs/{graph.name}-*")))

    assert [count_entries(DESCRIBE), count_entries(DESCRIBE)] == [1, 1]
    compute_vectors = graph_modules.extract_target_vectors
    monkeypatch.setattr(
        graph_modules, "extract_target_vectors", lambda *arguments: 2 * compute_vectors(*arguments)
    )
    assert count_entries(DESCRIBE) == 2

    frame = Graph("frame", DESCRIBE.source, 64, 64)
    assert count_entries(frame) == 1
    monkeypatch.setattr(quantization, "_WEIGHT_STEPS", 127)
    assert count_entries(frame) == (2 if quantization.load_shipped_ranges(frame) else 1)


def test_tensorrt_rebuilds_for_precision_or_settings_but_not_for_comment(edit_source, tmp_path, monkeypatch):
    library = fake_tensorrt.install_fake(monkeypatch, tmp_path)
    monkeypatch.setattr(tensorrt_backend, "ENGINE_GRAPH_NAMES", ("describe",))
    monkeypatch.setattr("utt_ros.runtime.backends.tensorrt.builder.allows_fp16", lambda *_: True)

    def count_builds():
        edit_source("runtime/backends/tensorrt/fp16_conversion.py")
        backend = select_backend("tensorrt")
        backend.compile_graph(DESCRIBE)
        backend.wait_for_builds()
        return len(library.built)

    assert [count_builds(), count_builds()] == [1, 1]
    monkeypatch.setattr(fp16_conversion, "_MAX_SUM_LENGTH", 1)
    assert count_builds() == 2
    monkeypatch.setitem(engine.BUILD_SETTINGS, "attributes", {"max_aux_streams": 1})
    assert count_builds() == 3
