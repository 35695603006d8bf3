"""`image_rotation_degrees`: a rotated camera gives the upright camera's results, in its own pixels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.scripted_camera import FOCAL_LENGTH, PERSON
from tracking.scripted_networks import HEIGHT, WIDTH, ScriptRunner
from tracking.synthetic_scene import create_pose

from utt_ros.boxes import from_xywh, to_xywh
from utt_ros.rotation import ImageRotation
from utt_ros.tracking import Detections, Intrinsics, State
from utt_ros.tracking.geometry.rotation import RotationEstimator

for_each_rotation = pytest.mark.parametrize("degrees", [0, 90, 180, 270])


def find_mask_box(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], np.float32)


def create_rolled_pose(degrees):
    """Return the pose of a forward camera whose image needs that clockwise turn."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return create_pose() @ np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.sampled_from([0, 90, 180, 270]), st.tuples(*[st.integers(0, 15)] * 2, *[st.integers(1, 15)] * 2))
def test_boxes_rotate_with_pixels(degrees, xywh):
    (x, y, width, height), mask, rotation = (
        xywh,
        np.zeros((30, 40), np.uint8),
        ImageRotation(degrees, (40, 30)),
    )
    mask[y : y + height, x : x + width] = 1
    upright_box = find_mask_box(rotation.rotate_image(mask))
    np.testing.assert_array_equal(rotation.to_upright_boxes(from_xywh(xywh)), upright_box)
    np.testing.assert_array_equal(rotation.to_source_boxes(upright_box), from_xywh(xywh))


@for_each_rotation
@pytest.mark.parametrize("mode", ["option", "pose", "initial box", "detections"])
def test_rotated_camera_gives_source_boxes_and_upright_bearing(degrees, mode):
    runner = ScriptRunner() if mode == "pose" else ScriptRunner(image_rotation_degrees=degrees)
    x0, y0, x1, y1 = PERSON.box.astype(int)
    depth = np.full((HEIGHT, WIDTH), 9.0)
    depth[y0:y1, x0:x1] = 3
    depth = np.rot90(depth, degrees // 90)
    source_box, (height, width) = find_mask_box(depth == 3), depth.shape
    for index in range(6):
        if index == (0 if mode == "initial box" else 3):
            track_id = runner.tracker.follow(box=to_xywh(source_box))
        (track,) = runner.tracker.update(
            np.rot90(runner.networks.render_image([PERSON]), degrees // 90),
            index / 10,
            Detections(source_box[None], np.array([0.9])) if mode == "detections" else None,
            depth=depth[::2, ::2],
            intrinsics=Intrinsics(FOCAL_LENGTH, FOCAL_LENGTH, (width - 1) / 2, (height - 1) / 2),
            camera_pose=create_rolled_pose(degrees),
        )
    assert (track.id, track.state, track.label) == (track_id, State.TRACKED, "person")
    assert track.box == pytest.approx(to_xywh(source_box), abs=0.5)
    assert track.bearing == pytest.approx(np.arctan(0.3), abs=0.01)
    assert track.position == pytest.approx((3, 0.9, 1), abs=0.02)


def test_rotation_estimate_has_hysteresis_and_survives_missing_pose():
    estimator = RotationEstimator()
    poses = [None, *map(create_rolled_pose, (85, 44, 46)), None, create_rolled_pose(10)]
    assert list(map(estimator.estimate_degrees, poses)) == [0, 90, 90, 90, 90, 0]


def test_fixed_frame_with_optical_axes_gives_no_rotation():
    estimator, turned = RotationEstimator(), np.eye(4)[[2, 1, 0, 3]] * [[1], [1], [-1], [1]]
    assert [estimator.estimate_degrees(pose) for pose in (np.eye(4), turned)] == [0, 0]
