"""Compute a batch's losses and the parameters' gradients."""

from collections import Counter

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from utt_ros.training.distributed import get_world_size
from utt_ros.training.objective import Objective

Batch = tuple[Tensor, ...]  # a named tuple, whose type identifies the task

_MAX_GRADIENT_NORM = 5.0  # the global norm; limits the effect of an outlier batch
_WARM_UP_STEPS = 2  # eager steps before a capture, in which the libraries select their kernels


class GradientComputer:
    """Set each parameter's `grad`, or leave it None if the batch's task does not use the parameter."""

    def __init__(self, objective: nn.Module) -> None:
        self._objective = objective
        self._parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        for parameter in self._parameters:
            parameter.grad = None
        losses: dict[str, Tensor] = self._objective(batch)
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        norm = nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        return {name: loss.detach() for name, loss in losses.items()} | {"gradient": norm}

    def reset_graphs(self) -> None:
        """Discard captured graphs. Call this after switching any module between training and evaluation."""


class CudaGraphGradientComputer(GradientComputer):
    """Replay one CUDA graph per task, because Python overhead dominates a small model's eager step."""

    def __init__(self, objective: nn.Module) -> None:
        super().__init__(objective)
        torch.backends.cuda.preferred_linalg_library("cusolver")  # MAGMA's solver cannot be captured
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self.reset_graphs()

    def reset_graphs(self) -> None:
        self._step_counts = Counter[type]()
        self._captures: dict[
            type, tuple[torch.cuda.CUDAGraph, Batch, dict[str, Tensor], list[Tensor | None]]
        ] = {}

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        task = type(batch)
        self._step_counts[task] += 1
        if self._step_counts[task] <= _WARM_UP_STEPS:
            return self._run_warm_up_step(batch)
        if task not in self._captures:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                losses = super().__call__(batch)
            self._captures[task] = graph, batch, losses, [parameter.grad for parameter in self._parameters]
        graph, inputs, losses, gradients = self._captures[task]
        for static_input, tensor in zip(inputs, batch, strict=True):
            static_input.copy_(tensor)
        graph.replay()
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        return {name: loss.clone() for name, loss in losses.items()}

    def _run_warm_up_step(self, batch: Batch) -> dict[str, Tensor]:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            losses = super().__call__(batch)
        torch.cuda.synchronize()
        return losses


def create_gradient_computer(objective: Objective, device: torch.device) -> GradientComputer:
    """Return the fastest implementation that supports this model, `device` and world size."""
    if get_world_size() > 1:  # each task leaves the other's heads without a gradient
        return GradientComputer(DistributedDataParallel(objective, find_unused_parameters=True))
    # The deformable head's set loss runs its matching on the CPU.
    is_capturable = objective.model.config.detection_head != "deformable"
    return (
        CudaGraphGradientComputer(objective)
        if device.type == "cuda" and is_capturable
        else GradientComputer(objective)
    )
