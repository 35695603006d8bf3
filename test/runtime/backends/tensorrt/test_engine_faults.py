"""The TensorRT back end's handling of library failures, and the fake's conformance to the library."""

import inspect
import re
from threading import Event

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from runtime import fake_tensorrt, onnx_sessions, reference

from utt_ros.errors import UttError
from utt_ros.runtime.backends.selection import select_backend
from utt_ros.runtime.backends.tensorrt import backend as tensorrt_backend
from utt_ros.runtime.backends.tensorrt.build_queue import BuildQueue
from utt_ros.runtime.backends.tensorrt.engine import EngineError, TensorRt
from utt_ros.runtime.backends.tensorrt.fp16_conversion import convert_to_fp16
from utt_ros.runtime.backends.tensorrt.layer_norm import expand_layer_norms
from utt_ros.runtime.cache import read_timing_cache, write_timing_cache
from utt_ros.runtime.export import export_onnx

TIMEOUT_SECONDS = 60


@pytest.fixture
def library(monkeypatch, tmp_path):
    """Return the fake TensorRT, with an fp16 engine for `describe`, the fastest graph to build."""
    monkeypatch.setattr(tensorrt_backend, "ENGINE_GRAPH_NAMES", ("describe", "sample"))
    monkeypatch.setattr("utt_ros.runtime.backends.tensorrt.builder.allows_fp16", lambda *_: True)
    return fake_tensorrt.install_fake(monkeypatch, tmp_path)


@pytest.fixture
def call(clips):
    return reference.get_calls(clips, "describe")[0]


def create_scaling_fault(factor, types):
    """Return a miscompilation that multiplies the weight matrices with a dtype in `types` by `factor`."""

    def miscompile(exported):
        model = onnx.load_from_string(exported)
        for weight in model.graph.initializer:
            if (value := numpy_helper.to_array(weight)).dtype in types and value.ndim == 2:
                weight.CopyFrom(numpy_helper.from_array(value * value.dtype.type(factor), weight.name))
        return model.SerializeToString()

    return miscompile


@pytest.mark.parametrize("factor", [-1, 6e4], ids=["wrong", "overflowing"])
def test_faulty_fp16_engine_is_rebuilt_in_fp32(factor, library, call, caplog):
    library.miscompile = create_scaling_fault(factor, [np.float16])
    for _ in range(2):
        reference.assert_backend_agrees(select_backend("tensorrt"), call)
    assert [
        bool(onnx_sessions.find_fp16_tensors(onnx.load_from_string(exported))) for exported in library.built
    ] == [True, False]
    assert re.search("Rejected `describe` .* in fp16", caplog.text)


def test_engine_faulty_in_both_precisions_is_not_cached(library, call, tmp_path):
    library.miscompile = create_scaling_fault(-1, [np.float16, np.float32])
    backend = select_backend("tensorrt")
    for _ in range(2):
        with pytest.raises(UttError, match=r"no TensorRT engine for `describe` .* differs from PyTorch"):
            backend.compile_graph(call.graph)(*call.inputs)
        assert len(library.built) == 2
    assert not list(tmp_path.glob("graph*/*"))


@pytest.mark.parametrize(
    ("owner", "method", "return_value"),
    [
        (fake_tensorrt.Builder, "build_serialized_network", None),
        (fake_tensorrt.Runtime, "deserialize_cuda_engine", None),
        (fake_tensorrt.ICudaEngine, "create_execution_context", None),
        (fake_tensorrt.ICudaEngine, "get_tensor_format", fake_tensorrt.trt.TensorFormat.CHW4),
        (fake_tensorrt.IExecutionContext, "set_tensor_address", False),
        (fake_tensorrt.IExecutionContext, "execute_async_v3", False),
        (fake_tensorrt.IExecutionContext, "execute_async_v3", True),  # and does nothing
    ],
)
def test_library_failure_raises(owner, method, return_value, library, call, monkeypatch):
    monkeypatch.setattr(owner, method, lambda *_: return_value)
    with pytest.raises(UttError, match="no TensorRT engine for `describe`"):
        select_backend("tensorrt").compile_graph(call.graph)(*call.inputs)


def test_parser_error_is_reported(library, caplog):
    model = onnx.load_from_string(export_onnx(torch.nn.ReLU(), (torch.zeros(1, 4),)))
    model.graph.node[0].op_type = "Abacus"
    with pytest.raises(EngineError, match=r"cannot parse it: .*Abacus"):
        TensorRt().build_engine(model.SerializeToString())
    assert "TensorRT: " in caplog.text


def test_tensorrt_version_or_gpu_change_rebuilds_engine(library, call, monkeypatch):
    def count_builds():
        select_backend("tensorrt").compile_graph(call.graph)(*call.inputs)
        return len(library.built)

    assert [count_builds(), count_builds()] == [1, 1]
    monkeypatch.setattr(library, "__version__", "11.1.0.106")
    assert count_builds() == 2
    torch.cuda.get_device_properties(0).name = "Orin"
    assert count_builds() == 3
    torch.cuda.get_device_properties(0).multi_processor_count = 8
    assert count_builds() == 4


