"""A bag and a parameter file that commit 1af93ba wrote."""

import json
from dataclasses import asdict

import pytest
import yaml
from compatibility.released import FIXTURE_DIRECTORY
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import Reader
from rosbags.typesys import get_types_from_msg

from ros.harness import ROOT, get_xywh
from utt_ros.msg import TrackedObject, TrackedObjectArray
from utt_ros.ros.node.parameters import NodeParameters
from utt_ros.srv import SelectTarget

BOX = (10.5, 20.0, 50.0, 90.25)


@pytest.fixture(scope="module")
def bag():
    """Each topic's connection and serialized message."""
    with Reader(FIXTURE_DIRECTORY / "bag") as reader:
        return {
            connection.topic: (connection, bytes(content)) for connection, _, content in reader.messages()
        }


def test_released_tracks_message_deserializes_every_field(bag):
    message = deserialize_message(bag["/utt/tracks"][1], TrackedObjectArray)
    (track,), stamp = message.objects, message.header.stamp
    assert (stamp.sec, stamp.nanosec, message.header.frame_id) == (1_700_000_000, 5, "optical")
    assert (message.image_width, message.image_height, message.position_frame) == (640, 480, "odom")
    assert (message.mode, message.selected_id, message.all_people) == (TrackedObjectArray.FOLLOW, 7, True)
    assert (track.id, track.state, track.label, track.score) == (7, TrackedObject.TRACKED, "person", 0.75)
    assert (get_xywh(track), track.truncated, track.last_seen) == (BOX, True, stamp)
    assert (track.has_bearing, track.has_position, track.has_velocity) == (True, True, True)
    assert (track.bearing, track.position.x, track.position.y, track.position.z) == (0.25, 1, 2, 3)
    assert list(track.position_covariance) == list(range(1, 10))
    assert (track.velocity.x, track.velocity.y, track.velocity.z) == (0.5, -0.5, 0.125)


def test_released_selection_deserializes_every_field(bag):
    request = deserialize_message(bag["/request"][1], SelectTarget.Request)
    assert (request.track_id, get_xywh(request), request.nearest, request.perceive) == (7, BOX, True, False)
    assert (request.stamp.sec, request.stamp.nanosec) == (1_700_000_000, 5)
    response = deserialize_message(bag["/response"][1], SelectTarget.Response)
    assert (response.success, response.message, response.track_id) == (True, "following 7", 7)


def test_released_definitions_keep_their_fields_and_constants(bag):
    """An appended field would still deserialize, but changes the type's hash."""
    definitions = {path.stem: path.read_text() for path in ROOT.glob("msg/*.msg")}
    request, response = (ROOT / "srv/SelectTarget.srv").read_text().split("---\n")
    definitions |= {"SelectTarget_Request": request, "SelectTarget_Response": response}
    released_types = {}
    for connection, _ in bag.values():
        released_types |= get_types_from_msg(connection.msgdef.data, connection.msgtype)
    package_type_names = [name for name in released_types if name.startswith("utt_ros/")]
    assert len(package_type_names) == 5
    for name in package_type_names:
        assert get_types_from_msg(definitions[name.rpartition("/")[2]], name)[name] == released_types[name]


def test_released_parameter_file_sets_every_parameter(ros):
    path = FIXTURE_DIRECTORY / "parameters.yaml"
    node = Node("released", cli_args=["--ros-args", "--params-file", str(path)])
    try:
        settings = json.loads(json.dumps(asdict(NodeParameters(node).settings)))
    finally:
        node.destroy_node()
    expected = yaml.safe_load(path.read_text())["/**"]["ros__parameters"]
    assert {name: settings[name] for name in expected} == expected
