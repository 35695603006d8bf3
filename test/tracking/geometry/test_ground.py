"""Positions from the ground plane, with scripted networks and a camera 1 m high."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.scripted_camera import BALL, FOCAL_LENGTH, ScriptedCamera
from tracking.scripted_networks import HEIGHT, WIDTH, ScriptedObject
from tracking.synthetic_scene import create_pose

from utt_ros.errors import InputError
from utt_ros.tracking.geometry.ground_range import HeightPosterior, PersonView


def create_person(distance, top=1.75, bottom=0.0):
    """Return the box of what is visible between those heights, in meters."""
    scale = FOCAL_LENGTH / distance
    y = HEIGHT / 2 - scale * ((top + bottom) / 2 - 1)
    return ScriptedObject("person", WIDTH / 2, y, 0.5 * scale, (top - bottom) * scale)


def run_frames(camera, people, depth=0, **arguments):
    """Return the track in the last frame. A `depth` of 0 is no measurement."""
    return [camera.run_rgbd_frame(person, depth, ground_z=0.0, **arguments) for person in people][-1][0]


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.floats(0.5, 8), st.floats(1.55, 1.9), st.floats(2, 8), st.floats(-2, 2))
def test_first_range_is_within_its_stated_error(camera_height, height, relative_range, pitch_degrees):
    distance = relative_range * max(camera_height, 1)
    angles = np.arctan(np.array([height - camera_height, -camera_height]) / distance) + np.radians(
        pitch_degrees
    )
    _, estimate = HeightPosterior().update(PersonView(camera_height, *np.tan(angles), False, False), 0.0)
    assert abs(np.log(estimate.range / distance)) < min(2.5 * estimate.relative_error, 0.17)


@pytest.mark.parametrize("change", [{}, {"bottom": 0.5}, {"top": 1.1}])
def test_range_survives_hidden_feet_and_crouch(change):
    track = run_frames(ScriptedCamera(), [create_person(3)] * 15 + [create_person(3, **change)] * 15)
    assert track.position[:2] == pytest.approx((3, 0), abs=0.15)
    assert not track.motion.is_moving


def test_learned_height_gives_range_once_feet_leave_image():
    people = [create_person(distance, top=1.5) for distance in np.linspace(4, 1.2, 40)]
    track = run_frames(ScriptedCamera(), people)
    assert track.truncated
    assert abs(track.position[0] - 1.2) < 2 * track.position_covariance[0] ** 0.5 < 0.4
    assert run_frames(ScriptedCamera(), people[-1:]).position is None


def test_no_position_without_head_and_feet_or_for_object():
    assert run_frames(ScriptedCamera(), [create_person(0.8)] * 3).position is None
    camera = ScriptedCamera()
    camera.tracker.follow(box=BALL.xywh)
    assert run_frames(camera, [BALL] * 3).position is None


def test_ground_plane_without_pose_gives_optical_position():
    camera = ScriptedCamera()
    (track,) = camera.run_rgbd_frame(create_person(3), 0, camera_pose=None, ground_plane=[0, -1, 0, 1])
    assert track.position == pytest.approx((0, 0.125, 3), abs=0.1)


@pytest.mark.parametrize(
    ("depth", "expected", "is_disputed"), [(3.1, 3.1, False), (6, 3, True), (1.5, 1.5, True)]
)
def test_depth_is_used_unless_ground_gives_clearly_nearer_range(depth, expected, is_disputed):
    track = run_frames(ScriptedCamera(), [create_person(3)] * 3, depth)
    assert track.position[0] == pytest.approx(expected, rel=0.03)
    assert (track.position_covariance[0] > 1) == is_disputed


def test_height_from_depth_gives_range_in_frames_without_depth():
    camera, child = ScriptedCamera(), create_person(3, top=1.4)
    run_frames(camera, [child] * 30, 3)
    assert run_frames(camera, [child] * 10).position[0] == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"ground_z": 2.0}, "-1.00 m above the ground"),
        ({"ground_z": np.nan}, "above the ground"),
        ({"ground_z": 0.0, "camera_pose": None}, "with camera_pose"),
        ({"ground_plane": [0, -2, 0, 1]}, "unit normal"),
        ({"ground_plane": create_pose()}, "four numbers"),
    ],
)
def test_invalid_ground_raises_input_error(arguments, cause):
    with pytest.raises(InputError, match=cause):
        ScriptedCamera().run_rgbd_frame(**arguments)