@pytest.mark.parametrize("initial_timings", [b"", b"another driver's"])
def test_builds_share_timing_cache_and_limit_workspace(initial_timings, library, monkeypatch):
    workspace_limits, build, tensorrt = [], fake_tensorrt.Builder.build_serialized_network, TensorRt()

    def record_build(builder, network, config):
        workspace_limits.append(config.get_memory_pool_limit(library.MemoryPoolType.WORKSPACE))
        return build(builder, network, config)

    monkeypatch.setattr(fake_tensorrt.Builder, "build_serialized_network", record_build)
    write_timing_cache(tensorrt.cache_settings, initial_timings)
    for row_count in (1, 2):
        tensorrt.build_engine(export_onnx(MaskedLinear(2, 2), (torch.ones(row_count, 2),)))
    assert workspace_limits == [1 << 30] * 2
    assert read_timing_cache(tensorrt.cache_settings) == b"timings.."


def test_failed_engine_runs_on_cuda_under_auto(library, call, monkeypatch, caplog):
    monkeypatch.setattr(fake_tensorrt.Builder, "build_serialized_network", lambda *_: None)
    backend = select_backend("auto")
    reference.assert_backend_agrees(backend, call)
    assert re.fullmatch("no TensorRT engine for `describe` .*; it runs on cuda", backend.get_warning())
    assert backend.get_warning() in caplog.messages
    with pytest.raises(UttError, match="cannot build it"):
        backend.wait_for_builds()


def test_live_graph_runs_on_cuda_until_engine_is_built(library, call, monkeypatch):
    may_build, build_plan = Event(), BuildQueue.run_builder

    def build_when_allowed(graph, force_rebuild):
        assert may_build.wait(TIMEOUT_SECONDS)
        return build_plan(graph, force_rebuild=force_rebuild)

    monkeypatch.setattr(BuildQueue, "run_builder", staticmethod(build_when_allowed))
    library.miscompile = create_scaling_fault(1.002, [np.float16])  # marks the engine's outputs
    backend = select_backend("tensorrt", live=True)
    runner = backend.compile_graph(call.graph)
    outputs_on_cuda = list(runner(*call.inputs))
    assert backend.get_warning() == "running on cuda while TensorRT builds engine 1 of 1"
    may_build.set()
    backend._builds[call.graph].result(TIMEOUT_SECONDS)
    engine_outputs = runner(*call.inputs)
    assert backend.get_warning() == ""
    assert not np.array_equal(outputs_on_cuda[1], engine_outputs[1])
    for outputs in (outputs_on_cuda, engine_outputs):
        reference.assert_close(outputs, call, 1e-2)


def test_released_backend_stops_its_builds(library):
    backend = select_backend("tensorrt")
    queue = backend._queue
    del backend
    assert "stopped" in str(queue.submit_build(None, force_rebuild=False).exception(0))


def test_overflow_at_inference_raises(library, call):
    run = select_backend("tensorrt").compile_graph(call.graph)
    with pytest.raises(UttError, match="overflowed"):
        list(run(call.inputs[0] * 1e6, call.inputs[1]))
    reference.assert_close(run(*call.inputs), call, 1e-2)


class MaskedLinear(torch.nn.Linear):
    def forward(self, values):
        return (super().forward(values) + torch.tensor([0, -1e9]),)


def test_constant_beyond_fp16_range_stays_fp32():
    module, inputs = MaskedLinear(2, 2), (torch.ones(1, 2),)
    (actual,) = onnx_sessions.run_session(
        onnx_sessions.create_rounding_session(convert_to_fp16(export_onnx(module, inputs))),
        [inputs[0].numpy()],
    )
    np.testing.assert_allclose(actual, module(*inputs)[0].detach(), atol=1e-2)


@pytest.mark.parametrize(("shape", "has_bias"), [((8,), True), ((3, 8), False)])
def test_expanded_layer_norm_matches_pytorch(shape, has_bias):
    torch.manual_seed(0)
    module, values = torch.nn.LayerNorm(shape, eps=0.1, bias=has_bias), 5 + torch.randn(1, 3, 8)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter)
    exported = expand_layer_norms(export_onnx(module, (values,)))
    assert "LayerNormalization" not in {node.op_type for node in onnx.load_from_string(exported).graph.node}
    (actual,) = onnx_sessions.run_session(onnx_sessions.create_session(exported), [values.numpy()])
    np.testing.assert_allclose(actual, module(values).detach(), atol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        "OnnxParser",
        "Builder",
        "IBuilderConfig",
        "ITimingCache",
        "Runtime",
        "ICudaEngine",
        "IExecutionContext",
    ],
)
def test_fake_signatures_match_library(name):
    members = {key: member for key, member in vars(getattr(fake_tensorrt, name)).items() if key[0] != "_"}
    assert members
    for key, member in members.items():
        real = getattr(getattr(fake_tensorrt.trt, name), key)
        assert isinstance(real, property) == isinstance(member, property)
        if not isinstance(member, property):
            overloads = re.findall(rf"{key}\((self: .*)\) ->", real.__doc__)
            required = [re.findall(r"(?:^|, )(\w+): [^,=]*(?=,|$)", overload) for overload in overloads]
            assert list(inspect.signature(member).parameters) in required
