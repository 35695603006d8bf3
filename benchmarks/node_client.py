"""A client that runs the real node in a subprocess, publishes its images and receives its results."""

import os
import re
import signal
import subprocess
import sys
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import NamedTemporaryFile
from threading import Event, Thread
from typing import Any, NamedTuple

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from utt_ros.io.demo_clip import fetch_demo_clip
from utt_ros.io.video import Video
from utt_ros.msg import TrackedObjectArray
from utt_ros.ros.images import encode
from utt_ros.ros.outputs.messages import create_box_message
from utt_ros.ros.process import open_ros_node, spin_in_background
from utt_ros.ros.transport import isolate_ros_domain
from utt_ros.srv import SelectTarget

UTT_COMMAND = (sys.executable, "-m", "utt_ros.cli")
TIMEOUT_SECONDS = 900  # the first frame of a shape may compile the networks
POLL_PERIOD = 0.1  # seconds between retries, since the node may not have subscribed yet
DEPTH_MILLIMETERS = np.full((480, 640), 3000, "<u2")
VGA_SIZE = (640, 480)  # the image size of the next three constants
VAN_BOX = create_box_message((543, 36, 60, 47))  # a parked van in the demo clip
CAMERA_INFO = CameraInfo(width=640, height=480, k=[500.0, 0.0, 320.0, 0.0, 500.0, 240.0, 0.0, 0.0, 1.0])
DEPTH_MESSAGE = Image(
    width=640, height=480, step=1280, encoding="16UC1", data=array("B", DEPTH_MILLIMETERS.tobytes())
)


class ReceivedResult(NamedTuple):
    """One message from `~/tracks`."""

    message: TrackedObjectArray
    time: float  # of its arrival, on the monotonic clock


