"""The choice of an object's depth, and the inversion of lens models."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.scripted_camera import BALL, ScriptedCamera

from utt_ros.boxes import from_xywh
from utt_ros.tracking import Intrinsics, State
from utt_ros.tracking.geometry.camera_geometry import CameraGeometry
from utt_ros.tracking.geometry.surface import estimate_object_depths

PERSON_BOX = from_xywh([(250, 60, 140, 420)])
LENSES = [
    Intrinsics(620, 620, 640, 360, (-0.34, 0.13, 0.001, -0.001, -0.016)),
    Intrinsics(700, 700, 640, 360, (0.25, 0.1, 0.002, 0.001)),
    Intrinsics(600, 600, 640, 360, (0.53, -2.6, 0.0007, -0.0002, 1.5, 0.41, -2.43, 1.43)),
    Intrinsics(
        750, 750, 640, 360, (1.2, 0.2, 0, 0, 0.002, 1.55, 0.52, 0.025, 0.002, 0, -0.001, 0, 0.01, 0.02)
    ),
]


def create_depth(person_depth, wall_depth=5.0):
    depth = np.full((480, 640), wall_depth)
    depth[60:, 270:370] = person_depth
    return depth


@pytest.mark.parametrize(
    "region",
    [np.s_[150:, 290:350], np.s_[60:, 295:345], np.s_[130:380, 255:385], np.s_[200:330], np.s_[:, 280:345]],
)
@pytest.mark.parametrize("expected_depth", [np.nan, 2.2])
def test_robot_part_does_not_give_person_its_depth(region, expected_depth):
    depth = create_depth(2.2)
    depth[region] = 0.35
    assert estimate_object_depths(depth, PERSON_BOX, np.array([expected_depth]))[0] == [2.2]
    depth[depth == 2.2] = 0
    assert not estimate_object_depths(depth, PERSON_BOX)[0] < 1


@pytest.mark.parametrize("box", [(250, 60, 140, 420), (220, 40, 200, 440), (0, 0, 640, 480)])
@pytest.mark.parametrize("missing_value", [0, 65535])
def test_background_does_not_give_person_its_depth(box, missing_value):
    (x, y, width, height), depth = box, np.full((480, 640), 5000, np.uint16)
    depth[y + height // 20 :, x + width // 4 : x + 3 * width // 4] = missing_value
    assert np.isnan(estimate_object_depths(depth, from_xywh([box]))[0])


def test_person_within_robot_range_has_depth():
    assert estimate_object_depths(create_depth(0.6), PERSON_BOX)[0] == [0.6]


@pytest.mark.parametrize("speed", [6.0, 15.0])
def test_fast_object_has_velocity_and_is_reacquired(speed):
    camera = ScriptedCamera(15)
    track_id = camera.select_rgbd_object(BALL)
    depths = iter(3 + speed * np.arange(1, 20) / 15)
    results = [camera.run_rgbd_frame(BALL if index != 10 else None, next(depths)) for index in range(13)]
    assert results[9][0].velocity[0] == pytest.approx(speed, rel=0.2)
    assert (results[11][0].id, results[11][0].state) == (track_id, State.TRACKED)
    assert results[11][0].position[0] == pytest.approx(3 + speed * 12 / 15, abs=0.01)


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(LENSES), st.integers(0, 8), st.integers(0, 8))
def test_distortion_is_inverted_to_image_corners(lens, column, row):
    pixel, zero = np.array([[160.0 * column, 90.0 * row]]), np.zeros(3)
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]], float)
    projected = cv2.projectPoints(
        lens.compute_rays(pixel + 0.5), zero, zero, matrix, np.array(lens.distortion)
    )
    np.testing.assert_allclose(projected[0][0], pixel, atol=0.05)


@pytest.mark.parametrize(
    ("lens", "expected_degrees"),
    [
        (Intrinsics(420, 420, 640, 360, (-0.04, 0, 0, 0), fisheye=True), -99.1),
        (Intrinsics(420, 420, 640, 360, (-0.1, 0, 0, 0), fisheye=True), np.nan),
        (Intrinsics(420, 420, 640, 360, (-0.3, 0, 0, 0)), np.nan),
    ],
)
def test_bearing_decreases_to_right_edge_or_is_absent(lens, expected_degrees):
    boxes = from_xywh([(x - 5, 355, 10, 10) for x in range(650, 1281, 5)])
    bearings = np.degrees(CameraGeometry(lens).compute_bearings(boxes))
    assert (np.diff(bearings[~np.isnan(bearings)], prepend=0) < 0).all()
    assert bearings[-1] == pytest.approx(expected_degrees, abs=0.2, nan_ok=True)
