"""Target selection in a running node: by service, by `utt select`, by click and from a saved target."""

import math
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import (
    Point,
    PointStamped,
)
from ros.harness import (
    VAN_BOX,
    advance_stamps,
    call_service,
    get_tracked_objects,
    get_xywh,
    open_publisher,
    run_utt,
    spin_until,
    subscribe_to_topic,
)
from ros.rgbd_client import CAMERA_POSE, DEPTH_2M
from std_msgs.msg import Header

from utt_ros.msg import TargetStatus
from utt_ros.ros.outputs.messages import create_box_message
from utt_ros.srv import DeleteTarget, LoadTarget, SaveTarget


def test_nearest_without_depth_selects_largest_box(color_client, frames):
    people = get_tracked_objects(color_client.publish_images(*frames[:10]))
    largest = max(people.values(), key=lambda track: track.box.width * track.box.height)
    assert color_client.select_target(nearest=True).track_id == largest.id


def test_refused_selection_names_cause_and_keeps_target(color_client, frames):
    old_result = color_client.publish_images(frames[0])
    advance_stamps(3)
    color_client.publish_images(frames[0])
    van_id = color_client.select_target(box=create_box_message(VAN_BOX)).track_id
    for request, reason in [
        ({}, "none"),
        ({"track_id": van_id, "perceive": True}, "track_id and perceive"),
        ({"track_id": 99999}, "99999"),
        ({"box": create_box_message((5000, 10, 50, 50))}, "box"),
        ({"box": create_box_message((10, 10, -5, 50))}, "box"),
        ({"box": create_box_message((math.nan, 10, 50, 50))}, "box"),
        ({"box": create_box_message(VAN_BOX), "stamp": Time(sec=5)}, "before the node started"),
        ({"track_id": van_id, "stamp": Time(sec=5)}, "before the node started"),
        ({"track_id": van_id, "stamp": old_result.header.stamp}, "stamp"),
    ]:
        response = color_client.select_target(**request)
        assert (response.success, response.track_id) == (False, 0), request
        assert reason in response.message
    assert list(get_tracked_objects(color_client.publish_images(frames[1]))) == [van_id]


def test_select_command_calls_service(color_client, frames):
    def run_select(*arguments):
        """Run `utt select` while the camera publishes, since a camera timeout refuses selections."""
        with ThreadPoolExecutor() as pool:
            future = pool.submit(run_utt, "select", "--node", "/robot/utt", *arguments)
            while not wait([future], 0.3).done:
                color_client.publish_images(frames[0])
        return future.result()

    color_client.publish_images(frames[0])
    accepted = run_select("--box", ",".join(map(str, VAN_BOX)))
    selected_id = color_client.publish_images(frames[1]).selected_id
    assert (accepted.returncode, accepted.stdout) == (0, f"following {selected_id}\n")
    refused = run_select("--id", "99999")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "99999" in refused.stderr


@pytest.mark.parametrize("topic", ["debug_image_mouse_left", "select_point"])
def test_click_switches_target_and_click_on_nobody_does_not(rgbd_client, rgbd_node, topic):
    first, *_, last = get_tracked_objects(rgbd_client.publish_after_gap(DEPTH_2M, pose=CAMERA_POSE)).values()
    rgbd_client.select_target(track_id=first.id)
    rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE)
    clicks = [Point(x=1.0, y=1.0), Point(x=last.box.x + 9, y=last.box.y + 9)]
    if topic == "select_point":
        points = [Point(x=30.0), Point(x=last.position.x, y=last.position.y)]
        clicks = [PointStamped(header=Header(frame_id="odom"), point=point) for point in points]
    with open_publisher(rgbd_client.node, type(clicks[0]), f"/rgbd/utt/{topic}") as publisher:
        for click, log_text, expected in zip(
            clicks, ["ignored a click", "following"], [first, last], strict=True
        ):
            line_count = rgbd_node.output.count(log_text)
            rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE)
            publisher.publish(click)
            spin_until(rgbd_client.node, lambda: rgbd_node.output.count(log_text) > line_count)  # noqa: B023
            assert rgbd_client.publish_rgbd_frame(DEPTH_2M, pose=CAMERA_POSE).selected_id == expected.id


def test_saved_target_is_loaded_recognized_and_deleted(rgbd_client):
    def call_target_service(service_type, name):
        service = f"/rgbd/utt/{service_type.__name__.replace('Target', '_target').lower()}"
        return call_service(rgbd_client.node, service_type, service, target_name=name)

    person = max(
        get_tracked_objects(rgbd_client.publish_after_gap(None)).values(), key=lambda track: track.box.height
    )
    rgbd_client.select_target(track_id=person.id)
    rgbd_client.publish_images(*[rgbd_client.image] * 9)
    assert call_target_service(SaveTarget, "worker").track_id == person.id
    assert "the saved names are: worker" in call_target_service(LoadTarget, "nurse").message
    with subscribe_to_topic(rgbd_client.node, TargetStatus, "/rgbd/utt/target_status") as statuses:
        track_id = call_target_service(LoadTarget, "worker").track_id
        assert not get_tracked_objects(rgbd_client.publish_images(rgbd_client.image))
        result = rgbd_client.publish_images(*[rgbd_client.image] * 10)
        assert rgbd_client.wait_for_message(statuses, result).target_name == "worker"
    assert get_xywh(get_tracked_objects(result)[track_id]) == pytest.approx(get_xywh(person), abs=8)
    assert [call_target_service(DeleteTarget, "worker").success for _ in range(2)] == [True, False]
