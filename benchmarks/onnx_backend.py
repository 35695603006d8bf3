"""The graphs that TensorRT is given, run by ONNX Runtime on a CPU, to score the effect of half precision.

Each fp16 node computes in fp32 and rounds its result, as a GPU does when it accumulates in fp32.
"""

import sys
from pathlib import Path

from utt_ros.runtime.backends.cuda.backend import CudaBackend
from utt_ros.runtime.backends.tensorrt.builder import export_variants
from utt_ros.runtime.graph import Backend, Graph, Runner
from utt_ros.runtime.graph_modules import GraphModuleFactory

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from runtime.onnx_sessions import create_rounding_session, run_session


class OnnxBackend(Backend):
    """Runs each graph in `precision`, "fp16" or "fp32", unless it allows only fp32."""

    name = "onnxruntime"
    bucket_sizes = (*Backend.bucket_sizes, *CudaBackend.bucket_sizes)  # a GPU's groups, with less padding

    def __init__(self, precision: str) -> None:
        self._precision, self._modules = precision, GraphModuleFactory()

    def compile_graph(self, graph: Graph) -> Runner:
        variants = export_variants(graph, *self._modules.create_module(graph))
        session = create_rounding_session(variants.get(self._precision, variants["fp32"]))
        return lambda *inputs: run_session(session, inputs)
