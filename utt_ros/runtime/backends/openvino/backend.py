"""The CPU's back end. Graphs are cached, so a warm start imports neither PyTorch nor `transformers`."""

import logging
import os
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from utt_ros.model.files import read_config
from utt_ros.runtime.backends.openvino.openvino_import import ov
from utt_ros.runtime.backends.openvino.quantization import (
    describe_quantization,
    load_shipped_ranges,
    quantize_model,
)
from utt_ros.runtime.cache import ExportedGraph, load_or_build, release_pages
from utt_ros.runtime.graph import Backend, Graph, Runner

if TYPE_CHECKING:
    from utt_ros.runtime.graph_modules import GraphModuleFactory

_log = logging.getLogger(__name__)

# A robot has other work for its cores.
_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}


@cache
def _get_core() -> Any:
    """Return the process's only core: after two have been freed, a signal crashes the process."""
    return ov.Core()


class OpenVinoBackend(Backend):
    """Runs calibrated layers in int8, other convolutions in bfloat16 if supported, and the rest in fp32."""

    name = "openvino"

    def __init__(self) -> None:
        self._core = _get_core()
        self._capabilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._platform = (
            f"{ov.get_version()} {self._core.get_property('CPU', 'FULL_DEVICE_NAME')} {self._capabilities}"
        )

    def compile_background_graph(self, graph: Graph) -> Runner:
        """Return a runner that loads the graph at its first call, and uses half of the cores."""
        blob, threads = self._load_blob(graph), max(len(os.sched_getaffinity(0)) // 2, 1)
        loaded = cache(lambda: self._load_runner(graph, blob, INFERENCE_NUM_THREADS=threads))
        return lambda *inputs: loaded()(*inputs)

    def compile_graph(self, graph: Graph) -> Runner:
        return self._load_runner(graph, self._load_blob(graph))

    def _load_blob(self, graph: Graph) -> memoryview:
        settings = f"{self._platform} {self._get_settings(graph)} {load_shipped_ranges(graph)}"
        return load_or_build(graph, settings, lambda: self._export_graph(graph))

    def _load_runner(self, graph: Graph, blob: memoryview, **limits: int) -> Runner:
        stored = ov.Tensor(np.frombuffer(blob, np.uint8), shared_memory=True)
        compiled = self._core.import_model(stored, "CPU", self._get_settings(graph) | limits)
        # OpenVINO reads the weights in place, and has repacked most of them after the first inference.
        release_pages(blob)
        release_once = cache(lambda: release_pages(blob))
        request = compiled.create_infer_request()
        names = (name for port in compiled.inputs for name in port.names)  # with those of removed operators
        used = [int(name.removeprefix("input")) for name in names if name.startswith("input")]
        buffers = [None if len(tensor.shape) == 3 else tensor.data for tensor in request.input_tensors]
        outputs = [tensor.data for tensor in request.output_tensors]

        def run_graph(*inputs: Any) -> list[Any]:
            for port, (index, buffer) in enumerate(zip(used, buffers, strict=True)):
                if buffer is None:  # an image or a map, which is too large to copy
                    request.set_input_tensor(port, ov.Tensor(inputs[index], shared_memory=True))
                else:
                    buffer[...] = inputs[index]
            feature_maps = [np.empty_like(output) for output in outputs[: graph.feature_map_count]]
            for port, feature_map in enumerate(feature_maps):
                request.set_output_tensor(port, ov.Tensor(feature_map, shared_memory=True))
            request.infer(share_outputs=True)
            release_once()
            return [*feature_maps, *(output.copy() for output in outputs[graph.feature_map_count :])]

        return run_graph

    def _get_settings(self, graph: Graph) -> dict[str, Any]:
        """bfloat16 would round a box to 2 or 4 pixels, so it is only for graphs that make boxes last.

        OpenVINO keeps what follows their last convolution in single precision.
        """
        convolutional = (
            graph.name in ("frame", "crop") and read_config(graph.source).detection_head == "centre"
        )
        precision = "bf16" if convolutional and "BF16" in self._capabilities else "f32"
        return {**_SETTINGS, "INFERENCE_PRECISION_HINT": precision}

    def _export_graph(self, graph: Graph) -> ExportedGraph:
        from utt_ros.runtime.export import export_onnx
        from utt_ros.runtime.onnx_digest import compute_onnx_digest

        exported = export_onnx(*self._modules.create_module(graph))
        model = self._core.read_model(exported)
        if ranges := load_shipped_ranges(graph):
            quantize_model(model, ranges)

        def build_blob() -> bytes:
            compiled = self._core.compile_model(model, "CPU", self._get_settings(graph))
            return bytes(compiled.export_model().getbuffer())

        return ExportedGraph(f"{compute_onnx_digest(exported)} {describe_quantization(model)}", build_blob)

    @cached_property
    def _modules(self) -> "GraphModuleFactory":
        from utt_ros.runtime.graph_modules import GraphModuleFactory

        _log.warning("Compiling the networks for this computer and image shape. Later starts reuse them.")
        return GraphModuleFactory()
