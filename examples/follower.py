"""Convert `utt/tracks` to `cmd_vel`, for a camera that faces forwards. It avoids no obstacles."""

import math
import signal
import time
from collections import deque
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time

from utt_ros.msg import TrackedObject, TrackedObjectArray

FOLLOW_DISTANCE = 1.5  # meters
SPEED_GAIN = 0.8  # m/s per meter of distance error
MAX_SPEED = 0.8  # m/s, a slow walk
TURN_GAIN = 1.5  # rad/s per radian of bearing
MAX_TURN_RATE = 1.0  # rad/s
TIMEOUT = 0.5  # seconds after which a result is stale
COMMAND_PERIOD = 0.05  # maximum seconds between commands


def compute_command(tracks: TrackedObjectArray, now: Time) -> Twist:
    """Return the velocity toward the target, or zero unless it was `TRACKED` within `TIMEOUT`."""
    command = Twist()
    target = next((track for track in tracks.objects if track.id == tracks.selected_id), None)
    if target is None or target.state != TrackedObject.TRACKED or not target.has_bearing:
        return command
    if abs((now - Time.from_msg(target.last_seen)).nanoseconds) > TIMEOUT * 1e9:
        return command
    command.angular.z = max(-MAX_TURN_RATE, min(TURN_GAIN * target.bearing, MAX_TURN_RATE))
    if target.has_position and tracks.position_frame == tracks.header.frame_id:  # otherwise only turn
        command.linear.x = max(0.0, min(SPEED_GAIN * (target.position.z - FOLLOW_DISTANCE), MAX_SPEED))
    return command


def main() -> None:
    # Raise KeyboardInterrupt while ROS is still running, so that a final zero command can be published.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("follower")
    publisher = node.create_publisher(Twist, "cmd_vel", 1)
    latest_result = deque([(-math.inf, TrackedObjectArray())], maxlen=1)  # arrival time and message
    node.create_subscription(
        TrackedObjectArray, "utt/tracks", lambda tracks: latest_result.append((time.monotonic(), tracks)), 1
    )
    try:
        with suppress(KeyboardInterrupt):
            while True:  # outside the callback, so that the robot also stops when messages stop
                rclpy.spin_once(node, timeout_sec=COMMAND_PERIOD)
                arrival_time, tracks = latest_result[0]
                is_timed_out = time.monotonic() - arrival_time > TIMEOUT
                publisher.publish(
                    Twist() if is_timed_out else compute_command(tracks, node.get_clock().now())
                )
    finally:
        publisher.publish(Twist())
        time.sleep(TIMEOUT)  # let DDS deliver it
        rclpy.shutdown()


if __name__ == "__main__":
    main()
