"""The output topics of a running node, other than `~/tracks`."""

import time
from contextlib import suppress

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped, Vector3Stamped
from rclpy.time import Time as RosTime
from ros.harness import (
    MATCH_DELAY_SECONDS,
    get_tracked_objects,
    get_xyz,
    has_message,
    spin_until,
    subscribe_to_topic,
)
from ros.rgbd_client import CAMERA_POSE, DEPTH_2M
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from utt_ros.msg import MotionStateArray, TargetStatus, TrackedObject
from utt_ros.ros.images import decode


def test_target_status_accompanies_every_result(ros, color_client, frames):
    with subscribe_to_topic(ros, TargetStatus, "/robot/utt/target_status") as messages:
        time.sleep(MATCH_DELAY_SECONDS)
        results = [color_client.publish_images(*frames[:5])]
        track_id = color_client.select_target(nearest=True).track_id
        results += [
            color_client.publish_images(frames[5]),
            color_client.publish_images(np.zeros_like(frames[0])),
        ]
        spin_until(ros, lambda: messages and messages[-1].header == results[-1].header)
    assert color_client.select_target(perceive=True).success
    assert [(status.header, status.track_id, status.state) for status in messages[-3:]] == [
        (results[0].header, 0, TargetStatus.NO_TARGET),
        (results[1].header, track_id, TargetStatus.FOLLOWING),
        (results[2].header, track_id, TargetStatus.IMAGE_INVALID),
    ]
    assert messages[-2].probability > 0.9


def test_debug_image_is_annotated_frame(color_client, frames):
    images = []
    subscription = color_client.node.create_subscription(Image, "/robot/utt/debug_image", images.append, 1)
    spin_until(color_client.node, lambda: color_client.publish_images(frames[0]) and images)
    color_client.node.destroy_subscription(subscription)
    assert images[0].header in [result.header for result in color_client.results]
    assert 0 < np.mean(decode(images[0]) != frames[0]) < 0.1


def test_target_pose_is_published_only_while_tracked(rgbd_client):
    with subscribe_to_topic(rgbd_client.node, PoseStamped, "/rgbd/utt/target_pose") as poses:
        track_id = min(get_tracked_objects(rgbd_client.publish_after_gap(DEPTH_2M, pose=CAMERA_POSE)))
        start_index = len(rgbd_client.results)
        rgbd_client.select_target(track_id=track_id)
        for image in [rgbd_client.image] * 3 + [np.full_like(rgbd_client.image, 120)] * 20:
            last_result = rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE, image=image)
        assert [track.state for track in last_result.objects] != [TrackedObject.TRACKED]
        tracked_results = [
            result for result in rgbd_client.results[start_index:] if track_id in get_tracked_objects(result)
        ]
        assert len(tracked_results) >= 3
        assert [
            (message.header.stamp, message.header.frame_id, message.pose.position) for message in poses
        ] == [
            (result.header.stamp, "odom", get_tracked_objects(result)[track_id].position)
            for result in tracked_results
        ]
        assert poses[0].pose.orientation.w == 1


def test_future_stamp_keeps_target_and_is_not_copied_to_pose(rgbd_client):
    with subscribe_to_topic(rgbd_client.node, PoseStamped, "/rgbd/utt/target_pose") as poses:
        track_id = min(get_tracked_objects(rgbd_client.publish_after_gap(DEPTH_2M)))
        rgbd_client.select_target(track_id=track_id)
        start_seconds = rgbd_client.node.get_clock().now().to_msg().sec
        header = Header(stamp=Time(sec=start_seconds + 60), frame_id="optical")
        results = [
            rgbd_client.publish_rgbd_frame(DEPTH_2M, header=header),
            rgbd_client.publish_rgbd_frame(DEPTH_2M),
        ]
        spin_until(rgbd_client.node, lambda: len(poses) == 2)
    assert [list(get_tracked_objects(result)) for result in results] == [[track_id]] * 2
    assert start_seconds <= poses[0].header.stamp.sec <= rgbd_client.node.get_clock().now().to_msg().sec
    assert rgbd_client.wait_for_diagnostic_status(has_message("header.stamp jumped"))


