"""Bearings, positions and velocities, with the shipped weights on rendered scenes of known geometry."""

import os
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_dataset import extract_clip_cutouts
from tracking.synthetic_scene import (
    HEIGHT,
    INTRINSICS,
    WIDTH,
    TexturedPlane,
    create_pose,
    create_post,
    extract_person_cutouts,
    render_scene,
)

from utt_ros.boxes import from_xywh
from utt_ros.errors import SelectionError, UttError
from utt_ros.tracking import Intrinsics, State
from utt_ros.tracking.geometry.surface import estimate_object_depths

FRAME_RATE = 15
seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def people(request):
    """Return cut-outs from the labelled stills, or without `UTT_DATA` from the demo's video."""
    if not os.environ.get("UTT_DATA"):
        return extract_clip_cutouts(request.getfixturevalue("frames"))
    return list(islice(extract_person_cutouts(request.getfixturevalue("data") / "stills"), 2))


class SequenceRunner:
    """Renders consecutive frames and feeds them to a tracker."""

    def __init__(self, tracker):
        self.tracker, self._frame_index, self._random = tracker, 0, np.random.default_rng(0)

    def run_frames(
        self,
        planes,
        frame_count=1,
        *,
        camera_pose=None,
        hole_fraction=0.0,
        transform_depth=lambda depth: depth,
    ):
        """Return the result of the last frame. The tracker gets `camera_pose` unless it is None."""
        for _ in range(frame_count):
            image, depth = render_scene(
                planes, create_pose() if camera_pose is None else camera_pose, self._random, hole_fraction
            )
            self._frame_index += 1
            tracks = self.tracker.update(
                image,
                self._frame_index / FRAME_RATE,
                depth=transform_depth(depth),
                intrinsics=INTRINSICS,
                camera_pose=camera_pose,
            )
        return tracks


@pytest.fixture
def runner(tracker):
    return SequenceRunner(tracker)


@pytest.mark.usefixtures("data")  # the error is a score, and depends on the cut-outs
@pytest.mark.parametrize("distance", [1, 2, 4, 6])
@pytest.mark.parametrize("occlusion", ["none", "missing depth", "post", "person"])
def test_position_error_is_under_five_percent(runner, people, distance, occlusion):
    person, occluder_distance = TexturedPlane(people[0], distance, 0.1 * distance), 0.65 * distance
    runner.run_frames([person], 2)
    runner.tracker.follow(nearest=True)
    occluders = {
        "post": [create_post(occluder_distance, 0.1 * occluder_distance + 0.07, 0.08)],
        "person": [TexturedPlane(people[1], occluder_distance, 0.1 * occluder_distance - 0.28)],
    }.get(occlusion, [])
    (track,) = runner.run_frames([person, *occluders], 12, hole_fraction=0.4 * (occlusion == "missing depth"))
    x, y, z = track.position
    error = np.hypot(x + 0.1 * distance, z - distance) / distance
    print(f"error {error:.1%}")
    assert (track.state, track.velocity) == (State.TRACKED, None)
    assert error < 0.05
    assert abs(y) < 0.3  # the middle of the body is near the camera's height
    assert track.bearing == pytest.approx(np.arctan(0.1), abs=0.05)
    assert track.bearing == pytest.approx(np.arctan2(-x, z), abs=1e-3)
    assert (np.linalg.eigvalsh(np.reshape(track.position_covariance, (3, 3))) > 0).all()


def test_standing_person_has_low_speed_while_camera_moves(runner, people):
    speeds = []
    for seconds in np.arange(4 * FRAME_RATE) / FRAME_RATE:
        camera_pose = create_pose(0.8 * seconds, 0.1 * seconds, 0.5 * np.sin(2 * seconds))
        (track,) = runner.run_frames(
            [TexturedPlane(people[0], 5, 0.3)], camera_pose=camera_pose, hole_fraction=0.1
        )
        assert track.position[:2] == pytest.approx((5, 0.3), abs=0.2)
        speeds += [np.linalg.norm(track.velocity)] if track.velocity else []
    print(f"max speed {max(speeds):.2f} m/s")
    assert len(speeds) > 3.5 * FRAME_RATE
    assert max(speeds) < 0.2


