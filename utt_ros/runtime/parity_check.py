"""The comparison with PyTorch that a new engine must pass."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from utt_ros.boxes import Array, from_center_size, get_size
from utt_ros.runtime.graph import Graph, Runner

# Root mean square errors, relative to an output's own, or to a box's size. Rounding grows with depth.
_BACKBONE_TOLERANCE, _TOLERANCE = 0.06, 0.01
_NOISE_GRID_SIZE = 12  # along each side of an image or a map; white noise is like neither
_MIN_OUTPUT_SCALE = (
    0.01  # an output smaller than this, such as the scores of an empty scene, is measured against it
)


class ParityCheck:
    """Synthetic inputs for one graph, and its module's outputs on the CPU."""

    def __init__(self, graph: Graph, module: nn.Module, examples: tuple[Tensor, ...]) -> None:
        random = np.random.default_rng(0)
        self._inputs = [_generate_input(example, graph, random) for example in examples]
        self.tolerance = _BACKBONE_TOLERANCE if examples[0].dtype == torch.uint8 else _TOLERANCE
        with torch.no_grad():
            self._expected = [output.numpy() for output in module(*map(torch.from_numpy, self._inputs))]

    def compute_error(self, runner: Runner) -> float:
        """Return the largest relative error of the runner's outputs, to compare with `tolerance`."""
        outputs = [torch.as_tensor(output).float().cpu().numpy() for output in runner(*self._inputs)]
        if [output.shape for output in outputs] != [output.shape for output in self._expected]:
            return np.inf
        return float(
            np.nan_to_num(
                list(map(_compute_output_error, outputs, self._expected)), nan=np.inf, posinf=np.inf
            ).max()
        )


def _generate_input(example: Tensor, graph: Graph, random: np.random.Generator) -> Array:
    shape, sides = tuple(example.shape), np.array([graph.width, graph.height])
    if example.dtype == torch.uint8:
        noise = random.integers(0, 256, (_NOISE_GRID_SIZE, _NOISE_GRID_SIZE, 3), np.uint8)
        return cv2.resize(noise, (graph.width, graph.height), interpolation=cv2.INTER_CUBIC)
    if example.ndim == 3 and not example.any():
        coarse = torch.from_numpy(
            random.normal(size=(1, shape[2], _NOISE_GRID_SIZE, _NOISE_GRID_SIZE))
        ).float()
        smooth = functional.interpolate(coarse, shape[:2], mode="bilinear")[0]
        return smooth.permute(1, 2, 0).contiguous().numpy()
    if (example == 1).all():  # the mask, whose last target is made padding unless it is alone
        return (np.arange(len(example)) < max(len(example) - 1, 1)).astype(np.float32)
    if example.any():  # boxes; the other examples are zeros
        centers, sizes = (sides * random.uniform(0.1, top, (*shape[:-1], 2)) for top in (0.9, 0.4))
        return np.asarray(from_center_size(centers, sizes), np.float32)
    return random.normal(0, 0.5, shape).astype(np.float32)


def _compute_output_error(actual: Array, expected: Array) -> float:
    if expected.ndim == 2 and expected.shape[1] == 4:
        return _compute_rms(
            (actual - expected) / np.abs(get_size(expected)).mean(-1, keepdims=True).clip(min=1)
        )
    return _compute_rms(actual - expected) / max(_compute_rms(expected), _MIN_OUTPUT_SCALE)


def _compute_rms(values: Array) -> float:
    return float(np.sqrt(np.square(values, dtype=float).mean()))
