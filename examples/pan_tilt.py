"""Convert `utt/target_direction` to the rates of a pan-tilt head that carries an upright camera."""

import math
import signal
import time
from collections import deque
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist, Vector3Stamped
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time

GAIN = 4.0  # rad/s per radian from the optical axis
MAX_RATE = 1.5  # rad/s
TIMEOUT = 0.3  # seconds after which a direction is stale
COMMAND_PERIOD = 0.05  # maximum seconds between commands


def compute_rates(direction: Vector3Stamped, now: Time) -> Twist:
    """Return `angular.z` to pan left and `angular.y` to tilt down, or zeros if `direction` is stale."""
    command, vector = Twist(), direction.vector
    if abs((now - Time.from_msg(direction.header.stamp)).nanoseconds) <= TIMEOUT * 1e9:
        pan, tilt = math.atan2(-vector.x, vector.z), math.atan2(vector.y, math.hypot(vector.x, vector.z))
        command.angular.z, command.angular.y = (
            max(-MAX_RATE, min(GAIN * angle, MAX_RATE)) for angle in (pan, tilt)
        )
    return command


def main() -> None:
    # Raise KeyboardInterrupt while ROS is still running, so that a final zero command can be published.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("pan_tilt")
    publisher = node.create_publisher(Twist, "head/cmd_vel", 1)
    directions = deque([Vector3Stamped()], maxlen=1)
    node.create_subscription(Vector3Stamped, "utt/target_direction", directions.append, 1)
    try:
        with suppress(KeyboardInterrupt):
            while True:  # outside the callback, because no direction is published while the target is lost
                rclpy.spin_once(node, timeout_sec=COMMAND_PERIOD)
                publisher.publish(compute_rates(directions[0], node.get_clock().now()))
    finally:
        publisher.publish(Twist())
        time.sleep(TIMEOUT)  # let DDS deliver it
        rclpy.shutdown()


if __name__ == "__main__":
    main()
