"""`LayerNormalization` as elementary operators.

Before 10.6, TensorRT's parser sets a precision on that layer, which a strongly typed network rejects.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper


def expand_layer_norms(exported: bytes) -> bytes:
    """Return an equivalent graph with no `LayerNormalization`. Each must be in fp32."""
    model = onnx.load_from_string(exported)
    nodes = [
        new_node
        for node in model.graph.node
        for new_node in (_expand_node(node) if node.op_type == "LayerNormalization" else [node])
    ]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def _expand_node(node: NodeProto) -> Iterator[NodeProto]:
    """Yield the nodes for one of PyTorch's layer norms, whose `axis` is negative."""
    attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    axes = list(range(attributes.get("axis", -1), 0))
    epsilon = numpy_helper.from_array(np.array(attributes.get("epsilon", 1e-5), np.float32))
    (source, scale, *bias), (output,) = node.input, node.output
    mean, centered, squared, variance, constant, padded, deviation, normalized, scaled = (
        f"{output}/layer_norm{index}" for index in range(9)
    )
    yield helper.make_node("ReduceMean", [source], [mean], axes=axes)
    yield helper.make_node("Sub", [source, mean], [centered])
    yield helper.make_node("Mul", [centered, centered], [squared])
    yield helper.make_node("ReduceMean", [squared], [variance], axes=axes)
    yield helper.make_node("Constant", [], [constant], value=epsilon)
    yield helper.make_node("Add", [variance, constant], [padded])
    yield helper.make_node("Sqrt", [padded], [deviation])
    yield helper.make_node("Div", [centered, deviation], [normalized])
    yield helper.make_node("Mul", [normalized, scale], [scaled])
    yield helper.make_node("Add" if bias else "Identity", [scaled, *bias], [output])
