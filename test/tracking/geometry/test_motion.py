"""Heading, size, prediction, and selection by a pixel or a point, with scripted networks."""

import numpy as np
import pytest
from tracking.scripted_camera import PERSON, ScriptedCamera, move_to

from utt_ros.drawing import format_motion_caption
from utt_ros.tracking import SelectionError


@pytest.fixture
def camera():
    return ScriptedCamera()


def run_path(camera, lateral_positions, **arguments):
    """Return the last track of a person who is 3 m ahead, at each of `lateral_positions` in turn."""
    return [camera.run_rgbd_frame(move_to(PERSON, y, 3), **arguments) for y in lateral_positions][-1][0]


def test_walking_person_has_heading_size_and_predicted_position(camera):
    track = run_path(camera, np.arange(-1, 1.01, 0.1))
    assert track.motion.is_moving
    assert track.motion.heading == pytest.approx((0, 1, 0), abs=0.05)
    assert track.motion.heading_variance < np.radians(30) ** 2
    assert track.predict_position(1.0) == pytest.approx((3, 2, 1), abs=0.1)
    assert track.size == pytest.approx((0.6, 1.65), abs=0.06)
    assert format_motion_caption(track) == "3.2 m, 1.0 m/s"


def test_standing_person_keeps_heading_with_growing_variance(camera):
    assert run_path(camera, [1] * 10).motion.heading is None
    walking = run_path(camera, np.arange(1, -1.01, -0.1))
    standing = run_path(camera, [-1] * 20)
    assert not standing.motion.is_moving
    assert np.dot(standing.motion.heading, (0, -1, 0)) > np.cos(np.radians(10))
    assert standing.motion.heading_variance > 2 * walking.motion.heading_variance
    assert standing.predict_position(1.0) == standing.position


def test_stationary_camera_gives_heading_in_optical_frame(camera):
    track = run_path(camera, np.arange(-1, 1.01, 0.1), camera_pose=np.eye(4))
    assert track.motion.heading == pytest.approx((-1, 0, 0), abs=0.05)
    assert track.size[1] == pytest.approx(1.65, abs=0.05)


def test_calibration_alone_gives_direction_and_no_motion(camera):
    track = run_path(camera, [1] * 5, depth=0, camera_pose=None)
    assert track.direction == pytest.approx(np.divide((-1, 0, 3), 10**0.5), abs=0.01)
    assert (track.motion, track.size, track.predict_position(1.0)) == (None, None, None)


def test_pixel_and_point_select_only_someone_near_them(camera):
    with pytest.raises(SelectionError, match="no image"):
        camera.tracker.follow_pixel(1, 1)
    track = run_path(camera, [1] * 3)
    for point, cause in [((3, -1.5, 0), "nobody is within 2 m"), ((np.nan, 0, 0), "nobody is within")]:
        with pytest.raises(SelectionError, match=cause):
            camera.tracker.follow_point(*point)
    with pytest.raises(SelectionError, match="nobody is at pixel 300, 10"):
        camera.tracker.follow_pixel(300, 10)
    assert camera.run_rgbd_frame(move_to(PERSON, 1, 3)).selected_id == 0
    assert camera.tracker.follow_point(3.5, 0.5, -5) == track.id
    assert camera.tracker.follow_pixel(track.box.x + 5, track.box.y + 5) == track.id
