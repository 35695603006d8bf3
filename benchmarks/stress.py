"""Stress the real node with long runs, overload, malformed input and SIGKILL. Exit 1 if any run fails."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import malformed_messages
import numpy as np
from endurance import check_growth
from huggingface_hub.constants import HF_HOME
from node_client import (
    CAMERA_INFO,
    DEPTH_MESSAGE,
    UTT_COMMAND,
    VAN_BOX,
    VGA_SIZE,
    NodeClient,
    ReceivedResult,
    count_at_rate,
    get_ping_pong_frame,
    get_stamp_seconds,
    load_image_messages,
    open_node_client,
)
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from utt_ros.io.demo_clip import fetch_demo_clip
from utt_ros.msg import TrackedObject
from utt_ros.ros.interface import TOPIC_TIMEOUT

KILL_COUNT = 3

RunResult = tuple[bool, str]  # whether the run passed, and a summary of its measurements


def run_endurance(client: NodeClient, scale: float) -> RunResult:
    """Process RGB-D frames one at a time. At `scale` 1, each tenth of the run has the same frames."""
    frames, frames_per_interval, indices = load_image_messages(VGA_SIZE, 251), round(1000 * scale), count()
    depth_publisher = client.create_publisher(Image, "depth")
    info_publisher = client.create_publisher(CameraInfo, "camera_info")
    megabytes, cpu_ms = [], []
    with client.run_node():
        client.wait_for_connection(frames[0], 1)
        for _ in range(10):
            start_time = client.read_cpu_seconds()
            for _, index in zip(range(frames_per_interval), indices, strict=False):
                stamp = 2 + index / 10
                client.publish_message(CAMERA_INFO, stamp, info_publisher)
                client.publish_message(DEPTH_MESSAGE, stamp, depth_publisher)
                client.process_frame(get_ping_pong_frame(frames, index), stamp)
            megabytes.append(client.read_memory_megabytes())
            cpu_ms.append(1000 * (client.read_cpu_seconds() - start_time) / frames_per_interval)
    return check_growth(megabytes, cpu_ms)


def run_flood(client: NodeClient, scale: float) -> RunResult:
    """Publish 1080p at 60 Hz, and check that latency is bounded and every dropped frame is counted."""
    frames, sent_count = load_image_messages((1920, 1080), 20), round(3600 * scale)
    with client.run_node():
        client.wait_for_connection(frames[0])
        initial_diagnostics, start_time = client.wait_for_diagnostics(), time.monotonic()
        client.drain_results()
        for index in count_at_rate(sent_count, 60):
            client.publish_message(get_ping_pong_frame(frames, index // 6))
        rate = sent_count / (time.monotonic() - start_time)
        final_diagnostics = client.wait_for_diagnostics()
        results = client.drain_results()
    received_count, dropped_count = (
        int(final_diagnostics[key]) - int(initial_diagnostics[key])
        for key in ("frames_received", "frames_dropped")
    )
    latencies_ms = np.array([1000 * (result.time - get_stamp_seconds(result)) for result in results])
    median_latencies_ms = [np.median(part) for part in np.array_split(latencies_ms, 3)]
    return (
        received_count == len(results) + dropped_count
        and latencies_ms.max() < 1000
        and median_latencies_ms[2] < 2 * median_latencies_ms[0],
        f"sent at {rate:.0f} Hz, {len(results):,} processed and {dropped_count:,} dropped of "
        f"{received_count:,}; longest delay {latencies_ms.max():.0f} ms",
    )


def run_service_calls(client: NodeClient, scale: float) -> RunResult:
    """Make four concurrent calls per round during 30 Hz video, and compare the mode with the node's log."""
    frames = load_image_messages(VGA_SIZE, 40)
    service_clients = [client.create_select_client() for _ in range(4)]
    random = Random(0)
    valid_requests = [{"nearest": True}, {"perceive": True}, {"box": VAN_BOX}]
    durations, wrong_mode_count = [], 0

    def call_service(service_client: Any, fields: dict[str, Any]) -> float:
        start_time = time.monotonic()
        client.select_target(service_client, **fields)
        return 1000 * (time.monotonic() - start_time)

    with client.run_node(), ThreadPoolExecutor(len(service_clients)) as executor:
        client.wait_for_connection(frames[0])
        with client.stream_frames(frames, 30):
            for _ in range(round(250 * scale)):
                track_requests = [
                    {"track_id": track.id} for track in client.wait_for_new_result().message.objects
                ]
                requests = [
                    random.choice(
                        [
                            random.choice(valid_requests + track_requests),
                            malformed_messages.create_request(random),
                        ]
                    )
                    for _ in service_clients
                ]
                durations += executor.map(call_service, service_clients, requests)
                logged_ids = re.findall(r"following (\d+)|tracking everyone", client.log_path.read_text())
                expected_id = int(["", *logged_ids][-1] or 0)
                result = client.wait_for_new_result().message
                wrong_mode_count += (result.mode, result.selected_id) != (bool(expected_id), expected_id)
    p99_ms = np.percentile(durations, 99)
    return not wrong_mode_count and p99_ms < 100, f"{p99_ms:.0f} ms; {wrong_mode_count} wrong modes"


