"""`utt bench`: measure the latency of each stage of a frame."""

import argparse
import os
import platform
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from utt_ros.cli.arguments import values
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.evaluation.bench import MODES, PublishCallback, Timings, benchmark_modes
from utt_ros.evaluation.profiler import STAGE_ORDER, TOTAL_STAGE
from utt_ros.io.demo_clip import fetch_demo_clip
from utt_ros.io.video import Video
from utt_ros.runtime.backends.selection import list_available_backends
from utt_ros.tracking import Options

_EPILOG = """\
For each back end that can run, or the one in --backend, it prints a Markdown
table of each stage's median and 99th percentile in each mode, and the
process's peak memory, which excludes a discrete GPU's. The pipeline is the
node's. Reading the video is not timed.

stages:
  decode                an rgb8 message to an array
  prepare               cropping and resizing each network's input
  waiting for the GPU   the networks' time on a GPU, where their own stages
                        only enqueue work
  association           all of Tracker.update that is not a network
  message               tracks to a serialized message; omitted without ROS
  detector              key frames; on a CPU they run concurrently, and are not
                        in the total
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument(
        "video", type=Path, nargs="?", help="a video that starts with people in view (default: the demo's)"
    )
    parser.add_argument(
        "--size",
        type=values.parse_size,
        nargs="+",
        default=[(1280, 720)],
        metavar="WxH",
        help="image sizes to time (default: 1280x720)",
    )
    parser.add_argument(
        "--frames", type=values.parse_count, default=200, metavar="N", help="frames per mode (default: 200)"
    )
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    options, video_path = parse_options(args), Video(args.video or fetch_demo_clip()).path
    core_count = len(os.sched_getaffinity(0))
    backends = list_available_backends() if options.backend == "auto" else [options.backend]
    print(f"Model {options.model} on {platform.machine()}, {core_count} cores, {video_path.name}.")
    print("Milliseconds in the frames that ran each stage: median / 99th percentile.")
    for backend in backends:
        for width, height in args.size:
            # A new process for each table, so that its peak memory excludes the earlier runs.
            with ProcessPoolExecutor(1, get_context("spawn")) as executor:
                future = executor.submit(
                    _measure_timings,
                    replace(options, backend=backend),
                    video_path,
                    (width, height),
                    args.frames,
                )
                print(
                    "",
                    *_format_table(f"`{backend}`, {width}x{height}", future.result()),
                    sep="\n",
                    flush=True,
                )
    return 0


def _measure_timings(options: Options, video_path: Path, size: tuple[int, int], frame_count: int) -> Timings:
    publish: PublishCallback | None
    try:
        from utt_ros.ros.tools.serialization import serialize_tracks as publish
    except ImportError:  # without ROS, the `message` stage is omitted
        publish = None
    return benchmark_modes(options, video_path, size, frame_count, publish)


def _format_table(title: str, timings: Timings) -> Iterator[str]:
    """Yield the lines of a Markdown table with a row for each stage and a column for each mode."""
    mode_durations = [timings.seconds[mode] for mode in MODES]
    yield _format_row(title, *MODES)
    yield _format_row("---", *["---:"] * len(MODES))
    for stage in STAGE_ORDER:
        if any(stage in durations for durations in mode_durations):
            yield _format_row(stage, *(_format_cell(durations.get(stage)) for durations in mode_durations))
    frame_rates = (1 / np.mean(durations[TOTAL_STAGE]) for durations in mode_durations)
    yield _format_row("frames a second", *(f"{frame_rate:.0f}" for frame_rate in frame_rates))
    yield f"\nPeak memory: {timings.peak_bytes / 1e6:.0f} MB"


def _format_row(heading: str, *cells: str) -> str:
    return f"| {heading:<28} | " + " | ".join(f"{cell:>13}" for cell in cells) + " |"


def _format_cell(seconds: list[float] | None) -> str:
    """Return the median and the 99th percentile in milliseconds, or nothing for a stage that did not run."""
    return "{:.1f} / {:.1f}".format(*1000 * np.percentile(seconds, [50, 99])) if seconds else ""
