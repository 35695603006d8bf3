"""Measure the latency from an image message to a tracks message, in each mode."""

import resource
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import cv2
import numpy as np

from utt_ros.boxes import Image
from utt_ros.errors import SelectionError, UttError
from utt_ros.evaluation.profiler import StageProfiler
from utt_ros.io.messages import Decoder
from utt_ros.io.video import Video
from utt_ros.runtime.networks import Networks
from utt_ros.tracking import Options, Tracker, Tracks

MODES = ("Everyone", "A person", "An object")
WARM_UP_FRAMES = 10  # excluded from the timings; the target is selected halfway through them
# X, y, width, height as fractions of the image: a corner, which rarely has people.
_OBJECT_BOX = np.array([0.8, 0.05, 0.15, 0.15])

PublishCallback = Callable[[Tracks, Image], object]


class Timings(NamedTuple):
    """The measurements of one backend at one image size."""

    seconds: dict[str, dict[str, list[float]]]  # by mode, then by stage
    peak_bytes: int  # the process's peak resident memory so far


def benchmark_modes(
    options: Options,
    video_path: Path,
    size: tuple[int, int],
    frame_count: int,
    publish: PublishCallback | None,
) -> Timings:
    """Run the node's pipeline in each mode, with no idle time between frames."""
    networks = Networks(options.model, options.backend, options.key_detector)  # these wait for their engines
    tracker, profiler, seconds = Tracker(options, networks=networks, live=True), StageProfiler(), {}
    profiler.instrument_networks(tracker.networks)
    for mode in MODES:
        tracker.reset()
        decode, update = (
            profiler.wrap_function("decode", Decoder()),
            profiler.wrap_function("association", tracker.update),
        )
        for frame_number, stamp, source in islice(
            Video(video_path).read_frames(), WARM_UP_FRAMES + frame_count
        ):
            image = decode(_create_image_message(source, size))
            tracks = update(image, stamp)
            if publish is not None:
                profiler.wrap_function("message", publish)(tracks, image)
            profiler.end_frame()
            if frame_number == WARM_UP_FRAMES // 2:
                _select_target(tracker, mode, size)
            if frame_number <= WARM_UP_FRAMES:
                profiler.seconds.clear()
        tracker.close()
        if frame_number <= WARM_UP_FRAMES:
            raise UttError(
                f"{video_path} has only {frame_number} frames; the first {WARM_UP_FRAMES} are warm-up"
            )
        seconds[mode] = dict(profiler.seconds)
    return Timings(seconds, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def _create_image_message(source: Image, size: tuple[int, int]) -> Any:
    """Create an image message in `rgb8`, the encoding of most cameras."""
    data, (width, height) = cv2.cvtColor(cv2.resize(source, size), cv2.COLOR_BGR2RGB).ravel().data, size
    return SimpleNamespace(
        width=width, height=height, step=3 * width, encoding="rgb8", is_bigendian=0, data=data
    )


def _select_target(tracker: Tracker, mode: str, size: tuple[int, int]) -> None:
    try:
        if mode == "A person":
            tracker.follow(nearest=True)
        elif mode == "An object":
            tracker.follow(box=(_OBJECT_BOX * np.tile(size, 2)).tolist())
    except SelectionError as error:
        raise UttError(
            f"cannot time following {mode.lower()} from frame {WARM_UP_FRAMES // 2}: {error}"
        ) from error
