"""Wrong stamps, gaps, slow cameras and dead streams, on scripted network outputs."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.scripted_camera import BALL, INTRINSICS, PERSON, ScriptedCamera, move_to
from tracking.scripted_networks import BACKGROUND, ScriptedObject
from tracking.synthetic_scene import create_pose

from utt_ros.tracking import ImageState, SelectionError, State, TargetState
from utt_ros.tracking.clock import DISCONTINUITY_DURATION, Clock

FRAME_RATE, WALKING_SPEED = 15, 0.6
for_person_and_object = pytest.mark.parametrize("target", [PERSON, BALL], ids=["person", "object"])
with_and_without_arrival = pytest.mark.parametrize("has_arrival", [False, True])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.none() | st.floats(0, 1e6), st.booleans()), max_size=20))
def test_clock_time_strictly_increases(inputs):
    clock = Clock()
    times = [
        clock.advance_time(stamp, arrival_time, is_image_continuous=is_continuous).time
        for stamp, arrival_time, is_continuous in inputs
    ]
    assert all(earlier < later for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize(
    ("stamp_delta", "arrival_delta", "is_continuous", "expected"),
    [
        (60, 60.2, True, 60),
        (60, 0.12, True, 0.12),
        (60, None, True, 0.1),
        (60, None, False, 60),
        (60, 0.1, False, DISCONTINUITY_DURATION),
        (-20, 0.1, False, DISCONTINUITY_DURATION),
        (-20, 8, False, 8),
        (0.1, 60, True, 0.1),
        (0, 0.07, True, 0.07),
    ],
    ids=["gap", "step", "offline step", "offline gap", "seek", "loop", "restart", "paused bag", "repeat"],
)
def test_clock_distinguishes_steps_from_gaps(stamp_delta, arrival_delta, is_continuous, expected):
    clock = Clock()
    for index in range(6):
        clock.advance_time(index / 10, index / 10)
    arrival_time = arrival_delta and 0.5 + arrival_delta
    timing = clock.advance_time(0.5 + stamp_delta, arrival_time, is_image_continuous=is_continuous)
    assert timing.time_delta == pytest.approx(expected)


@with_and_without_arrival
@pytest.mark.parametrize("errors", [[60, 0, 0], [-60, 0, 0], [60] * 3, [1.8e9] * 3, [-1.8e9] * 3])
@for_person_and_object
def test_stamp_jump_keeps_target_tracked_and_is_reported(target, errors, has_arrival):
    camera = ScriptedCamera()
    track_id = camera.select_rgbd_object(target, has_arrival=has_arrival)
    results = [camera.run_rgbd_frame(target, stamp_error=error, has_arrival=has_arrival) for error in errors]
    assert {(tracks[0].id, tracks[0].state) for tracks in results} == {(track_id, State.TRACKED)}
    assert results[0].stamp_jump == pytest.approx(errors[0], abs=0.2)
    assert results[-1].stamp_jump == 0


@with_and_without_arrival
def test_stamp_jump_during_occlusion_does_not_time_out_target(has_arrival):
    camera = ScriptedCamera()
    track_id = camera.select_rgbd_object(PERSON, has_arrival=has_arrival)
    camera.run_rgbd_frame(stamp_error=3600, has_arrival=has_arrival)
    results = [camera.run_rgbd_frame(PERSON, has_arrival=has_arrival) for _ in range(10)]
    assert (results[-1][0].id, results[-1][0].state) == (track_id, State.TRACKED)


@pytest.mark.parametrize(("stamp_error", "gap_duration"), [(0, 5), (-100, 0)], ids=["gap", "loop"])
@pytest.mark.parametrize("name", ["person", "stranger"])
def test_target_is_recognized_again_after_gap(name, stamp_error, gap_duration):
    camera = ScriptedCamera()
    camera.select_rgbd_object(PERSON, has_arrival=True)
    camera.stamp += gap_duration
    returning = ScriptedObject(name, PERSON.x + 10)
    results = [camera.run_rgbd_frame(returning, stamp_error=stamp_error, has_arrival=True) for _ in range(15)]
    assert any(tracks[0].state == State.TRACKED for tracks in results) == (name == "person")


@pytest.mark.parametrize("frame_rate", [0.5, 0.9, 1])
@for_person_and_object
def test_slow_camera_keeps_target_tracked(target, frame_rate):
    camera = ScriptedCamera(frame_rate)
    camera.select_rgbd_object(target)
    results = [camera.run_rgbd_frame(replace(target, x=target.x + 4 * index)) for index in range(8)]
    assert {tracks[0].state for tracks in results} == {State.TRACKED}


def create_disturbance(name, index):
    """Return the index of the captured frame, and the arguments that differ, for the frame at `index`."""
    is_after = index >= 15
    captured_index = index ^ 1 if name == "swapped pairs" and 14 <= index < 26 else index
    arguments = {
        "odometry step": {"camera_pose": create_pose(0, 0.3 * is_after)},
        "odometry step in range": {"camera_pose": create_pose(0.3 * is_after)},
        "small odometry step": {"camera_pose": create_pose(0, -0.08 * is_after)},
        "odometry turn": {"camera_pose": create_pose(yaw=0.1 * is_after)},
        "swapped pairs": {"stamp_error": (captured_index - index) / FRAME_RATE},
        "stamp ahead": {"stamp_error": 0.4 * (index == 15)},
        "stamp behind": {"stamp_error": -0.4 * (index == 15)},
        "stamp step": {"stamp_error": 0.8 * is_after},
        "repeated stamps": {"stamp_error": -(index % 2) / FRAME_RATE * (14 <= index < 26)},
        "refined calibration": {"intrinsics": replace(INTRINSICS, fx=INTRINSICS.fx + 0.01 * index)},
    }
    return captured_index, arguments[name]


@with_and_without_arrival
@pytest.mark.parametrize(
    "name",
    [
        *("odometry step", "odometry step in range", "small odometry step", "odometry turn"),
        *("swapped pairs", "stamp ahead", "stamp behind", "stamp step", "repeated stamps"),
        "refined calibration",
    ],
)
def test_velocity_is_within_20_percent_or_absent(name, has_arrival):
    camera, speeds = ScriptedCamera(FRAME_RATE), []
    for index in range(36):
        captured_index, arguments = create_disturbance(name, index)
        person = move_to(PERSON, 1 - WALKING_SPEED * captured_index / FRAME_RATE, 3)
        (track,) = camera.run_rgbd_frame(person, has_arrival=has_arrival, **arguments)
        speeds.append(track.velocity and np.linalg.norm(track.velocity))
    assert speeds[-1] is not None
    known_speeds = [speed for speed in speeds if speed is not None]
    assert known_speeds == pytest.approx([WALKING_SPEED] * len(known_speeds), rel=0.2)


@pytest.mark.parametrize(("speed", "turn_rate"), [(0.8, 0), (0, 0.5)])
@for_person_and_object
def test_identical_images_from_moving_camera_are_invalid(target, speed, turn_rate):
    camera = ScriptedCamera()
    track_id = camera.select_rgbd_object(target)
    image = camera.networks.render_image([target])
    poses = [create_pose(speed * time, 0, turn_rate * time) for time in np.arange(30).clip(max=10) / 10]
    results = [camera.run_rgbd_frame(target, image=image, camera_pose=pose) for pose in poses][2:]
    assert {(tracks.image_state, tracks.target_status.state) for tracks in results} == {
        (ImageState.FROZEN, TargetState.IMAGE_INVALID)
    }
    assert State.TRACKED not in {tracks[0].state for tracks in results}
    with pytest.raises(SelectionError, match="no person in view"):
        camera.tracker.follow(nearest=True)
    results = [camera.run_rgbd_frame(target, camera_pose=poses[-1]) for _ in range(10)]
    assert (results[-1][0].id, results[-1][0].state) == (track_id, State.TRACKED)


def test_identical_images_from_still_camera_are_tracked():
    camera = ScriptedCamera()
    camera.select_rgbd_object(PERSON)
    image, random = camera.networks.render_image([PERSON]), np.random.default_rng(0)
    poses = [create_pose(*random.normal(0, 0.003, 3)) for _ in range(30)]
    results = [camera.run_rgbd_frame(PERSON, image=image, camera_pose=pose) for pose in poses][1:]
    assert {(tracks.image_state, tracks[0].state) for tracks in results} == {
        (ImageState.REPEATED, State.TRACKED)
    }


def test_sensor_noise_behind_lens_cap_is_blank():
    camera = ScriptedCamera()
    camera.select_rgbd_object(PERSON)
    image = np.random.default_rng(0).normal(8, 2, BACKGROUND.shape).clip(0).astype(np.uint8)
    image[0, 0] = 0
    assert camera.run_rgbd_frame(image=image).target_status.state == TargetState.IMAGE_INVALID
