"""Per-stage timing of each frame."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from time import perf_counter
from typing import Any, ParamSpec, TypeVar

from utt_ros.runtime.networks import Networks

P = ParamSpec("P")
T = TypeVar("T")

TOTAL_STAGE, ASYNC_DETECTOR_STAGE = "whole", "detector, beside the frames"
GPU_WAIT_STAGE = "waiting for the GPU"  # on a GPU, the networks' own stages only enqueue their work
_STAGES_BY_METHOD = {  # the keys are methods of `Networks`
    "crop_and_resize": "prepare",
    "encode_frame": "frame network",
    "search_crop": "search",
    "refine_boxes": "track transformer",
    "extract_embeddings": "describe",
    "extract_part_embeddings": "person descriptor",
    "detect_rotated": "frame network",
    "detect_objects": "detector",
}
STAGE_ORDER = (
    "decode",
    *dict.fromkeys(_STAGES_BY_METHOD.values()),
    GPU_WAIT_STAGE,
    "association",
    "message",
    TOTAL_STAGE,
    ASYNC_DETECTOR_STAGE,
)


class StageProfiler:
    """Record each stage's seconds in every frame that runs it, excluding the time of nested stages."""

    def __init__(self) -> None:
        self.seconds = defaultdict[str, list[float]](list)
        self._frame_seconds = defaultdict[str, float](float)

    def wrap_function(self, stage: str, function: Callable[P, T]) -> Callable[P, T]:
        """Wrap `function` so that its run time is added to `stage`."""

        def call_timed(*args: P.args, **kwargs: P.kwargs) -> T:
            start_time, initial_total = perf_counter(), sum(self._frame_seconds.values())
            result = function(*args, **kwargs)
            self._frame_seconds[stage] += (
                perf_counter() - start_time - (sum(self._frame_seconds.values()) - initial_total)
            )
            return result

        return call_timed

    def instrument_networks(self, networks: Networks) -> None:
        """Replace the methods of `networks` with timed wrappers."""
        for method, stage in _STAGES_BY_METHOD.items():
            setattr(networks, method, self.wrap_function(stage, getattr(networks, method)))
        if context := getattr(networks.backend, "context", None):
            context.synchronize = self.wrap_function(GPU_WAIT_STAGE, context.synchronize)
        start_detection = networks.detect_async

        def start_timed_detection(*args: Any) -> Future[Any]:
            future, start_time = start_detection(*args), perf_counter()
            future.add_done_callback(
                lambda _: self.seconds[ASYNC_DETECTOR_STAGE].append(perf_counter() - start_time)
            )
            return future

        networks.detect_async = start_timed_detection  # type: ignore[method-assign, assignment]

    def end_frame(self) -> None:
        """Append the times accumulated since the previous call to `seconds`."""
        for stage, seconds in (
            *self._frame_seconds.items(),
            (TOTAL_STAGE, sum(self._frame_seconds.values())),
        ):
            self.seconds[stage].append(seconds)
        self._frame_seconds.clear()