def test_walking_person_is_extrapolated_while_predicted_and_has_no_position_when_lost(runner, people):
    for seconds in np.arange(20) / FRAME_RATE:
        runner.run_frames(
            [TexturedPlane(people[0], 3 + 0.5 * seconds, 1 - seconds)], camera_pose=create_pose()
        )
    runner.tracker.follow(nearest=True)
    (occluded,) = runner.run_frames([], 3, camera_pose=create_pose())
    seconds += 3 / FRAME_RATE
    assert occluded.state == State.PREDICTED
    assert occluded.velocity == pytest.approx((0.5, -1, 0), abs=0.15)
    assert occluded.position[:2] == pytest.approx((3 + 0.5 * seconds, 1 - seconds), abs=0.1)
    (lost,) = runner.run_frames([], 8, camera_pose=create_pose())
    assert (lost.state, lost.bearing, lost.position, lost.velocity) == (State.LOST, None, None, None)


def test_frame_without_pose_gives_optical_position_and_keeps_velocity_state(runner, people):
    person = [TexturedPlane(people[0], 3, 0)]
    runner.run_frames(person, 8, camera_pose=create_pose())
    (without_pose,), (after,) = (
        runner.run_frames(person),
        runner.run_frames(person, camera_pose=create_pose()),
    )
    assert (without_pose.position[2], without_pose.velocity) == (pytest.approx(3, abs=0.1), None)
    assert after.velocity == pytest.approx((0, 0, 0), abs=0.2)


@pytest.mark.parametrize("camera_pose", [None, create_pose()], ids=["no pose", "pose"])
@pytest.mark.parametrize(("distance", "is_reacquired"), [(2.5, True), (7.0, False)])
def test_lookalike_beyond_position_gate_is_not_reacquired(
    runner, people, camera_pose, distance, is_reacquired
):
    """The color images are identical. Only the depth distinguishes the two people."""
    person = [TexturedPlane(people[0], 2.5, 0)]
    runner.run_frames(person, 8, camera_pose=camera_pose)
    runner.tracker.follow(nearest=True)
    runner.run_frames(person, 2, camera_pose=camera_pose)
    runner.run_frames([], 3, camera_pose=camera_pose)
    states = {
        runner.run_frames(
            person, camera_pose=camera_pose, transform_depth=lambda depth: depth * distance / 2.5
        )[0].state
        for _ in range(30)
    }
    assert (State.TRACKED in states) == is_reacquired


def test_odometry_jump_keeps_target(runner, people):
    person, jumped_pose = [TexturedPlane(people[0], 2.5, 0)], create_pose(20, 5, 1.0)
    runner.run_frames(person, 6, camera_pose=create_pose())
    runner.tracker.follow(nearest=True)
    image, depth = render_scene(person, create_pose(), np.random.default_rng(0))
    for index in range(7, 15):
        (track,) = runner.tracker.update(
            image, index / FRAME_RATE, depth=depth, intrinsics=INTRINSICS, camera_pose=jumped_pose
        )
        assert track.state == State.TRACKED
    assert track.position[:2] == pytest.approx((20 + 2.5 * np.cos(1), 5 + 2.5 * np.sin(1)), abs=0.1)
    assert track.velocity == pytest.approx((0, 0, 0), abs=0.2)


@pytest.mark.parametrize("first_row", [0, 1])
def test_depth_is_estimated_from_alternate_rows(first_row):
    depth = np.full((400, 200), 5.0)
    depth[40:360, 70:130] = 2.0
    depth[first_row::2] = 0
    assert estimate_object_depths(depth, from_xywh([(70, 40, 60, 320)]))[0] == [2.0]


def test_nearest_uses_depth_and_nearest_range(runner, people):
    child, adult = TexturedPlane(people[0], 3, 0.8, height=1.1), TexturedPlane(people[1], 4, -0.8)
    tracks = runner.run_frames([child, adult], 3)
    assert runner.tracker.follow(nearest=True) == min(tracks, key=lambda track: track.box.x).id
    runner.tracker.reset()
    runner.run_frames([child, adult], 3, transform_depth=lambda depth: 3 * depth)
    with pytest.raises(SelectionError, match=r"9\.\d m away; nearest_range is 8 m"):
        runner.tracker.follow(nearest=True)
    runner.tracker.reset()
    runner.run_frames([child, adult], 3, transform_depth=np.zeros_like)
    with pytest.raises(SelectionError, match="nobody in view has a depth"):
        runner.tracker.follow(nearest=True)


