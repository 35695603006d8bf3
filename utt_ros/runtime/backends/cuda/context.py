"""The CUDA resources that the graphs of one back end share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")

DEVICE = "cuda"
_WARM_UP_RUN_COUNT = 3  # before a capture; cuDNN selects its kernels, and TensorRT finishes initializing


class CudaContext:
    """Captures every graph on one stream. Graphs are replayed on the current stream, by one thread."""

    def __init__(self) -> None:
        self.wait_count = 0
        self._capture_stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        # Destroying a graph frees its capture stream's cuBLAS workspace, which the other graphs still use.
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def capture_graph(self, enqueue: Callable[[], T]) -> tuple[torch.cuda.CUDAGraph, T]:
        """Capture the work of `enqueue`, and return the graph and the tensors that each replay overwrites."""
        stream = self._capture_stream
        stream.wait_stream(torch.cuda.current_stream())
        with _disable_reduced_precision():
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_RUN_COUNT):
                    enqueue()
            stream.synchronize()
            self._graphs.append(graph := torch.cuda.CUDAGraph())
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                return graph, enqueue()

    def synchronize(self) -> None:
        """Wait for all enqueued work."""
        torch.cuda.current_stream().synchronize()
        self.wait_count += 1


def create_pinned_tensor(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
    """Allocate host memory for a transfer. PyTorch pools it, and reuses none while a copy is pending."""
    return torch.empty(shape, dtype=dtype, pin_memory=True)


@contextmanager
def _disable_reduced_precision() -> Iterator[None]:
    """Forbid cuBLAS to add partial sums in fp16, and cuDNN to run fp32 convolutions in TF32."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    settings = matmul.allow_fp16_reduced_precision_reduction, cudnn.allow_tf32
    matmul.allow_fp16_reduced_precision_reduction = cudnn.allow_tf32 = False
    try:
        yield
    finally:
        matmul.allow_fp16_reduced_precision_reduction, cudnn.allow_tf32 = settings
