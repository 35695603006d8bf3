"""CUDA graphs over fixed buffers, which both GPU back ends use for every network."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import ceil, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from utt_ros.boxes import Array
from utt_ros.errors import BackendError
from utt_ros.runtime.backends.cuda import context as cuda
from utt_ros.runtime.lazy_arrays import LazyArrays

_ALIGNMENT = 64  # float32 elements, because TensorRT requires addresses that are multiples of 256 bytes

Forward = Callable[..., Sequence[Tensor]]


class NotFiniteError(BackendError):
    """A network returned an infinity or a NaN."""


class PendingOutputs(Sequence[Any]):
    """Feature maps, which are tensors on the GPU, followed by arrays, whose first access waits for it."""

    def __init__(self, feature_maps: list[Tensor], arrays: LazyArrays, array_count: int) -> None:
        self._feature_maps, self._arrays, self._length = feature_maps, arrays, len(feature_maps) + array_count

    def __getitem__(self, index: Any) -> Any:
        position, map_count = range(self._length)[index], len(self._feature_maps)
        return self._feature_maps[position] if position < map_count else self._arrays[position - map_count]

    def __len__(self) -> int:
        return self._length


class CudaGraphRunner:
    """Replays `forward` without waiting. Its small inputs share one upload, and its arrays one download.

    An input with three axes is an image or a feature map. Every other input is float32.
    """

    def __init__(
        self, context: cuda.CudaContext, forward: Forward, examples: Sequence[Tensor], feature_map_count: int
    ) -> None:
        self._context, self._forward = context, forward  # `forward` owns memory that the graph addresses
        lengths = [0 if example.ndim == 3 else example.numel() for example in examples]
        *self._offsets, total = accumulate((_ALIGNMENT * ceil(n / _ALIGNMENT) for n in lengths), initial=0)
        self._packed_input = torch.zeros(total, device=cuda.DEVICE)
        self._inputs = [
            self._packed_input[offset : offset + length].view(example.shape).copy_(example)
            if length
            else example.to(cuda.DEVICE, copy=True)
            for example, offset, length in zip(examples, self._offsets, lengths, strict=True)
        ]

        def enqueue() -> tuple[Sequence[Tensor], Tensor | None]:
            outputs = forward(*self._inputs)
            arrays = [output.float().flatten() for output in outputs[feature_map_count:]]
            return outputs, torch.cat(arrays) if arrays else None

        self._graph, (outputs, self._packed_output) = context.capture_graph(enqueue)
        self._feature_maps = outputs[:feature_map_count]
        self._array_shapes = [tuple(output.shape) for output in outputs[feature_map_count:]]

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        self._upload_inputs(inputs)
        self._graph.replay()
        feature_maps = [feature_map.clone() for feature_map in self._feature_maps]
        if self._packed_output is None:
            return feature_maps
        pinned, wait_count = cuda.create_pinned_tensor(self._packed_output.shape), self._context.wait_count
        pinned.copy_(self._packed_output, non_blocking=True)
        arrays = LazyArrays(lambda: self._read_arrays(pinned, wait_count))
        return PendingOutputs(feature_maps, arrays, len(self._array_shapes))

    def _upload_inputs(self, inputs: Sequence[Any]) -> None:
        pinned = cuda.create_pinned_tensor(self._packed_input.shape) if len(self._packed_input) else None
        for buffer, offset, value in zip(self._inputs, self._offsets, inputs, strict=True):
            if pinned is not None and buffer.ndim != 3:
                pinned.numpy()[offset : offset + buffer.numel()] = value.ravel()
            else:
                copy_to_gpu(buffer, value)
        if pinned is not None:
            self._packed_input.copy_(pinned, non_blocking=True)

    def _read_arrays(self, pinned: Tensor, wait_count: int) -> list[Array]:
        """Unpack a download that was enqueued after `wait_count` waits."""
        if self._context.wait_count == wait_count:
            self._context.synchronize()
        values = pinned.numpy().copy()
        if not np.isfinite(values).all():
            raise NotFiniteError("a network overflowed on the GPU; backend openvino has a wider range")
        parts = np.split(values, list(accumulate(map(prod, self._array_shapes[:-1]))))
        return [part.reshape(shape) for part, shape in zip(parts, self._array_shapes, strict=True)]


def copy_to_gpu(buffer: Tensor, source: Tensor | Array) -> None:
    """Enqueue a copy. An array goes through pinned memory, because a copy from pageable memory waits."""
    if isinstance(source, np.ndarray):
        pinned = cuda.create_pinned_tensor(buffer.shape, buffer.dtype)
        np.copyto(pinned.numpy(), source)
        source = pinned
    buffer.copy_(source, non_blocking=True)