def run_bad_input(client: NodeClient, scale: float) -> RunResult:
    """Publish malformed images, requests, depth and calibration while a person is followed."""
    frames = load_image_messages(VGA_SIZE, 10)
    random = Random(0)
    indices = count()
    results = list[ReceivedResult]()
    raw_count, other_count, accepted_count = round(4000 * scale), round(500 * scale), 0

    def process_next_frame(*extra_messages: tuple[Any, Any]) -> None:
        stamp = 2 + (index := next(indices)) / 10
        for message, publisher in extra_messages:
            client.publish_message(message, stamp, publisher)
        results.append(client.process_frame(get_ping_pong_frame(frames, index), stamp))

    with client.run_node():
        client.wait_for_connection(frames[0], 1.9)
        for _ in range(5):
            process_next_frame()
        target_id, results[:] = client.select_target(nearest=True).track_id, []
        compressed_publisher = client.create_publisher(CompressedImage, "image/compressed")
        for index in range(raw_count + other_count):
            if index == raw_count:
                time.sleep(TOPIC_TIMEOUT + 1)  # for the node to switch to the compressed topic
            create_message, publisher = (
                (malformed_messages.create_image, client.image_publisher)
                if index < raw_count
                else (malformed_messages.create_compressed_image, compressed_publisher)
            )
            client.publish_message(create_message(random), random.uniform(0, 2e9), publisher)
            accepted_count += client.select_target(**malformed_messages.create_request(random)).success
            if index < raw_count and index % 20 == 0:
                process_next_frame()
        depth_publisher = client.create_publisher(Image, "depth")
        info_publisher = client.create_publisher(CameraInfo, "camera_info")
        for index in range(other_count):
            info_message, depth_message = (
                (malformed_messages.create_camera_info(random, CAMERA_INFO), DEPTH_MESSAGE)
                if index % 2
                else (CAMERA_INFO, malformed_messages.create_depth(random, DEPTH_MESSAGE))
            )
            process_next_frame((info_message, info_publisher), (depth_message, depth_publisher))
            accepted_count += client.select_target(**malformed_messages.create_request(random)).success
    tracks = [track for result in results for track in result.message.objects]
    tracked_count = sum((track.id, track.state) == (target_id, TrackedObject.TRACKED) for track in tracks)
    is_finite = all(
        np.isfinite([track.bearing, track.position.z, *track.position_covariance]).all() for track in tracks
    )
    return (
        target_id > 0 and tracked_count == len(results) and is_finite and not accepted_count,
        f"{tracked_count} of {len(results)} valid frames; {accepted_count} accepted"
        + ("" if is_finite else "; some values are not finite"),
    )


def run_camera_kills(client: NodeClient, _: float) -> RunResult:
    """Send SIGKILL to `utt play` and restart it, and check that the node reports the silence."""
    recovery_times, reported_count = [], 0
    with client.run_node():
        for _ in range(1 + KILL_COUNT):
            start_time = time.monotonic()
            with subprocess.Popen([*UTT_COMMAND, "play", "--loop", fetch_demo_clip()]) as player:
                try:
                    results = [client.wait_until(client.poll_result) for _ in range(10)]
                    recovery_times.append(results[0].time - start_time)
                finally:
                    player.kill()
            time.sleep(TOPIC_TIMEOUT)
            reported_count += client.wait_for_diagnostics()["message"].startswith("silent")
            client.drain_results()
    return reported_count == len(recovery_times), (
        f"{reported_count} of {len(recovery_times)} reported; tracks within {max(recovery_times[1:]):.1f} s"
    )


def run_node_kills(client: NodeClient, _: float) -> RunResult:
    """Send SIGKILL to the node while it writes to an empty cache, and check that the next start recovers."""
    frame = load_image_messages(VGA_SIZE, 1)[0]
    with TemporaryDirectory() as cache_directory:
        ros_arguments = ("-p", "detector:=none")
        environment = {**os.environ, "XDG_CACHE_HOME": cache_directory, "HF_HOME": HF_HOME}

        def list_temporary_files() -> set[Path]:
            return set(Path(cache_directory).glob("utt_ros/graphs/*.utt-unfinished*"))

        leftover_paths: set[Path] = set()
        for _ in range(KILL_COUNT):
            with client.run_node(*ros_arguments, env=environment):
                client.wait_until(lambda: time.sleep(0.0005) or list_temporary_files() - leftover_paths)
                client.process.kill()
            leftover_paths.update(list_temporary_files())
        with client.run_node(*ros_arguments, env=environment):
            client.wait_for_connection(frame)
            person_count = len([client.process_frame(frame) for _ in range(5)][-1].message.objects)
        return bool(leftover_paths and person_count and not list_temporary_files()), (
            f"{person_count} tracks; {len(list_temporary_files())} of {len(leftover_paths)} files left"
        )


RUNS: dict[str, Callable[[NodeClient, float], RunResult]] = {
    "endurance": run_endurance,
    "flood": run_flood,
    "services": run_service_calls,
    "bad_input": run_bad_input,
    "camera_killed": run_camera_kills,
    "node_killed": run_node_kills,
}


def main() -> int:
    """Print a Markdown row for each run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", nargs="+", choices=list(RUNS), default=list(RUNS))
    parser.add_argument("--scale", type=float, default=1.0, help="a multiplier of the frame and call counts")
    args = parser.parse_args()
    failure_count = 0
    for name in args.runs:
        with open_node_client() as client:
            has_passed, summary = RUNS[name](client, args.scale)
        print(f"| `{name}` | {'Passed' if has_passed else 'FAILED'}: {summary} |", flush=True)
        failure_count += not has_passed
    return min(failure_count, 1)


if __name__ == "__main__":
    sys.exit(main())
