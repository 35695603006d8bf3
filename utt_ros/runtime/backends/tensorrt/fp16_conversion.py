"""Half precision written into an ONNX graph, which is how a strongly typed TensorRT network takes it.

Convolutions and matrix products run in 16 bits, and what follows them stays so for as long as that is safe.
Everything else is in 32: normalisation, softmax, sums, the graph's inputs and outputs, and whatever the model
casts with `.float()`, as it does before any arithmetic on boxes.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from utt_ros.boxes import Array

_FP32, _FP16 = TensorProto.FLOAT, TensorProto.FLOAT16
_PRODUCT_OPS = {"Conv", "Gemm", "MatMul"}
_PRECISION_PRESERVING_OPS = {
    *("Add", "Mul", "Relu", "HardSigmoid", "HardSwish", "AveragePool", "MaxPool", "Resize"),
    *("Concat", "Flatten", "Gather", "Reshape", "Shape", "Slice", "Squeeze", "Transpose", "Unsqueeze"),
}
_MAX_FP16 = float(np.finfo(np.float16).max)
_MAX_SUM_LENGTH = (
    4096  # terms of a linear layer; the one after correlation attention has more, and large ones
)


def convert_to_fp16(exported: bytes) -> bytes:
    """Return the graph in mixed precision."""
    model = onnx.shape_inference.infer_shapes(exported)
    graph, rewriter = model.graph, _Rewriter(model.graph)
    nodes = [new for node in graph.node for new in rewriter.rewrite_node(node)]
    used_names = {name for node in nodes for name in node.input}
    weights = [
        numpy_helper.from_array(value, name) for name, value in rewriter.weights.items() if name in used_names
    ]
    mixed = helper.make_graph(nodes, graph.name, graph.input, graph.output, weights)
    converted = helper.make_model(mixed, opset_imports=model.opset_import, ir_version=model.ir_version)
    return bytes(converted.SerializeToString())


class _Rewriter:
    """Rewrites nodes in order. An fp32 tensor keeps its name, and its fp16 copy gets a suffix."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._outputs = {tensor.name for tensor in graph.output}
        self._floats = {
            tensor.name
            for tensor in (*graph.input, *graph.value_info, *graph.output)
            if tensor.type.tensor_type.elem_type == _FP32
        } | {name for name, value in self.weights.items() if value.dtype == np.float32}
        self._fp16_outputs: set[str] = set()
        self._casts: set[str] = set()

    def rewrite_node(self, node: NodeProto) -> Iterator[NodeProto]:
        """Yield the node, after any casts that it needs."""
        if node.output[0] not in self._outputs and (value := self._get_constant(node)) is not None:
            self.weights[node.output[0]] = value
            return
        operands = self._get_operands(node)
        is_fp16 = self._supports_fp16(node, [node.input[index] for index in operands])
        for index, name in enumerate(node.input):
            if is_fp16 and index in operands:
                node.input[index] = _get_fp16_name(name)
                if name in self.weights:
                    self.weights[_get_fp16_name(name)] = self.weights[name].astype(np.float16)
                elif name not in self._fp16_outputs:
                    yield from self._generate_cast(name, _get_fp16_name(name), _FP16)
            elif name in self._fp16_outputs:
                yield from self._generate_cast(_get_fp16_name(name), name, _FP32)
        converted_names = [name for name in node.output if is_fp16 and name in self._floats]
        self._fp16_outputs.update(converted_names)
        node.output[:] = [_get_fp16_name(name) if name in converted_names else name for name in node.output]
        yield node
        for name in converted_names:
            if name in self._outputs:
                yield from self._generate_cast(_get_fp16_name(name), name, _FP32)

    def _get_constant(self, node: NodeProto) -> Array | None:
        if node.op_type == "Constant":
            return numpy_helper.to_array(node.attribute[0].t)
        return self.weights.get(node.input[0]) if node.op_type == "Identity" else None

    def _get_operands(self, node: NodeProto) -> list[int]:
        """Return the inputs that share the node's precision. `Resize` always takes fp32 scales."""
        names = node.input[:1] if node.op_type == "Resize" else node.input
        return [index for index, name in enumerate(names) if name in self._floats]

    def _supports_fp16(self, node: NodeProto, operands: list[str]) -> bool:
        if node.op_type not in _PRODUCT_OPS | _PRECISION_PRESERVING_OPS:
            return False
        weights = [self.weights[name] for name in operands if name in self.weights]
        if any(np.abs(tensor).max(initial=0) > _MAX_FP16 for tensor in weights):
            return False
        if node.op_type == "MatMul" and any(len(tensor) > _MAX_SUM_LENGTH for tensor in weights):
            return False
        variables = {name for name in operands if name not in self.weights}
        return bool(variables) and (node.op_type in _PRODUCT_OPS or variables <= self._fp16_outputs)

    def _generate_cast(self, source: str, target: str, data_type: int) -> Iterator[NodeProto]:
        if target not in self._casts:
            self._casts.add(target)
            yield helper.make_node("Cast", [source], [target], f"{target}/Cast", to=data_type)


def _get_fp16_name(name: str) -> str:
    return f"{name}/half"
