"""Time the node through its topics or, with --play, write its rows for labelled video played in real time."""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from node_client import (
    CAMERA_INFO,
    DEPTH_MESSAGE,
    VAN_BOX,
    VGA_SIZE,
    NodeClient,
    count_at_rate,
    get_ping_pong_frame,
    get_stamp_seconds,
    load_image_messages,
    open_node_client,
)
from std_msgs.msg import Header

from utt_ros.boxes import from_xywh, to_xywh
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.datasets import open_dataset
from utt_ros.datasets.rows import Rows
from utt_ros.evaluation import EvaluationTask, plan
from utt_ros.evaluation.result_files import save_rows
from utt_ros.msg import TrackedObject
from utt_ros.ros.images import encode
from utt_ros.ros.node.parameters import format_ros_arguments
from utt_ros.ros.outputs.messages import create_box_message

WARM_UP_FRAMES = 10  # before a selection, and again after it
MAX_FRAME_RATE = 30  # Hz; each frame also waits for the previous result
TIMED_NODE_COMMAND = (sys.executable, str(Path(__file__).with_name("timed_node.py")))


class Case(NamedTuple):
    """One row of the table."""

    name: str
    size: tuple[int, int] = VGA_SIZE
    request: dict[str, Any] | None = None  # the fields of a selection
    has_depth: bool = False


CASES = (
    *(Case("Everyone", size) for size in ((320, 240), VGA_SIZE, (1920, 1080), (3840, 2160))),
    Case("With depth", has_depth=True),
    Case("A person", request={"nearest": True}),
    Case("An object", request={"box": VAN_BOX}),
)


def measure_case(client: NodeClient, ros_arguments: list[str], case: Case, frame_count: int) -> str:
    """Start a new node for `case`, and return its table row."""
    frames, latencies = load_image_messages(case.size, 20), []
    depth_inputs = [(CAMERA_INFO, "camera_info"), (DEPTH_MESSAGE, "depth")] if case.has_depth else []
    depth_publishers = [
        (message, client.create_publisher(type(message), topic)) for message, topic in depth_inputs
    ]
    with TemporaryFile("w+") as timings_file:
        launch_time = time.monotonic()
        with client.run_node(*ros_arguments, command=TIMED_NODE_COMMAND, stdout=timings_file):
            with client.stream_frames(frames, MAX_FRAME_RATE):
                startup_seconds = client.wait_until(client.poll_result).time - launch_time
            client.wait_for_connection(frames[0], 1)
            for index in count_at_rate(2 * WARM_UP_FRAMES + frame_count, MAX_FRAME_RATE):
                if index == WARM_UP_FRAMES and case.request:
                    require_selection(client, case.name, **case.request)
                publish_time, stamp = time.monotonic(), 2 + index / 10
                for message, publisher in depth_publishers:
                    client.publish_message(message, stamp, publisher)
                result = client.process_frame(get_ping_pong_frame(frames, index), stamp)
                latencies.append(result.time - publish_time)
            peak_megabytes = client.read_memory_megabytes("VmHWM")
        timings_file.seek(0)
        update_ms, overhead_ms = 1000 * np.median(np.loadtxt(timings_file)[-frame_count:], axis=0)
    for _, publisher in depth_publishers:  # otherwise the next node would wait for depth
        client.node.destroy_publisher(publisher)
    tracks = [track for track in result.message.objects if track.state == TrackedObject.TRACKED]
    if not any(track.has_position == case.has_depth for track in tracks):
        raise RuntimeError(
            f"{case.name}: the last frame has no TRACKED object with has_position={case.has_depth}"
        )
    median_ms, p99_ms = 1000 * np.percentile(latencies[-frame_count:], [50, 99])
    return (
        f"| {case.name}, {case.size[0]}×{case.size[1]} | {update_ms:.0f} | {overhead_ms:.1f} "
        f"| {median_ms:.0f} | {p99_ms:.0f} | {startup_seconds:.1f} | {peak_megabytes:.0f} |"
    )


def require_selection(client: NodeClient, name: str, **fields: Any) -> None:
    if not (response := client.select_target(**fields)).success:
        raise RuntimeError(f"{name}: {response.message}")


def play_task(client: NodeClient, task: EvaluationTask) -> tuple[Rows, int]:
    """Return the task's `TRACKED` boxes and the count of processed frames. A dropped frame has no rows."""
    sequence, frames = task.sequence, task.frames
    messages = (encode(image, Header()) for image in sequence.frames(frames[0] - 1, frames[-1]))
    message = next(messages)
    client.wait_for_connection(message, frames[0] / sequence.fps)
    if task.box is not None:
        require_selection(client, task.name, box=create_box_message(to_xywh(task.box)))
    for index in count_at_rate(len(frames), sequence.fps):
        client.publish_message(message, frames[index] / sequence.fps)
        message = next(messages, None)
    time.sleep(1)  # for the last result
    results = {
        round(get_stamp_seconds(result) * sequence.fps): result.message for result in client.drain_results()
    }
    rows = [
        (frame_number, track.id, track.box.x, track.box.y, track.box.width, track.box.height, track.score)
        for frame_number, result in results.items()
        for track in result.objects
        if track.state == TrackedObject.TRACKED and (task.box is None or track.id == result.selected_id)
    ]
    table = np.reshape(rows, (-1, 7))
    return Rows(*table[:, :2].T.astype(int), from_xywh(table[:, 2:6]), table[:, 6]), len(results)


def main() -> None:
    """Print a line for each case, or for each sequence."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=150, help="timed frames per case")
    parser.add_argument(
        "--play", type=Path, metavar="DIRECTORY", help="a split of a data set, or one sequence"
    )
    parser.add_argument("--task", choices=("sot", "mot", "follow"), default="mot")
    parser.add_argument("--out", type=Path, default=Path("rows"), help="the directory for `utt eval --rows`")
    add_options(parser)
    args = parser.parse_args()
    ros_arguments = format_ros_arguments(parse_options(args))
    with open_node_client() as client:
        if args.play:
            for task in plan(open_dataset(args.play).select_sequences(["*"]), args.task):
                with client.run_node(*ros_arguments):
                    rows, processed_count = play_task(client, task)
                save_rows(args.out, task, rows)
                print(f"{task.name}: {processed_count} of {len(task.frames)} frames processed", flush=True)
            return
        print("| | `update`, ms | Overhead, ms | Latency, ms | 99th percentile | Start, s | Peak, MiB |")
        print("|---" * 7 + "|")
        for case in CASES:
            print(measure_case(client, ros_arguments, case, args.frames), flush=True)


if __name__ == "__main__":
    main()
