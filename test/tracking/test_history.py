"""The memory bound of the recent frames, and the resolution at which a late selection sees them."""

import numpy as np
import pytest

from utt_ros.tracking.frame import Frame
from utt_ros.tracking.history import MAX_BYTES, MAX_DURATION, FrameHistory, FrameSnapshot
from utt_ros.tracking.mot.snapshot import NO_TRACKS

FRAME_RATE = 15


@pytest.mark.parametrize(
    ("image_size", "full_size_count"), [((1280, 720), 31), ((1920, 1080), 20), ((3840, 2160), 4)]
)
def test_newest_frames_keep_full_resolution_within_memory_bound(image_size, full_size_count):
    history, image = FrameHistory(), np.zeros((*image_size[::-1], 3), np.uint8)
    for time in np.arange(3 * FRAME_RATE + 1) / FRAME_RATE:
        frame = Frame(image, time, time, 1 / FRAME_RATE)
        history.add_snapshot(FrameSnapshot(frame, image_size, NO_TRACKS, np.zeros(0, int), time))
        assert sum(snapshot.frame.image.nbytes for snapshot in history.snapshots) <= MAX_BYTES
    assert history.snapshots[0].frame.time == 3 - MAX_DURATION
    is_full_size = [snapshot.frame.size == image_size for snapshot in history.snapshots]
    assert is_full_size == [False] * (len(is_full_size) - full_size_count) + [True] * full_size_count
