"""ONNX Runtime sessions that round to fp16 after each node, and can overflow.

By default on a CPU, ONNX Runtime keeps a half-precision graph's values in 32 bits from node to node.
"""

import os

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def create_session(exported):
    """Create a plain session, which sends no usage data."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    return onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])


def find_fp16_tensors(model):
    """Return the names of the tensors that a graph computes in 16 bits. Its types must agree."""
    inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph.value_info
    return {tensor.name for tensor in inferred if tensor.type.tensor_type.elem_type == TensorProto.FLOAT16}


def create_rounding_session(exported, *, peaks=False):
    """Compute each fp16 node in fp32 and round its result. `peaks` appends their maxima to the outputs."""
    model = onnx.load_from_string(exported)
    graph, fp16_names, nodes = model.graph, find_fp16_tensors(model), []
    for weight in graph.initializer:
        if weight.data_type == TensorProto.FLOAT16:
            fp32_weight = numpy_helper.to_array(weight).astype(np.float32)
            weight.CopyFrom(numpy_helper.from_array(fp32_weight, weight.name))
    for node in graph.node:
        nodes.append(node)
        if (name := node.output[0]) in fp16_names:
            node.output[0] = f"{name}/exact"
            if node.op_type == "Cast":
                node.attribute[0].i = TensorProto.FLOAT
            nodes.append(helper.make_node("Cast", [f"{name}/exact"], [f"{name}/16"], to=TensorProto.FLOAT16))
            nodes.append(helper.make_node("Cast", [f"{name}/16"], [name], to=TensorProto.FLOAT))
            if peaks:
                nodes.append(helper.make_node("Abs", [name], [f"{name}/size"]))
                nodes.append(helper.make_node("ReduceMax", [f"{name}/size"], [f"{name}/peak"], keepdims=0))
                graph.output.append(helper.make_tensor_value_info(f"{name}/peak", TensorProto.FLOAT, []))
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return create_session(model.SerializeToString())


def run_session(session, inputs):
    """Run `session` on the subset of `inputs` that its graph uses."""
    feed = {port.name: inputs[int(port.name.removeprefix("input"))] for port in session.get_inputs()}
    return session.run(None, feed)
