"""The box filter, and the estimate of the camera's motion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from utt_ros.boxes import from_xywh, get_center
from utt_ros.tracking.mot.box_filter import BoxKalmanFilter, get_boxes
from utt_ros.tracking.mot.camera_motion import NO_MOTION, CameraMotionEstimator

seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(st.floats(-80, 80), st.sampled_from([7, 10, 30, 60]))
def test_box_filter_velocity_is_independent_of_frame_rate(speed, frame_rate):
    def get_box(time):
        return from_xywh([speed * time, 0, 40, 100])

    box_filter, is_unobserved = BoxKalmanFilter(), np.array([False])
    states = box_filter.create_states(get_box(0)[None])
    for frame in range(1, 2 * frame_rate + 1):
        states = box_filter.predict(states, is_unobserved, 1 / frame_rate, NO_MOTION)
        states = box_filter.update(states, get_box(frame / frame_rate)[None])
    states = box_filter.predict(states, is_unobserved, 0.5, NO_MOTION)
    np.testing.assert_allclose(get_center(get_boxes(states)[0]), get_center(get_box(2.5)), atol=1)


@pytest.mark.parametrize("shift", [(0, 0), (40, 0), (-25, 12)])
def test_camera_motion_matches_image_shift(frames, shift):
    estimator, (x, y), no_boxes = CameraMotionEstimator(), shift, np.zeros((0, 4))
    estimator.estimate_motion(frames[0][50:500, 50:690], no_boxes)
    motion = estimator.estimate_motion(frames[1][50 - y : 500 - y, 50 - x : 690 - x], no_boxes)
    np.testing.assert_allclose(motion @ [320, 225, 1], [320 + x, 225 + y], atol=1.5)
