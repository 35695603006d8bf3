"""The default on a GPU: cached engines, with `cuda` for the graphs that have none."""

import logging
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from utt_ros.errors import BackendError
from utt_ros.runtime.backends.cuda.backend import CudaBackend
from utt_ros.runtime.backends.tensorrt.build_queue import BuildQueue
from utt_ros.runtime.backends.tensorrt.engine import EngineError, TensorRt
from utt_ros.runtime.cache import find_cached_graph
from utt_ros.runtime.graph import Graph, Runner

_log = logging.getLogger(__name__)

# `describe` and `sample` are a few matrix products, which would not repay minutes of building.
ENGINE_GRAPH_NAMES = ("frame", "crop", "search", "locate", "descriptor", "detector")


class TensorRtBackend(CudaBackend):
    """Runs an engine in place of each module.

    With `live`, a graph runs on `cuda` while its engine builds; otherwise its first run waits. With
    `allow_fallback`, it stays on `cuda` if the build fails; otherwise that is an error.
    """

    name = "tensorrt"

    def __init__(self, *, live: bool, allow_fallback: bool) -> None:
        self._library = TensorRt()
        super().__init__()
        self._live, self._allow_fallback, self._queue = live, allow_fallback, BuildQueue()
        self._runners: dict[Graph, Runner] = {}
        self._builds: dict[Graph, Future[bytes]] = {}
        self._build_errors: dict[Graph, str] = {}
        weakref.finalize(self, self._queue.stop_builds)

    def compile_graph(self, graph: Graph) -> Runner:
        if graph.name not in ENGINE_GRAPH_NAMES:
            return super().compile_graph(graph)
        if graph not in (*self._runners, *self._builds, *self._build_errors):
            self._load_or_submit(graph)
        return partial(self._run_graph, graph)

    def get_warning(self) -> str:
        warnings = [f"{error}; it runs on cuda" for error in self._build_errors.copy().values()]
        if self.get_pending_build_count():
            counts = self._queue.finished_count + 1, self._queue.submitted_count
            warnings.append("running on cuda while TensorRT builds engine {} of {}".format(*counts))
        return "; ".join(warnings)

    def get_pending_build_count(self) -> int:
        return self._queue.submitted_count - self._queue.finished_count

    def wait_for_builds(self) -> None:
        for graph in list(self._builds):
            self._finish_build(graph)
        if self._build_errors:
            raise BackendError("; ".join(self._build_errors.values()))

    def close(self) -> None:
        self._queue.stop_builds()

    def _load_or_submit(self, graph: Graph) -> None:
        if plan := find_cached_graph(graph, self._library.cache_settings):
            try:
                self._load_engine(graph, bytes(plan))
            except EngineError as error:
                _log.warning("The cached engine for %s is unusable: %s.", graph.format_title(), error)
            else:
                return
        if self._live:
            self._runners[graph] = super().compile_graph(graph)
        self._builds[graph] = self._queue.submit_build(graph, force_rebuild=plan is not None)

    def _load_engine(self, graph: Graph, plan: bytes) -> None:
        self._runners[graph] = self._library.load_runner(self.context, plan, graph.feature_map_count)

    def _finish_build(self, graph: Graph) -> None:
        """Wait for the build of `graph`, and switch to its engine or record the failure."""
        try:
            self._load_engine(graph, self._builds[graph].result())
        except BackendError as error:
            self._build_errors[graph] = f"no TensorRT engine for {graph.format_title()}: {error}"
            if self._allow_fallback:
                _log.warning("%s; it runs on cuda", self._build_errors[graph])
        del self._builds[graph]

    def _run_graph(self, graph: Graph, *inputs: Any) -> Sequence[Any]:
        if (build := self._builds.get(graph)) and (build.done() or not self._live):
            self._finish_build(graph)
        if graph not in self._runners:
            if not self._allow_fallback:
                raise BackendError(f"{self._build_errors[graph]}. Backend cuda needs no engines")
            self._runners[graph] = super().compile_graph(graph)
        return self._runners[graph](*inputs)