class NodeClient:
    """Publishes and subscribes on `node`, which another thread must spin."""

    def __init__(self, node: Node) -> None:
        self.node, self.results = node, SimpleQueue[ReceivedResult]()
        self.diagnostics: dict[str, str] = {}  # the newest values from `/diagnostics`
        self.process: Any = None
        self.image_publisher = self.create_publisher(Image, "image")
        self._client = self.create_select_client()
        node.create_subscription(TrackedObjectArray, "utt/tracks", self._on_tracks, 1000)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    @contextmanager
    def run_node(
        self, *ros_args: str, command: Sequence[str] = UTT_COMMAND, **popen_kwargs: Any
    ) -> Iterator[None]:
        """Run the node until the block exits, and print its log if the block raises."""
        with NamedTemporaryFile() as log_file:
            self.log_path = Path(log_file.name)
            self.process = subprocess.Popen(
                [*command, "node", "--ros-args", *ros_args], stderr=log_file, **popen_kwargs
            )
            try:
                yield
            except Exception:
                print(self.log_path.read_text()[-5000:], file=sys.stderr)
                raise
            finally:
                self.process.send_signal(signal.SIGTERM)
                self.process.wait()
                self.drain_results()

    def publish_message(self, message: Any, stamp: float | None = None, publisher: Any = None) -> None:
        """Publish `message` with `stamp` in seconds. The defaults are the monotonic time and `image`."""
        stamp = time.monotonic() if stamp is None else stamp
        message.header.stamp = Time(seconds=stamp).to_msg()
        (publisher or self.image_publisher).publish(message)

    def process_frame(self, message: Image, stamp: float | None = None) -> ReceivedResult:
        """Publish an image, and return its result."""
        self.publish_message(message, stamp)
        return self.wait_until(lambda: self.poll_result(message.header))

    def wait_for_connection(self, message: Image, stamp: float | None = None) -> ReceivedResult:
        """Republish an image until a result arrives, and return it. Later results are discarded."""
        first_result = self.wait_until(lambda: (self.publish_message(message, stamp), self.poll_result())[1])
        time.sleep(1)  # for the node to match the publisher's reliability
        self.drain_results()
        return first_result

    @contextmanager
    def stream_frames(self, frames: Sequence[Image], rate: float) -> Iterator[None]:
        """Publish `frames` at `rate` Hz from another thread until the block exits."""
        stop_event = Event()

        def publish_frames() -> None:
            for index in takewhile(lambda _: not stop_event.is_set(), count_at_rate(sys.maxsize, rate)):
                self.publish_message(get_ping_pong_frame(frames, index))

        Thread(target=publish_frames, daemon=True).start()
        try:
            yield
        finally:
            stop_event.set()

    def wait_for_new_result(self) -> ReceivedResult:
        """Return the first result of a frame that is published after this call."""
        now = time.monotonic()
        return self.wait_until(
            lambda: (result := self.poll_result()) and get_stamp_seconds(result) > now and result
        )

    def drain_results(self) -> list[ReceivedResult]:
        """Remove and return all queued results."""
        return [self.results.get() for _ in range(self.results.qsize())]

    def wait_until(self, condition: Callable[[], Any]) -> Any:
        """Return the first true value of `condition`. Raise if the node exits or the timeout passes."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (value := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"no result from the node; its exit status is {self.process.returncode}")
        return value

    def create_publisher(self, message_type: type, topic: str) -> Any:
        return self.node.create_publisher(message_type, topic, 1)

    def create_select_client(self) -> Any:
        return self.node.create_client(SelectTarget, "utt/select_target")

    def select_target(self, client: Any = None, **fields: Any) -> SelectTarget.Response:
        client = client or self._client
        client.wait_for_service(TIMEOUT_SECONDS)
        future, done_event = client.call_async(SelectTarget.Request(**fields)), Event()
        future.add_done_callback(lambda _: done_event.set())
        self.wait_until(lambda: future.done() or done_event.wait(POLL_PERIOD))
        return future.result()

    def read_memory_megabytes(self, field_name: str = "VmRSS") -> float:
        """Return the node's resident memory, or its peak for `VmHWM`."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field_name}:\s*(\d+)", status)[0]) / 1024

    def read_cpu_seconds(self) -> float:
        """Return the node's CPU time, summed over its threads."""
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def wait_for_diagnostics(self) -> dict[str, str]:
        """Return the diagnostics once the node has processed all published messages."""
        for _ in range(3):  # they are published at 1 Hz
            self.diagnostics = {}
            self.wait_until(lambda: time.sleep(POLL_PERIOD) or self.diagnostics)
        return self.diagnostics

    def poll_result(self, header: Header | None = None) -> ReceivedResult | None:
        """Return the next result if it arrives within `POLL_PERIOD` and matches any `header` given."""
        try:
            result = self.results.get(timeout=POLL_PERIOD)
        except Empty:
            return None
        return result if header in (None, result.message.header) else None

    def _on_tracks(self, message: TrackedObjectArray) -> None:
        self.results.put(ReceivedResult(message, time.monotonic()))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        values = {entry.key: entry.value for status in message.status for entry in status.values}
        self.diagnostics = {**values, "message": message.status[-1].message}


@contextmanager
def open_node_client() -> Iterator[NodeClient]:
    isolate_ros_domain()
    with open_ros_node("benchmark") as node, spin_in_background(node):
        yield NodeClient(node)


def load_image_messages(size: tuple[int, int], frame_count: int) -> list[Image]:
    """Return the first `frame_count` frames of the demo clip (10 Hz), resized to `size`."""
    frames = islice(Video(fetch_demo_clip()).read_frames(), frame_count)
    return [encode(cv2.resize(image, size), Header(frame_id="camera")) for _, _, image in frames]


def get_ping_pong_frame(frames: Sequence[Image], index: int) -> Image:
    """Return frame `index` of `frames` played alternately forward and backward, with no cut."""
    return frames[abs((index + len(frames) - 1) % (2 * len(frames) - 2) - len(frames) + 1)]


def count_at_rate(frame_count: int, rate: float) -> Iterator[int]:
    """Yield the integers below `frame_count` at `rate` Hz."""
    start_time = time.monotonic()
    for index in range(frame_count):
        time.sleep(max(start_time + index / rate - time.monotonic(), 0))
        yield index


def get_stamp_seconds(result: ReceivedResult) -> float:
    return float(Time.from_msg(result.message.header.stamp).nanoseconds / 1e9)
