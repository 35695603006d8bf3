"""Print the GPU operations per frame in each mode, grouped by their number of waits.

`python -m runtime.frame_costs VIDEO`, with `test` on the path. It runs `cuda` over the fake CUDA runtime;
`tensorrt` makes the same calls.
"""

import sys
from collections import defaultdict

import numpy as np
import pytest
from runtime import fake_cuda

from utt_ros.io.video import Video
from utt_ros.tracking import Options, Tracker

FRAME_COUNT, WARM_UP_FRAME_COUNT = 36, 6
SELECTIONS = {"everyone": None, "person": {"nearest": True}, "object": {"box": (260, 20, 70, 50)}}


def count_frame_costs(tracker, frames, selection):
    """Map a number of waits to the launches and copies of each frame that has it."""
    tracker.reset()
    costs = defaultdict(list)
    for number, stamp, image in frames:
        if number == WARM_UP_FRAME_COUNT - 1 and selection:
            tracker.follow(**selection)
        with fake_cuda.count_operations() as counts:
            tracker.update(image, stamp)
        if number > WARM_UP_FRAME_COUNT:
            costs[counts["waits"]].append((counts["launches"], counts["copies"]))
    return costs


if __name__ == "__main__":
    fake_cuda.install_fake(pytest.MonkeyPatch())
    tracker, frames = Tracker(Options(backend="cuda")), list(Video(sys.argv[1]).read_frames(1, FRAME_COUNT))
    for mode, selection in SELECTIONS.items():
        for wait_count, rows in sorted(count_frame_costs(tracker, frames, selection).items()):
            launches, copies = np.median(rows, 0)
            print(f"{mode}: {len(rows)} frames, {wait_count} waits, {launches:g} launches, {copies:g} copies")
