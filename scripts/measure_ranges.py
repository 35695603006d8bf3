"""Print `light_ranges.json`, the activation ranges for int8. Run it whenever the `light` weights change."""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from utt_ros.datasets import open_dataset
from utt_ros.evaluation import plan, run_task
from utt_ros.runtime.backends.openvino.quantization import calibrate_ranges
from utt_ros.runtime.backends.torch_cpu import TorchBackend
from utt_ros.runtime.export import export_onnx
from utt_ros.runtime.graph import Graph, Runner
from utt_ros.runtime.graph_modules import GraphModuleFactory
from utt_ros.tracking import Options, Tracker

FRAMES_PER_SEQUENCE = 2


def main() -> None:
    """Follow each sequence's target in PyTorch, and calibrate each graph on its recorded inputs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sot", type=Path, help="training videos with one target")
    parser.add_argument("mot", type=Path, help="training videos of people")
    args = parser.parse_args()
    inputs_by_graph, compile_graph = defaultdict[Graph, list[Any]](list), TorchBackend.compile_graph

    def compile_recording_graph(backend: TorchBackend, graph: Graph) -> Runner:
        runner = compile_graph(backend, graph)

        def run_and_record(*inputs: Any) -> list[Any]:
            inputs_by_graph[graph].append(
                [np.array(array, array.dtype if array.ndim == 3 else "f") for array in inputs]
            )
            return runner(*inputs)

        return run_and_record if graph.feature_map_count else runner

    with patch.object(TorchBackend, "compile_graph", compile_recording_graph):
        tracker = Tracker(Options(backend="torch", detector="none"))
        for task in plan(open_dataset(args.sot), "sot") + plan(open_dataset(args.mot), "follow")[::8]:
            run_task(tracker, replace(task, frames=task.frames[:FRAMES_PER_SEQUENCE]))
    modules = GraphModuleFactory()
    ranges = calibrate_ranges(
        (export_onnx(*modules.create_module(graph)), inputs) for graph, inputs in inputs_by_graph.items()
    )
    print(json.dumps(ranges, indent=1))


if __name__ == "__main__":
    main()
