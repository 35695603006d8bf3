"""A hash of what an ONNX graph computes."""

import hashlib
from collections import defaultdict
from itertools import count

import onnx


def compute_onnx_digest(exported: bytes) -> str:
    """Hash the operators, their connections, the weights and the ports.

    The exporter's version is left out. So are internal names, which follow the modules' attribute names.
    """
    model = onnx.load_from_string(exported)
    graph = model.graph
    names = defaultdict[str, str](map("#{}".format, count()).__next__)
    names.update({name: name for name in ("", *(port.name for port in (*graph.input, *graph.output)))})
    for node in graph.node:
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names[name] for name in node.output]
        node.name = node.doc_string = ""
    for weight in graph.initializer:
        weight.name = names[weight.name]
    weights = sorted(graph.initializer, key=lambda weight: weight.name)
    digest = hashlib.sha256()
    for message in (*model.opset_import, *graph.input, *graph.output, *graph.node, *weights):
        digest.update(hashlib.sha256(message.SerializeToString(deterministic=True)).digest())
    return digest.hexdigest()
