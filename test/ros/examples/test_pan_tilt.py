"""The pan-tilt example, in a loop with the tracker on scripted networks."""

import runpy
from dataclasses import replace

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Twist, Vector3Stamped
from rclpy.time import Time as RosTime
from ros.harness import ROOT
from tracking.scripted_camera import BALL, FOCAL_LENGTH, ScriptedCamera
from tracking.scripted_networks import FRAME_RATE, HEIGHT, WIDTH

from utt_ros.ros.outputs.geometry_messages import create_vector

compute_rates = runpy.run_path(str(ROOT / "examples/pan_tilt.py"))["compute_rates"]


def test_head_centers_moving_object():
    camera, errors = ScriptedCamera(), []
    angles, object_rates = np.array([0.3, -0.2]), np.array([0.1, -0.05])  # left and down of the optical axis
    for index in range(30):
        x, y = np.tan(angles) * FOCAL_LENGTH * [-1, 1] + [WIDTH / 2, HEIGHT / 2]
        ball = replace(BALL, x=x, y=y)
        if not index:
            camera.tracker.follow(box=ball.xywh)
        (track,) = camera.run_rgbd_frame(ball, depth=0, camera_pose=None)
        command = compute_rates(
            Vector3Stamped(vector=create_vector(track.direction)), RosTime.from_msg(Time())
        )
        angles += (object_rates - [command.angular.z, command.angular.y]) / FRAME_RATE
        errors.append(abs(angles).max())
    assert max(errors[10:]) < np.radians(2)


def test_head_stops_on_stale_direction():
    direction = Vector3Stamped(vector=create_vector((0.6, 0, 0.8)))
    assert compute_rates(direction, RosTime.from_msg(Time(sec=1))) == Twist()