def test_target_has_tf_frame_and_direction(rgbd_client):
    with subscribe_to_topic(rgbd_client.node, Vector3Stamped, "/rgbd/utt/target_direction") as directions:
        rgbd_client.select_target(
            track_id=min(get_tracked_objects(rgbd_client.publish_after_gap(DEPTH_2M, pose=CAMERA_POSE)))
        )
        result = rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE)
        direction = rgbd_client.wait_for_message(directions, result)
    (target,) = result.objects
    optical_point = np.array([-target.position.y, 1 - target.position.z, target.position.x - 10])
    assert (len(directions), direction.header.frame_id) == (1, "optical")
    assert get_xyz(direction.vector) == pytest.approx(optical_point / np.linalg.norm(optical_point))

    def lookup_target():
        with suppress(rgbd_client.tf_error):
            return rgbd_client.tf_buffer.lookup_transform(
                "odom", "utt_target", RosTime.from_msg(result.header.stamp)
            )

    assert get_xyz(spin_until(rgbd_client.node, lookup_target).transform.translation) == get_xyz(
        target.position
    )


def test_planner_outputs_list_everyone_while_following_and_nobody_in_blank_image(rgbd_client):
    with (
        subscribe_to_topic(rgbd_client.node, MotionStateArray, "/rgbd/utt/motion_states") as arrays,
        subscribe_to_topic(rgbd_client.node, PointCloud2, "/rgbd/utt/people_points") as clouds,
    ):
        people = get_tracked_objects(rgbd_client.publish_after_gap(DEPTH_2M, pose=CAMERA_POSE))
        rgbd_client.select_target(track_id=min(people))
        result = [rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE) for _ in range(4)][-1]
        states, cloud = (rgbd_client.wait_for_message(messages, result) for messages in (arrays, clouds))
        blank_result = rgbd_client.publish_rgbd_frame(
            DEPTH_2M, pose=CAMERA_POSE, image=np.zeros_like(rgbd_client.image)
        )
        depthless_result = rgbd_client.publish_rgbd_frame(np.zeros_like(DEPTH_2M), pose=CAMERA_POSE)
        rgbd_client.wait_for_message(clouds, rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE))
    assert all(
        message.header.stamp not in (blank_result.header.stamp, depthless_result.header.stamp)
        for message in clouds + arrays
    )
    assert (len(result.objects), result.all_people) == (1, False)
    assert (states.header.frame_id, cloud.header.frame_id) == ("odom", "optical")
    assert {state.track_id for state in states.states} == set(people)
    points = np.frombuffer(cloud.data, "<f4").reshape(cloud.width, 3)
    for state in states.states:
        position = state.pose.pose.position
        assert (state.is_moving, state.predicted_positions[-1]) == (False, position)
        assert np.hypot(points[:, 0] + position.y, points[:, 2] + 10 - position.x).min() < 0.3


def test_markers_replace_previous_and_match_positions(rgbd_client):
    with subscribe_to_topic(rgbd_client.node, MarkerArray, "/rgbd/utt/markers") as arrays:
        result = rgbd_client.publish_after_gap(DEPTH_2M, pose=CAMERA_POSE)
        spin_until(
            rgbd_client.node, lambda: arrays and arrays[-1].markers[0].header.stamp == result.header.stamp
        )
    delete_marker, *markers = arrays[-1].markers
    assert delete_marker.action == Marker.DELETEALL
    assert {marker.header.frame_id for marker in markers} == {"odom"}
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers)
    spheres = {marker.id: marker.pose.position for marker in markers if marker.type == Marker.SPHERE}
    assert spheres == {track.id: track.position for track in result.objects if track.has_position} != {}


def test_detections_match_tracked_boxes(rgbd_client):
    vision_msgs = pytest.importorskip(
        "vision_msgs.msg", reason="needs a full ROS installation: vision_msgs has no wheel"
    )
    with subscribe_to_topic(rgbd_client.node, vision_msgs.Detection2DArray, "/rgbd/utt/detections") as arrays:
        result = rgbd_client.publish_after_gap(None)
        spin_until(rgbd_client.node, lambda: arrays and arrays[-1].header == result.header)
    for detection, track in zip(arrays[-1].detections, get_tracked_objects(result).values(), strict=True):
        assert (detection.id, detection.results[0].hypothesis.class_id) == (str(track.id), "person")
        assert detection.bbox.center.position.x - detection.bbox.size_x / 2 == pytest.approx(track.box.x)
        assert detection.bbox.center.position.y - detection.bbox.size_y / 2 == pytest.approx(track.box.y)
