"""Time opening a million frames in GOT-10k's layout, and measure the peak memory of reading every label."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from utt_ros.datasets import open_dataset

SEQUENCE_COUNT, FRAME_COUNT = 10_000, 100


def write_split(split_directory: Path) -> None:
    """Write the sequences. The image files are placeholders, since none is decoded."""
    for sequence_index in range(SEQUENCE_COUNT):
        directory = split_directory / f"GOT-10k_Train_{sequence_index:06d}"
        directory.mkdir()
        (directory / "groundtruth.txt").write_text("347.0000,443.0000,429.0000,272.0000\n" * FRAME_COUNT)
        (directory / "absence.label").write_text("0\n" * FRAME_COUNT)
        (directory / "cover.label").write_text("8\n" * FRAME_COUNT)
        for frame_index in range(FRAME_COUNT):
            (directory / f"{frame_index + 1:08d}.jpg").hardlink_to(directory / "absence.label")


def print_step(step_name: str, start_time: float) -> None:
    """Print the time since `start_time`, and the process's peak memory."""
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{step_name:<32}{time.perf_counter() - start_time:6.1f} s{peak_megabytes:6.0f} MB")


def main() -> None:
    """Print a line for each step."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as split_directory:
        start_time = time.perf_counter()
        write_split(Path(split_directory))
        print_step("write the files", start_time)
        start_time = time.perf_counter()
        dataset = open_dataset(split_directory)
        print_step(f"open {len(dataset)} sequences", start_time)
        start_time = time.perf_counter()
        print_step(f"count {sum(map(len, dataset))} frames", start_time)
        start_time = time.perf_counter()
        for sequence in dataset:
            sequence.warm_caches()
        print_step("read every label", start_time)


if __name__ == "__main__":
    main()
