"""A `tensorrt` module that needs no GPU.

The parser and the builder are the real ones of TensorRT for RTX, targeting the A100's architecture. Their
engines cannot run without a GPU, so a context runs the graph that was parsed, in ONNX Runtime, on the memory
at the addresses that it was given. Engines are built on the queue's thread, not in another process.

`python -m runtime.fake_tensorrt ARGUMENTS...`, with `test` on the path, is `utt ARGUMENTS...` over this fake.
It imitates half precision by rounding each 16-bit node's result.
"""

import ctypes
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from runtime import fake_cuda, onnx_sessions

from utt_ros.cli.main import main
from utt_ros.runtime.backends.tensorrt import builder
from utt_ros.runtime.backends.tensorrt.build_queue import BuildQueue
from utt_ros.runtime.graph_modules import GraphModuleFactory

trt = pytest.importorskip("tensorrt_rtx", reason="TensorRT for RTX is made only for x86-64")

module = module_from_spec(ModuleSpec("tensorrt", None))
_module_factory = GraphModuleFactory()  # shared, so that each model is loaded once
_plans = {}  # the hash of each plan that was built -> its graph and its ports


class _Subclass:
    def __del__(self):
        """Override the library's finalizer, which only emits a deprecation warning."""


class OnnxParser(_Subclass, trt.OnnxParser):
    def parse(self, model):
        module.parsed = model
        return super().parse(model)


class ITimingCache:
    """TensorRT for RTX has no timings. This cache is a header, and one byte for each build."""

    def __init__(self, content):
        self.content = content or b"timings"

    def serialize(self):
        return self.content


class IBuilderConfig:
    """Delegates to the library's configuration, except for the timing cache."""

    def __init__(self, config):
        vars(self).update(config=config, timing_cache=ITimingCache(b""))

    def __getattr__(self, name):
        return getattr(self.config, name)

    def __setattr__(self, name, value):
        setattr(self.config, name, value)

    def create_timing_cache(self, serialized_timing_cache):
        return ITimingCache(serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch):
        if is_valid := cache.content.startswith(b"timings"):
            vars(self)["timing_cache"] = cache
        return is_valid


class Builder(_Subclass, trt.Builder):
    def create_builder_config(self):
        config = super().create_builder_config()
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.SM80, 0)
        return IBuilderConfig(config)

    def build_serialized_network(self, network, config):
        plan = super().build_serialized_network(network, config.config)
        config.timing_cache.content += b"."
        inputs = [(network.get_input(index), trt.TensorIOMode.INPUT) for index in range(network.num_inputs)]
        outputs = [
            (network.get_output(index), trt.TensorIOMode.OUTPUT) for index in range(network.num_outputs)
        ]
        ports = {
            tensor.name: SimpleNamespace(shape=trt.Dims(tuple(tensor.shape)), dtype=tensor.dtype, mode=mode)
            for tensor, mode in reversed(inputs + outputs)  # TensorRT promises no order
        }
        if plan is not None:
            _plans[hash(bytes(plan))] = (module.parsed, ports)
            module.built.append(module.parsed)
        return plan


class Runtime:
    def __init__(self, logger):
        assert isinstance(logger, trt.ILogger)

    def deserialize_cuda_engine(self, serialized_engine):
        entry = _plans.get(hash(serialized_engine))
        return entry and ICudaEngine(*entry)


class ICudaEngine:
    def __init__(self, exported, ports):
        self._exported, self._ports = exported, ports

    @property
    def num_io_tensors(self):
        return len(self._ports)

    def get_tensor_name(self, index):
        return list(self._ports)[index]

    def get_tensor_shape(self, name):
        return self._ports[name].shape

    def get_tensor_dtype(self, name):
        return self._ports[name].dtype

    def get_tensor_mode(self, name):
        return self._ports[name].mode

    def get_tensor_format(self, name):
        return trt.TensorFormat.LINEAR

    def create_execution_context(self):
        return IExecutionContext(self._exported, self._ports)


class IExecutionContext:
    def __init__(self, exported, ports):
        self._session, self._ports = onnx_sessions.create_rounding_session(module.miscompile(exported)), ports
        self._addresses, self._warmed = {}, None

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return name in self._ports

    def execute_async_v3(self, stream_handle):
        stream = fake_cuda.get_current_stream()
        assert stream_handle == stream.cuda_stream != 0, "TensorRT synchronises the device on stream 0"
        if self._addresses.keys() != self._ports.keys():
            return False
        step = partial(_run_session, self._session, self._ports, dict(self._addresses))
        if stream.graph is not None:
            assert self._warmed == self._addresses, "a context must run once before it is captured"
            stream.graph.steps.append(step)
        elif self._warmed != self._addresses:  # the product's further warm-up runs are the same again
            self._warmed = dict(self._addresses)
            step()
        return True


def _run_session(session, ports, addresses):
    def get_buffer(name):
        dtype = np.ctypeslib.as_ctypes_type(trt.nptype(ports[name].dtype))
        return np.ctypeslib.as_array(
            ctypes.cast(addresses[name], ctypes.POINTER(dtype)), tuple(ports[name].shape)
        )

    results = session.run(None, {port.name: get_buffer(port.name) for port in session.get_inputs()})
    for port, result in zip(session.get_outputs(), results, strict=True):
        assert result.shape == tuple(ports[port.name].shape)
        get_buffer(port.name)[...] = result


def install_fake(patch, cache_directory):
    """Fake a GPU and TensorRT 10.3, and store the engines in `cache_directory`.

    The module's `built` lists the graphs built since. Its `miscompile` changes each graph that is to run.
    """
    fake_cuda.install_fake(patch)
    vars(module).update({name: value for name, value in vars(trt).items() if not name.startswith("_")})
    vars(module).update(__version__="10.3.0", OnnxParser=OnnxParser, Builder=Builder, Runtime=Runtime)
    patch.setattr(module, "built", [], raising=False)
    patch.setattr(module, "miscompile", lambda exported: exported, raising=False)
    patch.setattr(BuildQueue, "run_builder", staticmethod(builder.build_plan))
    patch.setattr(builder, "GraphModuleFactory", lambda: _module_factory)
    patch.setitem(sys.modules, "tensorrt", module)
    patch.setattr("utt_ros.runtime.cache.get_cache_directory", lambda: cache_directory)
    return module


@contextmanager
def use_fake():
    """Call `install_fake` outside a test, with a temporary cache directory."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as directory:
        yield install_fake(patch, Path(directory))


if __name__ == "__main__":
    with use_fake():
        sys.exit(main())
