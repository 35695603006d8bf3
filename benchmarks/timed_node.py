"""Run `utt node`, and print each frame's seconds inside `Tracker.update` and outside it."""

import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

from rclpy.executors import Executor

from utt_ros.cli.main import console
from utt_ros.ros.outputs.publishers import ResultPublishers
from utt_ros.tracking import Tracker

call_intervals: dict[str, tuple[float, float]] = {}


def instrument_method(owner: type, name: str, on_return: Callable[[], None] = lambda: None) -> None:
    """Record the start and end times of the method's last call in `call_intervals`."""
    method = getattr(owner, name)

    def call_with_timing(*args: Any, **kwargs: Any) -> Any:
        start_time = perf_counter()
        result = method(*args, **kwargs)
        call_intervals[name] = start_time, perf_counter()
        on_return()
        return result

    setattr(owner, name, call_with_timing)


def print_durations() -> None:
    """Print the last frame's durations. They are valid only if frames arrive one at a time."""
    update_seconds = call_intervals["update"][1] - call_intervals["update"][0]
    print(
        update_seconds,
        call_intervals["publish"][1] - call_intervals["_take_subscription"][0] - update_seconds,
    )


if __name__ == "__main__":
    instrument_method(Executor, "_take_subscription")  # from before rclpy copies the image out of DDS
    instrument_method(Tracker, "update")
    instrument_method(ResultPublishers, "publish", print_durations)
    sys.exit(console())
