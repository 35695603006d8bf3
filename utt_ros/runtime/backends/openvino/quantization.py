"""The shipped networks' costliest convolutions in 8 bits, from ranges that were measured once."""

import json
import platform
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from utt_ros.boxes import Array
from utt_ros.model.files import DETR_REVISION, SHIPPED_WEIGHTS_DIRECTORY, read_config
from utt_ros.runtime.backends.openvino.openvino_import import ops, ov
from utt_ros.runtime.graph import Graph

_WEIGHT_STEPS = 63  # 7 bits: without VNNI, sums of products of 8-bit weights saturate
_PERCENTILE = 99.999
_MIN_COMPRESSED_WEIGHT_COUNT = 1 << 16  # in one matrix; of the graphs with ranges, only DETR has these
_RESNET_RELU = re.compile(r"(?<!/se)/((?:layer\d\.\d/)?act\d)/Relu")
# MobileNet's later expansions, and the 3×3 convolutions after it. Its other layers lose too much in 8 bits.
_LIGHT_CONVOLUTION = re.compile(
    r"(stages\.[12]\.\d\.\d/conv_pw|blocks\.0\.0|out\.1|projection\.1|\w+/tower/tower\.\d)(?:/[\w.]+)?/Conv"
)

Ranges = dict[str, float]  # an activation's name -> its largest magnitude


def load_shipped_ranges(graph: Graph) -> Ranges:
    """Return the ranges for the pinned DETR's frozen ResNet or for `light`, and otherwise none."""
    name = None
    if graph.name == "detector":  # the Hub's cache, and a bundle, name a directory after the revision
        name = "detr" if DETR_REVISION in graph.source.parts else None
    elif graph.name in ("frame", "crop"):
        config = read_config(graph.source)
        if config.revision == DETR_REVISION and config.frozen_backbone:
            name = "detr"
        # On Arm, OpenVINO's 8-bit operators are experimental.
        elif platform.machine() == "x86_64" and _contains_light(graph.source):
            name = "light"
    return dict(json.loads((SHIPPED_WEIGHTS_DIRECTORY / f"{name}_ranges.json").read_text())) if name else {}


def _contains_light(path: Path) -> bool:
    """Return whether `path` holds every tensor of `light` unchanged, as it does after adding classes."""
    with (
        safe_open(path, "np") as file,
        safe_open(SHIPPED_WEIGHTS_DIRECTORY / "light.safetensors", "np") as light,
    ):
        names = set(light.keys())
        return names <= set(file.keys()) and all(
            file.get_tensor(name).tobytes() == light.get_tensor(name).tobytes() for name in names
        )


def quantize_model(model: Any, ranges: Ranges) -> None:
    """Insert `FakeQuantize` on each activation in `ranges`, and on its consumers' weights.

    Large linear layers still compute in fp32, but store their weights in 8 bits, to save memory.
    """
    for operator in model.get_ordered_ops():
        if operator.get_type_name() == "MatMul":
            _compress_weights(operator)
    for tensor_name, consumers in _find_activations(model).items():
        if tensor_name in ranges:
            source, limit = consumers[0].get_source_output(), np.float32(ranges[tensor_name])
            unsigned = source.get_node().get_type_name() == "Relu"
            quantized = _create_fake_quantize(
                source, np.float32(0 if unsigned else -limit * 128 / 127), limit, 256
            )
            for consumer in consumers:
                consumer.replace_source_output(quantized)
                _quantize_weights(consumer.get_node())


def describe_quantization(model: Any) -> str:
    """Return the position and the parameters of each operator that `quantize_model` inserted."""
    operators = model.get_ordered_ops()
    indices = {operator.get_instance_id(): index for index, operator in enumerate(operators)}
    descriptions: list[tuple[Any, ...]] = []
    for index, operator in enumerate(operators):
        if operator.get_type_name() == "Constant" and operator.get_element_type() == ov.Type.i8:
            descriptions.append((index, zlib.crc32(operator.get_data().tobytes())))
        if operator.get_type_name() == "FakeQuantize":
            limits = [value.get_node().get_data().tobytes() for value in operator.input_values()[1:]]
            consumers = operator.output(0).get_target_inputs()
            consumer_indices = sorted(indices[port.get_node().get_instance_id()] for port in consumers)
            descriptions.append((index, operator.get_levels(), limits, consumer_indices))
    return repr(descriptions)


def _compress_weights(matmul: Any) -> None:
    constant = matmul.input_value(1).get_node()
    if constant.get_type_name() == "Constant" and constant.get_data().size >= _MIN_COMPRESSED_WEIGHT_COUNT:
        weights, input_axis = constant.get_data(), -1 if matmul.get_attributes()["transpose_b"] else -2
        scales = np.abs(weights).max(input_axis, keepdims=True) / np.float32(127) + np.float32(1e-12)
        integers = ops.constant((weights / scales).round().astype(np.int8))
        matmul.input(1).replace_source_output(ops.multiply(ops.convert(integers, "f32"), scales).output(0))


def _quantize_weights(node: Any) -> None:
    if node.get_type_name() == "MaxPool":
        for consumer in node.output(0).get_target_inputs():
            _quantize_weights(consumer.get_node())
    elif node.get_type_name() == "Convolution":
        weights = node.input_value(1).get_node()
        limit = np.abs(weights.get_data()).max((1, 2, 3), keepdims=True) + np.float32(1e-12)
        limit *= np.float32(127 / _WEIGHT_STEPS)
        node.input(1).replace_source_output(_create_fake_quantize(weights, -limit, limit, 255))


def _create_fake_quantize(node: Any, low: Any, high: Any, levels: int) -> Any:
    return ops.fake_quantize(node, low, high, low, high, levels).output(0)


def _find_activations(model: Any) -> dict[str, list[Any]]:
    """Return the consumers of each quantizable activation, by a name that is the same in every graph."""
    activations = {}
    for op in model.get_ordered_ops():
        op_type, name = op.get_type_name(), op.get_friendly_name()
        if op_type == "Relu" and (match := _RESNET_RELU.search(name)):
            activations[match[1]] = list(op.output(0).get_target_inputs())
        elif op_type == "Convolution" and (match := _LIGHT_CONVOLUTION.search(name)):
            activations[match[1]] = [op.input(0)]
    return activations


def calibrate_ranges(runs: Iterable[tuple[bytes, Sequence[Sequence[Array]]]]) -> Ranges:
    """Measure the ranges in exported graphs, each given with the inputs of some real runs."""
    core, limits = ov.Core(), defaultdict[str, list[float]](list)
    for onnx, samples in runs:
        model = core.read_model(onnx)
        activations = {
            tensor_name: consumers[0].get_source_output()
            for tensor_name, consumers in _find_activations(model).items()
        }
        probe = ov.Model(list(activations.values()), model.get_parameters())
        run = core.compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        for inputs in samples:
            used = [inputs[int(port.any_name.removeprefix("input"))] for port in run.inputs]
            for tensor_name, values in zip(activations, run(used).to_tuple(), strict=True):
                limits[tensor_name].append(np.percentile(np.abs(values), _PERCENTILE))
    return {tensor_name: round(float(np.percentile(values, 90)), 3) for tensor_name, values in limits.items()}
