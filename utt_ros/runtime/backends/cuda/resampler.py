"""`CropTransform.crop_and_resize` on the GPU, from a frame that is uploaded once, as bytes.

It repeats OpenCV's steps with the same rounding, because a difference of one intensity level changes the
networks' outputs more than fp16 does. One CUDA graph serves every transform with the same output size and
number of halvings.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from utt_ros.boxes import Array, Image
from utt_ros.errors import BackendError
from utt_ros.model.config import PADDING_INTENSITY
from utt_ros.runtime.backends.cuda import context as cuda
from utt_ros.runtime.backends.cuda.graph_runner import CudaGraphRunner, copy_to_gpu
from utt_ros.runtime.resample import CropTransform

_MAX_SOURCE_SHAPES = 8  # with CUDA graphs, which cannot be freed; further shapes run eagerly
_PROBE_SIZE = 16  # pixels a side, compared to detect an array that was overwritten
_INTENSITY_TOLERANCE = 10  # against OpenCV on noise; OpenCV 4 rounds positions to 1/32 of a pixel


class _GraphShape(NamedTuple):
    height: int
    width: int
    halving_count: int


class GpuResampler:
    """Crops and resizes images on the GPU, without waiting."""

    def __init__(self, context: cuda.CudaContext) -> None:
        self._context = context
        self._buffers: dict[tuple[int, ...], _SourceBuffer] = {}

    def __call__(self, transform: CropTransform, image: Image) -> Tensor:
        if image.shape not in self._buffers and len(self._buffers) < _MAX_SOURCE_SHAPES:
            self._buffers[image.shape] = _SourceBuffer(self._context, image.shape)
        if buffer := self._buffers.get(image.shape):
            return buffer.crop_and_resize(transform, image)
        parameters, shape = _compute_parameters(transform, image)
        frame = torch.from_numpy(image.copy()).to(cuda.DEVICE)
        return _resample_image(frame, shape, torch.from_numpy(parameters).to(cuda.DEVICE))[0]


class _SourceBuffer:
    """The GPU's copy of the last frame of one shape, and its graphs."""

    def __init__(self, context: cuda.CudaContext, shape: tuple[int, ...]) -> None:
        self._context, self._frame = context, torch.zeros(shape, dtype=torch.uint8, device=cuda.DEVICE)
        self._probe_index = np.s_[:: shape[0] // _PROBE_SIZE + 1, :: shape[1] // _PROBE_SIZE + 1]
        self._uploaded: Image | None = None
        self._uploaded_probe = b""
        self._runners: dict[_GraphShape, CudaGraphRunner] = {}

    def crop_and_resize(self, transform: CropTransform, image: Image) -> Tensor:
        parameters, shape = _compute_parameters(transform, image)
        if shape not in self._runners:
            self._runners[shape] = self._create_runner(transform)
        return self._run_graph(self._runners[shape], parameters, image)

    def _run_graph(self, runner: CudaGraphRunner, parameters: Array, image: Image) -> Tensor:
        probe = image[self._probe_index].tobytes()
        if image is not self._uploaded or probe != self._uploaded_probe:
            copy_to_gpu(self._frame, image)
            self._uploaded, self._uploaded_probe = image, probe
        resized: Tensor = runner(parameters)[0]
        return resized

    def _create_runner(self, transform: CropTransform) -> CudaGraphRunner:
        """Capture the graph for `transform`, and verify a replay against the CPU."""
        noise = np.random.default_rng(0).integers(0, 256, tuple(self._frame.shape), np.uint8)
        parameters, shape = _compute_parameters(transform, noise)
        forward = partial(_resample_image, self._frame, shape)
        runner = CudaGraphRunner(self._context, forward, [torch.zeros(parameters.shape)], feature_map_count=1)
        actual = self._run_graph(runner, parameters, noise).cpu().numpy()
        if (
            error := np.abs(actual.astype(int) - transform.crop_and_resize(noise)).max()
        ) > _INTENSITY_TOLERANCE:
            raise BackendError(
                f"GPU resize to {shape.width}x{shape.height} differs from the CPU reference by {error} "
                f"intensity levels (tolerance {_INTENSITY_TOLERANCE}); set backend=openvino"
            )
        return runner


def _compute_parameters(transform: CropTransform, image: Image) -> tuple[Array, _GraphShape]:
    """Return the first pixel, cell count, step and origin of y and x (2, 4), and the graph's shape.

    A cell is a pixel of the halved image. Output pixel i samples the cell at `step * i + origin`.
    """
    horizontal, vertical, halving_count = transform.compute_spans(image)
    rows = [
        (span.low, (span.high - span.low) >> halving_count, 1 / span.scale, -span.offset / span.scale)
        for span in (vertical, horizontal)
    ]
    return np.array(rows, np.float32), _GraphShape(transform.height, transform.width, halving_count)


def _resample_image(frame: Tensor, shape: _GraphShape, parameters: Tensor) -> tuple[Tensor]:
    """Crop, halve and interpolate: (rows, columns, 3) -> (height, width, 3)."""
    image = frame
    for axis in (0, 1):
        length = frame.shape[axis] >> shape.halving_count << shape.halving_count
        indices = torch.arange(length, device=frame.device) + parameters[axis, 0].long()
        image = image.index_select(axis, indices.clamp(max=frame.shape[axis] - 1))
    for _ in range(shape.halving_count):
        blocks = image.reshape(image.shape[0] // 2, 2, image.shape[1] // 2, 2, 3)
        image = (blocks.sum((1, 3), dtype=torch.int16) + 2) >> 2
    for axis in (0, 1):
        image = _interpolate_axis(image, axis, shape[axis], *parameters[axis, 1:])
    return (image.round().to(torch.uint8),)


def _interpolate_axis(
    image: Tensor, axis: int, length: int, cell_count: Tensor, step: Tensor, origin: Tensor
) -> Tensor:
    """Resize one axis linearly to `length`, in fp32. Cells outside `cell_count` are padding."""
    positions = step * torch.arange(length, device=image.device) + origin
    lower, broadcast_shape = positions.floor(), (-1, *[1] * (2 - axis))
    first, second = (
        torch.where(
            ((cells >= 0) & (cells < cell_count)).view(broadcast_shape),
            image.index_select(axis, cells.clamp(0, image.shape[axis] - 1).long()).float(),
            PADDING_INTENSITY,
        )
        for cells in (lower, lower + 1)
    )
    return torch.lerp(first, second, (positions - lower).view(broadcast_shape))
