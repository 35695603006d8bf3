"""Run a million frames through `Tracker`, replaying the networks' recorded outputs.

The networks run once on a clip. The clip is then looped, with their outputs replayed. A pause after each pass
expires its tracks, so that its people get new IDs. One person is followed for part of each pass.
A new tracker also plays the clip at intervals, and its CPU time corrects for changes in the computer's speed.
"""

import argparse
import ctypes
import gc
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from utt_ros.io.video import Video
from utt_ros.runtime.networks import FeatureMaps, Networks
from utt_ros.tracking import SelectionError, Tracker

MAX_MEMORY_RATIO = 1.05  # relative to the end of a run's first tenth
MAX_CPU_TIME_RATIO = 1.15  # a run's last three tenths to its first; above a shared computer's noise
WIDTH = 384
PAUSE_SECONDS = 7.0
REFERENCE_INTERVAL = 25  # passes between those of a new tracker
FOLLOW_INTERVAL = (0.4, 0.55)  # fractions of each pass
# By method name, the index of its boxes argument.
PER_BOX_METHODS = {"refine_boxes": 2, "extract_embeddings": 1, "extract_part_embeddings": 1}
PER_FRAME_METHODS = (
    "encode_frame",
    "detect_rotated",
    "detect_objects",
    "describe_target",
    "search_crop",
)
RETAINED_ATTRIBUTES = ("config", "weights_path", "head_label_map", "detector_label_map")


class ReplayNetworks:
    """A stub of `Networks` that returns the output recorded for the nearest box in the same frame."""

    def __init__(self, networks: Networks) -> None:
        self.frame_index, self.is_recording, self._networks = 0, True, networks
        self._outputs_by_method = defaultdict(dict)

    def stop_recording(self) -> None:
        """Free the networks, so that the memory measured is only the tracker's and the recording's."""
        self._networks = SimpleNamespace(
            **{name: getattr(self._networks, name) for name in RETAINED_ATTRIBUTES}
        )
        self.is_recording = False
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)

    def __getattr__(self, name: str) -> Any:
        if name not in (*PER_BOX_METHODS, *PER_FRAME_METHODS):
            return getattr(self._networks, name)
        return partial(self._record_call if self.is_recording else self._replay_call, name)

    def _get_records(self, name: str, args: tuple[Any, ...]) -> dict[int, Any]:
        """Return a method's outputs by frame index. Each rotation of the image has its own."""
        is_rotatable = name in ("detect_rotated", "detect_objects")
        return self._outputs_by_method[name, args[1:] if is_rotatable else ()]

    def _record_call(self, name: str, *args: Any) -> Any:
        outputs_by_frame = self._get_records(name, args)
        record = output = getattr(self._networks, name)(*args)
        if isinstance(output, FeatureMaps):  # the maps are large, and no replayed call reads them
            record = FeatureMaps(output.transform, None, tuple(output.candidates))
        elif name in PER_BOX_METHODS:
            record = (args[PER_BOX_METHODS[name]], *output)
            if earlier_record := outputs_by_frame.get(self.frame_index):
                record = tuple(map(np.concatenate, zip(earlier_record, record, strict=True)))
        outputs_by_frame[self.frame_index] = record
        return output

    def _replay_call(self, name: str, *args: Any) -> Any:
        outputs_by_frame = self._get_records(name, args)
        if self.frame_index not in outputs_by_frame:
            nearest_frame_index = min(outputs_by_frame, key=lambda index: abs(index - self.frame_index))
            outputs_by_frame[self.frame_index] = outputs_by_frame[nearest_frame_index]
        if name in PER_FRAME_METHODS:
            return outputs_by_frame[self.frame_index]
        recorded_boxes, *columns = outputs_by_frame[self.frame_index]
        nearest_indices = abs(args[PER_BOX_METHODS[name]][:, None] - recorded_boxes).sum(-1).argmin(1)
        return [column[nearest_indices] for column in columns]


def play_clip(tracker: Tracker, networks: ReplayNetworks, clip: list, start_time: float) -> float:
    """Track `clip` with stamps from `start_time`, and return the milliseconds of CPU time per frame."""
    start_cpu_seconds = time.process_time()
    for networks.frame_index, (stamp, image) in enumerate(clip):
        if networks.frame_index == int(FOLLOW_INTERVAL[0] * len(clip)):
            with suppress(SelectionError):
                tracker.follow(nearest=True)
        if networks.frame_index == int(FOLLOW_INTERVAL[1] * len(clip)):
            tracker.perceive()
        # With an arrival time, the pause is a gap and not a stamp jump.
        tracker.update(image, start_time + stamp, arrival_time=start_time + stamp)
    return 1000 * (time.process_time() - start_cpu_seconds) / len(clip)


def read_resident_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def check_growth(megabytes: list[float], cpu_ms: list[float]) -> tuple[bool, str]:
    """Given the memory and the CPU time per frame by tenths of a run, return whether it passed, and why."""
    first_ms, last_ms = np.mean(cpu_ms[:3]), np.mean(cpu_ms[-3:])
    return (
        max(megabytes) <= MAX_MEMORY_RATIO * megabytes[0] and last_ms <= MAX_CPU_TIME_RATIO * first_ms,
        f"{megabytes[0]:.0f} to {max(megabytes):.0f} MiB; {first_ms:.1f} to {last_ms:.1f} ms",
    )


def main() -> int:
    """Print a Markdown row, and each tenth's measurements to standard error. Return 1 if the run fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", help="a clip of people")
    parser.add_argument("--frames", type=int, default=1_000_000)
    args = parser.parse_args()
    clip = [
        (stamp, cv2.resize(image, (WIDTH, WIDTH * image.shape[0] // image.shape[1])))
        for _, stamp, image in Video(args.video).read_frames()
    ]
    networks = ReplayNetworks(Tracker().networks)
    play_clip(Tracker(networks=networks), networks, clip, 0.0)
    networks.stop_recording()
    tracker, reference_tracker = Tracker(networks=networks), Tracker(networks=networks)
    pass_count, period = -(-args.frames // (10 * len(clip))), clip[-1][0] + PAUSE_SECONDS
    megabytes, cpu_ms, reference_ms = [], [], []
    for interval_index in range(10):
        durations, reference_durations = [], []
        for index in range(pass_count):
            durations.append(
                play_clip(tracker, networks, clip, (interval_index * pass_count + index) * period)
            )
            if index % REFERENCE_INTERVAL == 0:
                reference_tracker.reset()
                reference_durations.append(play_clip(reference_tracker, networks, clip, 0.0))
        cpu_ms.append(np.mean(durations))
        reference_ms.append(np.mean(reference_durations))
        megabytes.append(read_resident_megabytes())
        print(f"{cpu_ms[-1]:.2f} ms, {reference_ms[-1]:.2f} if new; {megabytes[-1]:.0f} MiB", file=sys.stderr)
    has_passed, summary = check_growth(
        megabytes, list(np.divide(cpu_ms, reference_ms) * np.mean(reference_ms))
    )
    print(f"| `endurance.py` | {'Passed' if has_passed else 'FAILED'}: {summary} |")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
