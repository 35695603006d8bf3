"""The process that builds one engine: a JSON request as its argument, and the engine on standard output.

A process can be stopped at any moment, which a call into TensorRT's builder cannot. It also returns the
builder's memory, and a crash in it does not end the tracker.
"""

import json
import logging
import os
import sys
from pathlib import Path
from threading import Thread

from torch import Tensor, nn

from utt_ros.errors import BackendError, UttError
from utt_ros.runtime.backends.cuda.context import CudaContext
from utt_ros.runtime.backends.cuda.graph_runner import NotFiniteError
from utt_ros.runtime.backends.tensorrt.engine import EngineError, TensorRt
from utt_ros.runtime.backends.tensorrt.fp16_conversion import convert_to_fp16
from utt_ros.runtime.backends.tensorrt.layer_norm import expand_layer_norms
from utt_ros.runtime.cache import ExportedGraph, load_or_build, lock_cache
from utt_ros.runtime.export import export_onnx
from utt_ros.runtime.graph import Graph
from utt_ros.runtime.graph_modules import GraphModuleFactory, allows_fp16
from utt_ros.runtime.onnx_digest import compute_onnx_digest
from utt_ros.runtime.parity_check import ParityCheck

_log = logging.getLogger(__name__)

_NICENESS = 10  # leaves the CPU to the tracker


def build_plan(graph: Graph, *, force_rebuild: bool) -> bytes:
    """Return the serialized engine of `graph`, from the cache if its export is unchanged."""
    with lock_cache():  # concurrent builds would repeat work, and distort each other's kernel timings
        library = TensorRt()
        return bytes(
            load_or_build(
                graph,
                library.cache_settings,
                lambda: export_graph(library, graph),
                force_rebuild=force_rebuild,
            )
        )


def export_variants(graph: Graph, module: nn.Module, examples: tuple[Tensor, ...]) -> dict[str, bytes]:
    """Map each precision that `graph` allows to its ONNX, the preferred one first."""
    exported = export_onnx(module, examples)
    variants = {"fp16": convert_to_fp16(exported)} if allows_fp16(graph, module) else {}
    return {name: expand_layer_norms(onnx) for name, onnx in (variants | {"fp32": exported}).items()}


def export_graph(library: TensorRt, graph: Graph) -> ExportedGraph:
    """Export `graph`. Building the result gives the first of its variants that agrees with PyTorch."""
    module, examples = GraphModuleFactory().create_module(graph)
    variants = export_variants(graph, module, examples)
    return ExportedGraph(
        " ".join(map(compute_onnx_digest, variants.values())),
        lambda: _build_first_valid(library, graph, variants, ParityCheck(graph, module, examples)),
    )


def _build_first_valid(
    library: TensorRt, graph: Graph, variants: dict[str, bytes], parity_check: ParityCheck
) -> bytes:
    """Return the first engine that agrees with PyTorch. `variants` maps a precision to ONNX."""
    context = CudaContext()
    for precision, exported in variants.items():
        try:
            plan = library.build_engine(exported)
            error = parity_check.compute_error(library.load_runner(context, plan, graph.feature_map_count))
        except (EngineError, NotFiniteError) as failure:
            cause = str(failure)
        else:
            if error <= parity_check.tolerance:
                return plan
            cause = f"it differs from PyTorch by {error:.2%} (tolerance {parity_check.tolerance:.0%})"
        _log.warning("Rejected %s in %s: %s", graph.format_title(), precision, cause)
    raise BackendError(cause)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes, even after SIGKILL
    os._exit(1)


def main() -> None:
    """Build the requested engine. After a failure, the last line of standard error is the cause."""
    Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(_NICENESS)
    request = json.loads(sys.argv[1])
    force_rebuild = request.pop("force_rebuild")
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as output:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # libraries may print
        try:
            graph = Graph(**request | {"source": Path(request["source"])})
            output.write(build_plan(graph, force_rebuild=force_rebuild))
        except UttError as error:
            sys.exit(" ".join(str(error).splitlines()))


if __name__ == "__main__":
    main()
