"""Calibration, depth and TF inputs of a running node. The people are stationary, at a uniform depth."""

import json
import math
import time
from array import array

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Transform,
    Vector3,
)
from packet_fixtures import encode_compressed_depth
from ros.camera_messages import (
    create_camera_info,
    create_depth_message,
)
from ros.harness import (
    TIMEOUT_SECONDS,
    create_next_header,
    get_tracked_objects,
    get_xywh,
    has_message,
    open_publisher,
    spin_until,
    subscribe_to_topic,
)
from ros.rgbd_client import CAMERA_POSE, DEPTH_2M, FOCAL_LENGTH, HAS_TF, HEIGHT, WIDTH
from sensor_msgs.msg import CameraInfo, CompressedImage
from std_msgs.msg import Header

from utt_ros.io.video import Video
from utt_ros.msg import TargetStatus


def compute_bearing_tangent(track):
    """Return the tangent of the bearing of the box's center."""
    return (WIDTH / 2 - track.box.x - track.box.width / 2) / FOCAL_LENGTH


def test_calibration_without_depth_gives_only_bearing(rgbd_client):
    for track in get_tracked_objects(rgbd_client.publish_after_gap(None)).values():
        assert (track.has_bearing, track.has_position, track.has_velocity) == (True, False, False)
        assert track.bearing == pytest.approx(math.atan(compute_bearing_tangent(track)), abs=0.01)


def test_half_size_compressed_depth_with_offset_stamp_gives_positions(rgbd_client):
    depth_format, data = encode_compressed_depth(DEPTH_2M[::2, ::2])
    with open_publisher(rgbd_client.node, CompressedImage, "/rgbd/aligned/compressedDepth") as publisher:

        def has_position():
            header = create_next_header()
            stamp = Time(sec=header.stamp.sec, nanosec=header.stamp.nanosec + 15 * 10**6)
            publisher.publish(
                CompressedImage(header=Header(stamp=stamp), format=depth_format, data=array("B", data))
            )
            tracks = get_tracked_objects(rgbd_client.publish_rgbd_frame(None, header=header)).values()
            return tracks and all(track.position.z == pytest.approx(2) for track in tracks)

        rgbd_client.publish_after_gap(None, frame_count=2)
        assert spin_until(rgbd_client.node, has_position)


@pytest.mark.parametrize(
    ("dtype", "value", "invalid_value"),
    [(np.uint16, 2000, 0), (np.float32, 2.0, np.nan), (np.float32, 2.0, np.inf)],
)
def test_depth_units_agree_and_invalid_values_are_ignored(rgbd_client, dtype, value, invalid_value):
    depth = np.full((HEIGHT, WIDTH), value, dtype)
    depth[np.random.default_rng(0).random(depth.shape) < 0.4] = invalid_value
    result = rgbd_client.publish_after_gap(depth)
    assert result.position_frame == "optical"  # TF has nothing at this stamp
    for track in get_tracked_objects(result).values():
        assert (track.has_position, track.has_velocity) == (True, False)
        assert (track.position.x, track.position.z) == pytest.approx(
            (-2 * compute_bearing_tangent(track), 2), abs=0.05
        )
        assert (np.linalg.eigvalsh(np.reshape(track.position_covariance, (3, 3))) > 0).all()
    depth[:] = invalid_value
    assert not any(track.has_position for track in rgbd_client.publish_after_gap(depth).objects)


def test_late_depth_is_paired(rgbd_client):
    assert not any(track.has_position for track in rgbd_client.publish_after_gap(None).objects)

    def has_position():
        header = rgbd_client.publish_image(rgbd_client.image)
        time.sleep(0.005)
        rgbd_client.depth_publisher.publish(create_depth_message(DEPTH_2M, header))
        return any(track.has_position for track in rgbd_client.wait_for_result(header).objects)

    assert spin_until(rgbd_client.node, has_position)


@pytest.mark.parametrize(
    ("depth", "depth_frame", "cause"),
    [(DEPTH_2M, "depth_optical", "'depth_optical'"), (DEPTH_2M[:480].copy(), "optical", "768x480")],
)
def test_unaligned_depth_gives_warning_and_no_position(rgbd_client, rgbd_node, depth, depth_frame, cause):
    people = get_tracked_objects(rgbd_client.publish_after_gap(depth, depth_frame=depth_frame)).values()
    assert all(track.has_bearing and not track.has_position for track in people)
    rgbd_node.wait_for_output("use aligned depth", TIMEOUT_SECONDS)
    assert cause in rgbd_client.wait_for_diagnostic_status()["message"]


@pytest.mark.parametrize(
    "camera_info",
    [CameraInfo(), create_camera_info(WIDTH, HEIGHT, FOCAL_LENGTH, header=Header(frame_id="another_camera"))],
)
def test_invalid_camera_info_gives_no_bearing_or_position(rgbd_client, rgbd_node, camera_info):
    rgbd_client.publish_camera_info(camera_info)
    assert not any(
        track.has_bearing or track.has_position for track in rgbd_client.publish_after_gap(DEPTH_2M).objects
    )
    rgbd_node.wait_for_output("no bearing or position: camera_info", TIMEOUT_SECONDS)


