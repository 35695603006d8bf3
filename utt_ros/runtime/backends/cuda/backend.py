"""PyTorch on a GPU, in mixed precision with CUDA graphs."""

from functools import partial

import torch
from torch import Tensor, nn

from utt_ros.boxes import Image
from utt_ros.model.appearance import AppearanceHead
from utt_ros.model.target_decoder import TargetDecoder
from utt_ros.model.target_transformer import TargetTransformer
from utt_ros.runtime.backends.cuda import context as cuda
from utt_ros.runtime.backends.cuda.graph_runner import CudaGraphRunner
from utt_ros.runtime.backends.cuda.resampler import GpuResampler
from utt_ros.runtime.graph import Backend, Graph, Runner
from utt_ros.runtime.graph_modules import GraphModuleFactory, allows_fp16
from utt_ros.runtime.resample import CropTransform

_FP32_MODULE_TYPES = (AppearanceHead, TargetDecoder, TargetTransformer)  # those of the graphs without fp16


class CudaBackend(Backend):
    """Captures each graph once, and replays it with one launch. Feature maps stay on the GPU."""

    name = "cuda"
    bucket_sizes = (32,)  # padding costs a GPU little, and each further size would be an engine to build

    def __init__(self) -> None:
        self.context, self._modules = cuda.CudaContext(), GraphModuleFactory()
        self._resampler = GpuResampler(self.context)

    def crop_and_resize(self, transform: CropTransform, image: Image) -> Tensor:
        return self._resampler(transform, image)

    def compile_graph(self, graph: Graph) -> Runner:
        module, examples = self._modules.create_module(graph)
        if is_fp16 := allows_fp16(graph, module):
            _convert_weights_to_fp16(module)
        forward = partial(_run_module, module.to(cuda.DEVICE), is_fp16)
        return CudaGraphRunner(self.context, forward, examples, graph.feature_map_count)


def _convert_weights_to_fp16(module: nn.Module) -> None:
    """Convert each layer only once, because earlier captures hold the addresses of its weights."""
    if isinstance(module, _FP32_MODULE_TYPES):
        return
    if isinstance(module, nn.Conv2d | nn.Linear) and module.weight.dtype != torch.float16:
        module.to(cuda.DEVICE, torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for child in module.children():
        _convert_weights_to_fp16(child)


def _run_module(module: nn.Module, is_fp16: bool, *inputs: Tensor) -> tuple[Tensor, ...]:
    with torch.no_grad(), torch.autocast(cuda.DEVICE, torch.float16, is_fp16, cache_enabled=False):
        outputs: tuple[Tensor, ...] = module(*inputs)
    return outputs
