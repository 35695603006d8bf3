"""The messages for planners, from constructed tracks."""

from dataclasses import replace

import numpy as np
import pytest
from rclpy.serialization import deserialize_message, serialize_message
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header
from tracking.synthetic_scene import create_pose

from utt_ros.ros.outputs.geometry_messages import UNKNOWN_VARIANCE
from utt_ros.ros.outputs.motion_states import create_motion_states_message
from utt_ros.ros.outputs.people_points import create_people_points_message, has_near_track_without_position
from utt_ros.tracking import Box, Motion, State, Track, Tracks

COVARIANCE = tuple(0.01 * np.eye(3).ravel())
TRACK_WITHOUT_POSITION = Track(1, State.TRACKED, "person", 0.9, Box(0, 0, 50, 100), False, 0.0)
UPPER_BODY_TRACK = replace(
    TRACK_WITHOUT_POSITION, id=2, position=(3, 1, 1.4), position_covariance=COVARIANCE, size=(0.4, 0.7)
)
WALKING_TRACK = replace(
    UPPER_BODY_TRACK, id=3, velocity=(0, 1, 0), motion=Motion(COVARIANCE, True, (0, 1, 0), 0.04)
)
TRACKS = Tracks((TRACK_WITHOUT_POSITION, UPPER_BODY_TRACK, WALKING_TRACK), up_direction=(0, 0, 1))


def test_motion_states_give_heading_and_path_or_large_variances():
    message = create_motion_states_message(TRACKS, Header())
    unknown_state, walking_state = deserialize_message(serialize_message(message), type(message)).states
    assert (unknown_state.track_id, unknown_state.is_moving, list(unknown_state.predicted_positions)) == (
        2,
        False,
        [],
    )
    assert unknown_state.pose.covariance[35] == unknown_state.twist.covariance[0] == UNKNOWN_VARIANCE
    orientation = walking_state.pose.pose.orientation
    rotation = Rotation.from_quat([orientation.x, orientation.y, orientation.z, orientation.w])
    assert rotation.as_rotvec() == pytest.approx([0, 0, np.pi / 2])
    assert (walking_state.pose.covariance[35], walking_state.height) == pytest.approx((0.05, 0.7))
    assert walking_state.predicted_positions[round(1 / walking_state.prediction_interval) - 1].y == 2
    assert (walking_state.is_moving, walking_state.twist.twist.linear.y) == (True, 1)


def test_cloud_of_upper_body_reaches_default_height_range_of_collision_monitor():
    pose = create_pose(x=1, yaw=0.3)
    cloud = create_people_points_message(replace(TRACKS, objects=(UPPER_BODY_TRACK,)), Header(), pose)
    assert [(field.name, field.datatype) for field in cloud.fields] == [(name, 7) for name in "xyz"]
    assert len(cloud.data) == cloud.row_step == cloud.width * cloud.point_step
    points = np.frombuffer(cloud.data, "<f4").reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]
    assert np.hypot(points[:, 0] - 3, points[:, 1] - 1) == pytest.approx(0.25, abs=1e-4)
    assert ((points[:, 2] > 0.05) & (points[:, 2] < 0.5)).sum() >= 32
    assert points[:, 2].max() == pytest.approx(1.75, abs=1e-4)


def test_cloud_is_empty_without_people_and_withheld_for_near_person_without_position():
    assert create_people_points_message(replace(TRACKS, objects=()), Header(), None).width == 0
    assert not has_near_track_without_position(TRACKS, (480, 640))
    assert has_near_track_without_position(TRACKS, (120, 160))


def test_detections_3d_are_upright_boxes_of_located_tracks():
    pytest.importorskip("vision_msgs.msg", reason="needs a full ROS installation: vision_msgs has no wheel")
    from utt_ros.ros.outputs.detections import create_detections_3d_message

    detection, _ = create_detections_3d_message(TRACKS, Header(frame_id="odom")).detections
    assert (detection.id, detection.header.frame_id, detection.results[0].hypothesis.class_id) == (
        "2",
        "odom",
        "person",
    )
    assert (detection.bbox.center.position.z, detection.bbox.size.x, detection.bbox.size.z) == (1.4, 0.4, 0.7)
