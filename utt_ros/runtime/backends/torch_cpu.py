"""Eager PyTorch on the CPU, which is the reference for the other back ends."""

from typing import Any

import torch

from utt_ros.runtime.graph import Backend, Graph, Runner
from utt_ros.runtime.graph_modules import GraphModuleFactory


class TorchBackend(Backend):
    """Single precision, exactly as trained."""

    name = "torch"

    def __init__(self) -> None:
        self._modules = GraphModuleFactory()

    def compile_graph(self, graph: Graph) -> Runner:
        module, _ = self._modules.create_module(graph)

        @torch.no_grad()
        def run_graph(*inputs: Any) -> list[Any]:
            return [output.numpy() for output in module(*map(torch.from_numpy, inputs))]

        return run_graph
