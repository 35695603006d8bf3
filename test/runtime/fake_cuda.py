"""CUDA's streams and graphs, emulated on the CPU.

A graph is a list of operators on the very tensors that they had when it was captured, so that a replay, like
a real one, runs none of the product's Python and sees no new tensor. A download holds NaN until the
stream is synchronized, so that reading it early fails.
"""

import threading
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from utt_ros.runtime.backends.cuda import availability, context

aten = torch.ops.aten
PRODUCTS = {aten.mm.default, aten.bmm.default, aten.addmm.default, aten.convolution.default}

counts = Counter()  # launches and waits; copies too, inside `count_operations`
_handles = count(1)


class Stream:
    def __init__(self):
        self.cuda_stream, self.graph = next(_handles), None  # the graph that it is capturing
        self.downloads = []  # the destination and content of each that is pending

    def wait_stream(self, stream):
        assert self.graph is stream.graph is None

    def synchronize(self):
        assert self.graph is None
        counts["waits"] += 1
        while self.downloads:
            np.copyto(*self.downloads.pop())


class _ThreadState(threading.local):
    def __init__(self):
        self.streams = [Stream()]  # the last is the current one
        self.streams[0].cuda_stream = 0


_state = _ThreadState()


def get_current_stream():
    return _state.streams[-1]


class PinnedTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def copy_(self, source, non_blocking):
        assert non_blocking
        super().copy_(source)
        get_current_stream().downloads.append((self.numpy(), self.numpy().copy()))
        self.numpy().fill(np.nan)


def _create_pinned_tensor(shape, dtype=torch.float32):
    with torch._C._DisableTorchDispatch():
        return torch.empty(shape, dtype=dtype).as_subclass(PinnedTensor)


class Graph:
    seconds = 0.0  # of this thread, spent in replays

    def __init__(self):
        self.steps = []

    def replay(self):
        counts["launches"] += 1
        start_time = time.thread_time()
        with torch.no_grad(), torch._C._DisableTorchDispatch():
            for step in self.steps:
                step()
        Graph.seconds += time.thread_time() - start_time


def _run_operator(operator, args, kwargs):
    """Run an operator. Products in fp16 accumulate in fp32, as on a GPU, which is also faster on a CPU."""
    if operator in PRODUCTS and args[0].dtype == torch.float16:
        with torch.autocast("cpu", enabled=False):
            return operator(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs).half()
    return operator(*args, **kwargs)


def _replay_operator(operator, args, kwargs, outputs):
    for old, new in zip(
        tree_leaves(outputs), tree_leaves(_run_operator(operator, args, kwargs)), strict=True
    ):
        old.copy_(new)


class _Kernels(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        outputs = _run_operator(operator, args, kwargs or {})
        if get_current_stream().graph is not None and not operator.is_view:
            assert operator != aten._local_scalar_dense.default, "a capture cannot wait for a value"
            get_current_stream().graph.steps.append(
                partial(_replay_operator, operator, args, kwargs or {}, outputs)
            )
        return outputs


class _Copies(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if not operator.is_view:
            counts["copies" if operator in (aten.copy_.default, aten.clone.default) else str(operator)] += 1
        return operator(*args, **kwargs or {})


@contextmanager
def count_operations():
    """Count the block's GPU operations. Outside a graph, operators other than copies count by name."""
    counts.clear()
    with _Copies():
        yield counts


@contextmanager
def _use_stream(stream):
    _state.streams.append(stream)
    try:
        with _Kernels():
            yield
    finally:
        _state.streams.pop()


@contextmanager
def _capture_graph(cuda_graph, stream, capture_error_mode):
    stream.graph = cuda_graph
    try:
        with _use_stream(stream):
            yield
    finally:
        stream.graph = None


def install_fake(patch):
    """Fake a GPU until `patch` is undone."""
    patch.setattr(context, "DEVICE", "cpu")
    patch.setattr(context, "create_pinned_tensor", _create_pinned_tensor)
    patch.setattr(availability, "get_cuda_error", lambda: None)
    properties = SimpleNamespace(name="Fake GPU", major=8, minor=0, multi_processor_count=108)
    for name, fake in {
        "Stream": Stream,
        "CUDAGraph": Graph,
        "graph": _capture_graph,
        "stream": _use_stream,
        "current_stream": get_current_stream,
        "current_device": lambda: 0,
        "get_device_properties": lambda device: properties,
    }.items():
        patch.setattr(torch.cuda, name, fake)