@pytest.mark.parametrize("invalid_depth", [0, np.nan, np.inf, -np.inf])
def test_person_without_depth_has_no_position_and_blocks_nearest(runner, people, invalid_depth):
    planes = [TexturedPlane(people[0], 2, 0.5), TexturedPlane(people[1], 4, -0.8)]
    tracks = runner.run_frames(
        planes, 3, transform_depth=lambda depth: np.where(abs(depth - 2) < 0.2, invalid_depth, depth)
    )
    close, far = sorted(tracks, key=lambda track: track.box.x)
    assert (close.position, far.position[2]) == (None, pytest.approx(4, rel=0.05))
    assert close.bearing > 0 > far.bearing
    with pytest.raises(SelectionError, match="no depth"):
        runner.tracker.follow(nearest=True)


def test_followed_object_has_position(runner, frames):
    plane = TexturedPlane(cv2.cvtColor(frames[0][40:110, 650:720], cv2.COLOR_BGR2BGRA), 3, 0, height=0.6)
    runner.tracker.follow(box=(186, 193, 52, 52))
    (track,) = runner.run_frames([plane], 4, transform_depth=lambda depth: (1000 * depth).astype(np.uint16))
    assert (track.label, track.position) == ("object", pytest.approx((0, 0.7, 3), abs=0.1))


def test_intrinsics_without_depth_give_only_bearing(tracker, frames):
    tracks = tracker.update(
        frames[0], 0.0, intrinsics=Intrinsics(600, 600, 383.5, 287.5), camera_pose=create_pose()
    )
    assert len(tracks) == 3
    for track in tracks:
        assert track.bearing == pytest.approx(
            np.arctan((384 - track.box.x - track.box.width / 2) / 600), abs=1e-4
        )
        assert (track.position, track.velocity) == (None, None)


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        ({"depth": np.ones((HEIGHT, WIDTH))}, "needs intrinsics"),
        ({"depth": np.ones((10, 10)), "intrinsics": INTRINSICS}, "aligned"),
        ({"depth": np.ones((HEIGHT, WIDTH), np.uint8), "intrinsics": INTRINSICS}, "millimetres"),
        ({"intrinsics": np.eye(3)}, "Intrinsics"),
        ({"intrinsics": INTRINSICS, "camera_pose": np.eye(3)}, "4 x 4"),
        ({"intrinsics": INTRINSICS, "camera_pose": 2 * np.eye(4)}, "rotation"),
    ],
)
def test_invalid_geometry_error_names_cause(tracker, geometry, cause):
    with pytest.raises(UttError, match=cause):
        tracker.update(np.zeros((HEIGHT, WIDTH, 3), np.uint8), 0.0, **geometry)


@seeded
@given(st.floats(-0.6, 0.6), st.floats(-0.4, 0.4), st.booleans())
def test_compute_rays_inverts_distortion(x, y, fisheye):
    lens, zero = Intrinsics(500, 480, 320, 240, (-0.1, 0.02, 0.001, 0.001), fisheye), np.zeros(3)
    matrix = np.array([[500.0, 0, 320], [0, 480, 240], [0, 0, 1]])
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    pixel = project(np.array([[[x, y, 1.0]]]), zero, zero, matrix, np.array(lens.distortion))[0][0]
    np.testing.assert_allclose(lens.compute_rays(pixel + 0.5)[0], [x, y, 1], atol=1e-3)


@seeded
@given(
    st.tuples(*[st.integers(0, 150)] * 2, *[st.integers(8, 200)] * 2), st.floats(0.3, 30), st.floats(1.5, 3)
)
def test_plane_depth_is_recovered_in_metres_and_millimetres(box, distance, background_ratio):
    (x, y, width, height), depth = (
        box,
        np.full((350, 350), min(distance * background_ratio + 0.5, 65), np.float32),
    )
    depth[y : y + height, x : x + width] = distance
    for depth_image in (depth, (1000 * depth).round().astype(np.uint16)):
        assert estimate_object_depths(depth_image, from_xywh([box]))[0][0] == pytest.approx(
            distance, abs=1e-3
        )
