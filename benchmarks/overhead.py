"""Time `Tracker.update` outside the networks while perceiving, as a fraction of NanoTrack's whole frame.

This part runs on the CPU with every back end, and so bounds a GPU's frame rate. A GPU also takes over the
resize of the frame, which is therefore timed separately.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from rivals import WARM_UP_FRAMES, Case, time_rival

from utt_ros.evaluation.profiler import StageProfiler
from utt_ros.io.video import Video
from utt_ros.runtime.backends.openvino.backend import OpenVinoBackend
from utt_ros.runtime.networks import Networks
from utt_ros.tracking import Options, Tracker

FRAMES = range(1, 111)


def create_tracker(profiler: StageProfiler) -> Tracker:
    """Return a tracker whose graphs and resize are stages of `profiler`."""
    backend = OpenVinoBackend()
    compile_graph = backend.compile_graph
    backend.compile_graph = lambda graph: profiler.wrap_function("networks", compile_graph(graph))
    backend.crop_and_resize = profiler.wrap_function("resize", backend.crop_and_resize)
    return Tracker(networks=Networks(Options.model, backend, Options().key_detector))


def main() -> None:
    """Print the medians of the runs. The two trackers alternate, so that load affects both."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="a video of about ten people")
    parser.add_argument("--rivals", required=True, metavar="COMMAND", help="as for rivals.py")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    profiler = StageProfiler()
    tracker, measurements = create_tracker(profiler), []
    for _ in range(args.runs):
        tracker.reset()
        results = []
        for frame_number, stamp, image in Video(args.video).read_frames(FRAMES[0], FRAMES[-1]):
            results.append(profiler.wrap_function("logic", tracker.update)(image, stamp))
            profiler.end_frame()
            if frame_number <= WARM_UP_FRAMES:
                profiler.seconds.clear()
        logic_ms, resize_ms = (1000 * np.mean(profiler.seconds[stage]) for stage in ("logic", "resize"))
        case = Case("", "An object", args.video, FRAMES, [round(value) for value in results[0][0].box])
        with tempfile.TemporaryDirectory() as output_directory:
            rival_ms = time_rival(args.rivals, "nano", case, output_directory)
        person_count = np.mean([len(tracks) for tracks in results])
        measurements.append((person_count, logic_ms, resize_ms, rival_ms, logic_ms / rival_ms))
    print("| | People | Logic, ms | Resize, ms | NanoTrack, ms | Logic / NanoTrack |\n" + "|---" * 6 + "|")
    print("| Perceiving |", " | ".join(f"{value:.1f}" for value in np.median(measurements, 0)), "|")


if __name__ == "__main__":
    main()
