"""Every call to TensorRT, in the part of its API that 10.3 and 11 share."""

import logging
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from utt_ros.errors import BackendError
from utt_ros.runtime.backends.cuda import context as cuda
from utt_ros.runtime.backends.cuda.graph_runner import CudaGraphRunner
from utt_ros.runtime.cache import read_timing_cache, write_timing_cache
from utt_ros.runtime.graph import Runner

_log = logging.getLogger(__name__)

_MIN_VERSION = (10, 3)
_INSTALL_HINT = (
    "on JetPack 6.1 or later, `sudo apt install nvidia-jetpack`; elsewhere, `pip install 'tensorrt>=10.3'`"
)

# Every builder option belongs here, because this is part of the cache key.
BUILD_SETTINGS: dict[str, Any] = {
    "network_flag": "STRONGLY_TYPED",
    "cleared_flags": ("TF32",),  # on by default, and no more exact than 16 bits
    "attributes": {"max_aux_streams": 0},  # they cost memory, which a Jetson shares with everything else
    "workspace_bytes": 1 << 30,  # the default is all of the GPU's memory, which on a Jetson is the system's
}


class EngineError(BackendError):
    """TensorRT refused to build, load or run an engine. Its own messages are in the log."""


class TensorRt:
    """The library, at a supported version."""

    def __init__(self) -> None:
        try:
            self._trt = import_module("tensorrt")
        except (ImportError, OSError) as error:
            raise BackendError(f"TensorRT cannot be imported ({error}): {_INSTALL_HINT}") from error
        self.version: str = self._trt.__version__
        if tuple(map(int, self.version.split(".")[:2])) < _MIN_VERSION:
            raise BackendError(f"TensorRT {self.version} is too old: {_INSTALL_HINT}")
        self._logger = _get_logger(self._trt)
        try:
            self._runtime = self._trt.Runtime(self._logger)
        except TypeError as error:  # how the bindings report a constructor that gave nothing
            raise BackendError(
                f"TensorRT {self.version} cannot start: install its build for this CUDA"
            ) from error
        gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
        # Every Orin has the same name and compute capability.
        gpu_model = f"{gpu.name} {gpu.major}.{gpu.minor} {gpu.multi_processor_count}"
        self.cache_settings = f"TensorRT {self.version} {gpu_model} {BUILD_SETTINGS}"

    def build_engine(self, onnx: bytes) -> bytes:
        """Return a serialized engine for this GPU, in the graph's own precisions. Update the timing cache."""
        trt = self._trt
        builder = trt.Builder(self._logger)
        network_flag = getattr(trt.NetworkDefinitionCreationFlag, BUILD_SETTINGS["network_flag"])
        network = builder.create_network(1 << int(network_flag))
        parser = trt.OnnxParser(network, self._logger)
        if not parser.parse(onnx):
            causes = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
            raise EngineError(f"TensorRT cannot parse it: {causes}")
        config = builder.create_builder_config()
        for flag_name in BUILD_SETTINGS["cleared_flags"]:
            config.clear_flag(getattr(trt.BuilderFlag, flag_name))
        for name, value in BUILD_SETTINGS["attributes"].items():
            setattr(config, name, value)
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, BUILD_SETTINGS["workspace_bytes"])
        timing_cache = config.create_timing_cache(read_timing_cache(self.cache_settings))
        if timing_cache is None or not config.set_timing_cache(timing_cache, False):  # another driver's
            timing_cache = config.create_timing_cache(b"")
            config.set_timing_cache(timing_cache, False)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise EngineError("TensorRT cannot build it")
        write_timing_cache(self.cache_settings, bytes(timing_cache.serialize()))
        return bytes(plan)

    def load_runner(self, context: cuda.CudaContext, plan: bytes, feature_map_count: int) -> Runner:
        """Capture an engine. Raise `EngineError` if it was built for another library or GPU."""
        engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise EngineError("TensorRT cannot load the engine")
        forward = Engine(self._trt, engine)
        runner = CudaGraphRunner(context, forward, list(forward.examples.values()), feature_map_count)
        used_indices = [int(name.removeprefix("input")) for name in forward.examples]
        return lambda *inputs: runner(*(inputs[index] for index in used_indices))


class Engine:
    """An execution context, as a function of tensors on the GPU. Each call overwrites the last's outputs."""

    def __init__(self, trt: Any, engine: Any) -> None:
        self._context = engine.create_execution_context()  # it keeps the engine and the runtime alive
        if self._context is None:
            raise EngineError("TensorRT cannot make an execution context: the GPU may be out of memory")
        self.examples: dict[str, Tensor] = {}  # of its inputs, by name, in the order that a call takes them
        outputs = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            if engine.get_tensor_format(name) != trt.TensorFormat.LINEAR:
                raise EngineError(f"TensorRT gave {name} a format other than LINEAR")
            shape, dtype = tuple(engine.get_tensor_shape(name)), trt.nptype(engine.get_tensor_dtype(name))
            blank = torch.from_numpy(np.zeros(shape, dtype))
            if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT:
                self.examples[name] = blank
            else:
                outputs[name] = blank.to(cuda.DEVICE)
        self._outputs = {name: outputs[name] for name in (f"output{i}" for i in range(len(outputs)))}

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        """Enqueue on PyTorch's current stream, which a CUDA graph may be capturing."""
        for name, tensor in (*zip(self.examples, inputs, strict=True), *self._outputs.items()):
            if not self._context.set_tensor_address(name, tensor.data_ptr()):
                raise EngineError(f"TensorRT refused the address of {name}")
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise EngineError("TensorRT cannot run the engine")
        return list(self._outputs.values())


@cache
def _get_logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given for as long as the process lives."""
    levels = {int(trt.ILogger.WARNING): logging.WARNING}
    levels |= {int(severity): logging.ERROR for severity in (trt.ILogger.ERROR, trt.ILogger.INTERNAL_ERROR)}

    def log(_self: Any, severity: Any, message: str) -> None:
        _log.log(levels.get(int(severity), logging.DEBUG), "TensorRT: %s", message)

    return type("Logger", (trt.ILogger,), {"log": log})()
