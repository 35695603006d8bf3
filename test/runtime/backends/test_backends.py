"""OpenVINO, and ONNX Runtime in single and half precision, on every graph of the shipped model and DETR."""

import platform
from functools import cache

import numpy as np
import onnx
import pytest
from runtime import onnx_sessions, reference

from utt_ros.runtime.backends.openvino.quantization import load_shipped_ranges, quantize_model
from utt_ros.runtime.backends.selection import select_backend
from utt_ros.runtime.backends.tensorrt.fp16_conversion import convert_to_fp16
from utt_ros.runtime.export import export_onnx
from utt_ros.runtime.graph_modules import GraphModuleFactory

MIN_HEADROOM = 16  # the ratio of fp16's maximum to the largest activation
FP32_OPS = {
    "LayerNormalization",
    "Softmax",
    "ReduceSum",
    "ReduceMean",
    "Sqrt",
    "Div",
    "Exp",
    "Sigmoid",
    "Sub",
}

pytestmark = pytest.mark.parametrize("name", reference.GRAPHS)


@pytest.fixture(scope="module")
def exported():
    modules = GraphModuleFactory()
    return cache(lambda graph: export_onnx(*modules.create_module(graph)))


@pytest.fixture(scope="module")
def openvino():
    return select_backend("openvino")


def test_openvino_output_matches_reference(name, clips, openvino):
    for call in reference.get_calls(clips, name):
        runner = openvino.compile_graph(call.graph)
        reference.assert_agrees(reference.run_then_overwrite(runner, call), call, 1e-3)


def test_calibrated_convolutions_are_quantized(name, clips, exported, openvino):
    """The activations are found by name, so renaming a layer would silently undo it."""
    for call in reference.get_calls(clips, name):
        model, ranges = openvino._core.read_model(exported(call.graph)), load_shipped_ranges(call.graph)
        quantize_model(model, ranges)
        quantizers = [
            op for op in model.get_ops() if op.get_type_name() == "FakeQuantize" and op.get_levels() == 256
        ]
        expected = {"frame": 13, "crop": 16} if platform.machine() == "x86_64" else {}
        assert len(quantizers) == (len(ranges) if name == "detector" else expected.get(name, 0))


def test_only_detr_stores_linear_weights_in_8_bits(name, clips, exported, openvino):
    for call in reference.get_calls(clips, name):
        model = openvino._core.read_model(exported(call.graph))
        if ranges := load_shipped_ranges(call.graph):  # as in the back end
            quantize_model(model, ranges)
        constants = [op.get_data() for op in model.get_ops() if op.get_type_name() == "Constant"]
        weight_count = sum(values.size for values in constants if values.dtype == np.int8)
        assert weight_count > 17_000_000 if name == "detector" else weight_count == 0


def test_onnx_runtime_output_matches_reference(name, clips, exported):
    for call in reference.get_calls(clips, name):
        reference.assert_close(
            onnx_sessions.run_session(onnx_sessions.create_session(exported(call.graph)), call.inputs),
            call,
            1e-3,
        )


def test_fp16_output_matches_reference_with_overflow_headroom(name, clips, exported):
    for call in reference.get_calls(clips, name):
        fp16_graph, output_count = convert_to_fp16(exported(call.graph)), len(call.outputs)
        model = onnx.load_from_string(fp16_graph)
        fp16_names = onnx_sessions.find_fp16_tensors(model)
        types = {node.op_type for node in model.graph.node if node.output[0] in fp16_names}
        assert types & {"Conv", "MatMul"}
        assert not types & FP32_OPS

        session = onnx_sessions.create_rounding_session(fp16_graph, peaks=True)
        outputs = onnx_sessions.run_session(session, call.inputs)
        reference.assert_agrees(outputs[:output_count], call, 1e-2)
        peaks = outputs[output_count:]
        if call.inputs[0].dtype == np.uint8:  # the same frame at the greatest contrast
            high_contrast = np.where(call.inputs[0] > np.median(call.inputs[0]), 255, 0).astype(np.uint8)
            peaks += onnx_sessions.run_session(session, [high_contrast, *call.inputs[1:]])[output_count:]
        assert 0 < np.max(peaks) < float(np.finfo(np.float16).max) / MIN_HEADROOM
