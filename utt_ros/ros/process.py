"""Initialization, spinning and shutdown of ROS."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from utt_ros.errors import UttError
from utt_ros.ros.transport import get_large_image_environment

POLL_PERIOD = 0.1  # seconds between checks of a wait's exit condition


@contextmanager
def open_ros_node(
    name: str, ros_args: Sequence[str] = (), node_factory: Callable[[str], Any] = Node
) -> Iterator[Node]:
    """Yield this process's node. Python handles the signals, so Ctrl-C unwinds before ROS shuts down."""
    os.environ.update(get_large_image_environment())
    try:
        rclpy.init(args=["--ros-args", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise UttError(f"cannot start ROS: {error}") from error
    try:
        node = node_factory(name)
        try:
            yield node
        finally:
            node.destroy_node()
    except NameValidationException as error:
        raise UttError(" ".join(str(error).rstrip("^ \n").split())) from error
    finally:
        rclpy.shutdown()


@contextmanager
def spin_in_background(node: Node) -> Iterator[Future[None]]:
    """Run the node's callbacks on another thread. If one raises, the future has its exception."""
    executor, stop_event = SingleThreadedExecutor(), Event()
    executor.add_node(node)

    def spin() -> None:
        while not stop_event.is_set():
            executor.spin_once(timeout_sec=POLL_PERIOD)

    with ThreadPoolExecutor(thread_name_prefix="callbacks") as pool:
        try:
            yield pool.submit(spin)
        finally:
            stop_event.set()


def create_steady_timer(node: Node, period: float, callback: Callable[[], None]) -> None:
    """Call `callback` every `period` seconds, even while simulated time is paused."""
    node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
