"""Time the tracker beside its rivals, on the same frames in one run.

The rivals' command is called as `COMMAND NAME VIDEO --start N --stop M --out FILE`, with `--select X,Y,W,H`
to follow a box, and must print `12.3 ms per frame`, excluding decoding and the first ten frames.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from extreme_cases import generate_extreme_cases

from utt_ros.boxes import to_xywh
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.cli.main import main as run_utt
from utt_ros.datasets import open_dataset
from utt_ros.datasets.detections import read_detections
from utt_ros.errors import UttError
from utt_ros.evaluation import EvaluationTask, plan
from utt_ros.io.video import Video
from utt_ros.tracking import Detections, Tracker

WARM_UP_FRAMES = 10
RIVALS = {  # by mode, the arguments and the title of the usual rival, and of the fastest
    "An object": {"csrt": "CSRT", "nano": "NanoTrack"},
    "A person": {"botsort": "BoT-SORT", "botsort --openvino": "On OpenVINO"},
    "Everyone": {"bytetrack": "ByteTrack", "bytetrack --openvino": "On OpenVINO"},
}


class Case(NamedTuple):
    """Part of a video, and the box to follow from its first frame, if any."""

    title: str  # cases with equal titles are averaged
    mode: str
    video: Path
    frames: range
    box: list[float] | None = None
    detections: Path | None = None  # not passed to the rivals

    def format_arguments(self, output_directory: str, *, has_selection: bool) -> list[str]:
        """Return the arguments that `utt track` and the rivals share."""
        arguments = [str(self.video), "--start", str(self.frames[0]), "--stop", str(self.frames[-1])]
        arguments += ["--out", f"{output_directory}/rows"]
        if has_selection:
            arguments.append(f"--select={','.join(map(str, self.box))}")
        return arguments


def time_python(tracker: Tracker, case: Case) -> tuple[float, set[str]]:
    """Return the milliseconds per frame in `Tracker.update`, and the labels of the last result."""
    tracker.reset()
    if case.box:
        tracker.follow(box=case.box)
    durations, detections_by_frame = [], case.detections and read_detections(case.detections)
    for frame_number, stamp, image in Video(case.video).read_frames(case.frames[0], case.frames[-1]):
        detections = detections_by_frame and Detections(*detections_by_frame[frame_number])
        start_time = time.perf_counter()
        tracks = tracker.update(image, stamp, detections)
        durations.append(time.perf_counter() - start_time)
    return 1000 * float(np.mean(durations[WARM_UP_FRAMES:])), {track.label for track in tracks}


def time_command(tracker: Tracker, case: Case, output_directory: str) -> float:
    """Return the milliseconds between frames in `utt track`, which includes decoding and writing."""
    tracker.reset()
    start_times, update = [], tracker.update
    with (
        patch("utt_ros.tracking.Tracker", lambda _: tracker),
        patch.object(
            tracker, "update", lambda *args: start_times.append(time.perf_counter()) or update(*args)
        ),
    ):
        arguments = case.format_arguments(output_directory, has_selection=bool(case.box))
        if case.detections:
            arguments += ["--detections", str(case.detections)]
        run_utt(["track", *arguments])
    return 1000 * float(np.diff(start_times[WARM_UP_FRAMES:]).mean())


def time_rival(command: str, rival: str, case: Case, output_directory: str) -> float:
    """Return the milliseconds per frame that the rival's process reports."""
    arguments = [
        *shlex.split(command),
        *rival.split(),
        *case.format_arguments(output_directory, has_selection=case.mode == "An object"),
    ]
    result = subprocess.run(arguments, capture_output=True, text=True)
    match = re.search(r"([\d.]+) ms per frame", result.stdout)
    if result.returncode or not match:
        raise UttError(f"{shlex.join(arguments)} printed no timing:\n{result.stderr[-2000:]}")
    return float(match[1])


def generate_labelled_cases(sot_directory: Path, mot_directory: Path, frame_count: int) -> Iterator[Case]:
    """Yield a case for each sequence of `frame_count` frames or more, and its longest follow task."""
    for sequence in (sequence for sequence in open_dataset(mot_directory) if len(sequence) >= frame_count):
        longest_task = max(plan([sequence], "follow"), key=lambda task: len(task.frames))
        for mode, task in (("Everyone", plan([sequence], "mot")[0]), ("A person", longest_task)):
            yield from generate_case(mode, task, frame_count)
    for task in plan(open_dataset(sot_directory), "sot"):
        yield from generate_case("An object", task, frame_count)


def generate_case(mode: str, task: EvaluationTask, frame_count: int) -> Iterator[Case]:
    """Yield a case for the start of `task`, unless it is shorter than `frame_count`."""
    if len(task.frames) >= frame_count:
        box = None if task.box is None else to_xywh(task.box).tolist()
        yield Case(mode, mode, task.sequence.source.path, task.frames[:frame_count], box)


def main() -> None:
    """Print a Markdown table. The trackers alternate on each case, so that load affects all equally."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rivals", required=True, metavar="COMMAND", help="the command that runs a rival")
    parser.add_argument("--sot", required=True, type=Path, metavar="DIRECTORY", help="videos with one target")
    parser.add_argument("--mot", required=True, type=Path, metavar="DIRECTORY", help="videos of people")
    parser.add_argument("--frames", type=int, default=110, help="frames per sequence (default: %(default)s)")
    parser.add_argument("--extremes", action="store_true", help="time extreme sizes and crowds instead")
    add_options(parser)
    args = parser.parse_args()
    tracker, rows_by_case = Tracker(parse_options(args)), defaultdict(list)
    with tempfile.TemporaryDirectory() as output_directory:
        cases = generate_labelled_cases(args.sot, args.mot, args.frames)
        if args.extremes:
            cases = (
                Case(*fields)
                for fields in generate_extreme_cases(args.mot, args.frames, Path(output_directory))
            )
        for case in cases:
            python_ms, labels = time_python(tracker, case)
            if case.mode != "An object" or "person" not in labels:
                rival_times = [
                    time_rival(args.rivals, rival, case, output_directory) for rival in RIVALS[case.mode]
                ]
                rows_by_case[case.title, case.mode].append(
                    [python_ms, time_command(tracker, case, output_directory), *rival_times]
                )
    print("| | `Tracker.update` | `utt track` | Rival | Fastest rival |\n" + "|---" * 5 + "|")
    for (title, mode), rows in rows_by_case.items():
        python_ms, command_ms, *rival_times = np.mean(rows, 0)
        rival_cells = (
            f"{name} {rival_ms:.3g} ({rival_ms / python_ms:.1f})"
            for name, rival_ms in zip(RIVALS[mode].values(), rival_times, strict=True)
        )
        print(f"| {title} | {python_ms:.0f} | {command_ms:.0f} | {' | '.join(rival_cells)} |")


if __name__ == "__main__":
    try:
        main()
    except (UttError, OSError) as error:
        sys.exit(str(error))