def test_tf_gives_positions_and_velocities_in_fixed_frame(rgbd_client):
    result = rgbd_client.publish_after_gap(DEPTH_2M, 12, pose=CAMERA_POSE)
    assert (result.header.frame_id, result.position_frame) == ("optical", "odom")
    for track in get_tracked_objects(result).values():
        assert (track.position.x, track.position.y) == pytest.approx(
            (12, 2 * compute_bearing_tangent(track)), abs=0.05
        )
        assert track.has_velocity
        assert math.hypot(track.velocity.x, track.velocity.y) < 0.2
    assert 0 < float(rgbd_client.wait_for_diagnostic_status()["depth_share"]) <= 1


def test_tf_recovers_after_bag_loop(rgbd_client):
    start_seconds = rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE).header.stamp.sec - 100
    headers = [
        Header(stamp=Time(sec=start_seconds, nanosec=step * 10**8), frame_id="optical") for step in range(3)
    ]
    results = [
        rgbd_client.publish_rgbd_frame(DEPTH_2M, header=header, pose=CAMERA_POSE) for header in headers
    ]
    assert results[-1].position_frame == "odom"


def test_body_frame_gives_warning_and_no_position(rgbd_client, rgbd_node):
    result = rgbd_client.publish_after_gap(
        DEPTH_2M, frame_count=2, pose=Transform(translation=Vector3(z=1.0))
    )
    assert not any(track.has_position for track in result.objects)
    rgbd_node.wait_for_output("stamp the images with the camera's optical frame", TIMEOUT_SECONDS)
    assert rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE).position_frame == "odom"


def test_frozen_image_is_invalid_while_tf_moves(rgbd_client, frames):
    with subscribe_to_topic(rgbd_client.node, TargetStatus, "/rgbd/utt/target_status") as statuses:
        track_id = min(get_tracked_objects(rgbd_client.publish_after_gap(DEPTH_2M, pose=CAMERA_POSE)))
        assert rgbd_client.select_target(track_id=track_id).success
        for index in range(6):
            pose = Transform(translation=Vector3(x=10 + 0.08 * index, z=1.0), rotation=CAMERA_POSE.rotation)
            result = rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=pose)
        spin_until(rgbd_client.node, lambda: statuses and statuses[-1].header == result.header)
    assert (statuses[-1].state, get_tracked_objects(result)) == (TargetStatus.IMAGE_INVALID, {})
    assert rgbd_client.wait_for_diagnostic_status(has_message("frozen"))
    results = [rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=pose, image=image) for image in frames[1:6]]
    assert list(get_tracked_objects(results[-1])) == [track_id]


def test_realsense_positions_are_steady_and_match_torso_depth(rgbd_client, data):
    directory = data / "rgbd/realsense-two-people"
    intrinsics = json.loads((directory / "intrinsics.json").read_text())
    matrix = [intrinsics["fx"], 0.0, intrinsics["cx"], 0.0, intrinsics["fy"], intrinsics["cy"], 0.0, 0.0, 1.0]
    rgbd_client.publish_camera_info(
        CameraInfo(width=intrinsics["width"], height=intrinsics["height"], k=matrix)
    )
    depth_paths, positions = sorted((directory / "depth").glob("*.png")), {}
    for (_, _, image), path in zip(Video(directory / "video.mp4").read_frames(), depth_paths, strict=True):
        depth = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        result = rgbd_client.publish_rgbd_frame(depth, image=image)
        for track in get_tracked_objects(result).values() if path in depth_paths[4:] else ():
            x, y, width, height = map(round, get_xywh(track))
            torso = depth[y + height // 4 : y + height // 2, x + 2 * width // 5 : x + 3 * width // 5]
            assert track.has_position
            assert track.position.z == pytest.approx(np.median(torso[torso > 0]) / 1000, rel=0.05)
            positions.setdefault(track.id, []).append((track.position.x, track.position.y, track.position.z))
    assert list(map(len, positions.values())) == [len(depth_paths) - 4] * 2
    steps = [np.linalg.norm(np.diff(points, axis=0), axis=1) for points in positions.values()]
    assert np.max(steps) < 0.15


@pytest.mark.skipif(not HAS_TF, reason="tf2_ros has no wheel, so the TF tests here ran on a stub")
def test_tf_is_interpolated_between_stamps(rgbd_client):
    before, between, after = (create_next_header() for _ in range(3))
    for header in (before, after):
        rgbd_client.publish_rgbd_frame(None, header=header, pose=CAMERA_POSE)
    assert rgbd_client.publish_rgbd_frame(DEPTH_2M, header=between).position_frame == "odom"
