"""A running node with the real weights, which receives the demo's video over DDS."""

import math
import re
import time
from array import array

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from ros.camera_messages import (
    create_raw_message,
)
from ros.harness import (
    TIMEOUT_SECONDS,
    VAN_BOX,
    advance_stamps,
    compute_max_iou,
    create_next_header,
    get_tracked_objects,
    get_xywh,
    is_error,
    spin_until,
)
from std_msgs.msg import Header

from utt_ros.msg import TrackedObject, TrackedObjectArray
from utt_ros.ros.images import encode
from utt_ros.ros.outputs.messages import create_box_message

PERSON_POINT_IN_FRAME_5 = (295, 255)  # on the man who starts on the left
PERSON_POINT_IN_FRAME_20 = (372, 235)


def find_ids_at(result, x, y):
    boxes = {track_id: track.box for track_id, track in get_tracked_objects(result).items()}
    return [
        track_id
        for track_id, box in boxes.items()
        if 0 < x - box.x < box.width and 0 < y - box.y < box.height
    ]


def test_person_keeps_id_across_mode_switches(color_client, frames):
    perceive_result = color_client.publish_images(*frames[:5])
    assert (perceive_result.mode, perceive_result.selected_id, perceive_result.all_people) == (
        TrackedObjectArray.PERCEIVE,
        0,
        True,
    )
    assert [track.label for track in get_tracked_objects(perceive_result).values()] == ["person"] * 3
    (person_id,) = find_ids_at(perceive_result, *PERSON_POINT_IN_FRAME_5)

    response = color_client.select_target(track_id=person_id)
    assert (response.success, response.track_id) == (True, person_id)
    person_result = color_client.publish_images(*frames[5:9])
    assert (person_result.mode, person_result.selected_id, person_result.all_people) == (
        TrackedObjectArray.FOLLOW,
        person_id,
        False,
    )
    assert (
        [track.id for track in person_result.objects]
        == list(get_tracked_objects(person_result))
        == [person_id]
    )

    response = color_client.select_target(box=create_box_message(VAN_BOX), stamp=person_result.header.stamp)
    assert response.success
    assert response.track_id not in get_tracked_objects(perceive_result)
    van_result = color_client.publish_images(*frames[9:13])
    assert [track.id for track in van_result.objects] == [van_result.selected_id] == [response.track_id]
    assert compute_max_iou(van_result, VAN_BOX) > 0.6

    assert color_client.select_target(perceive=True).success
    final_result = color_client.publish_images(*frames[13:20])
    assert (final_result.mode, final_result.selected_id) == (TrackedObjectArray.PERCEIVE, 0)
    assert len(get_tracked_objects(final_result)) >= 3
    assert person_id in find_ids_at(final_result, *PERSON_POINT_IN_FRAME_20)


@pytest.mark.parametrize(
    ("size", "degrees", "person_point"), [((1280, 720), 0, (445, 329)), ((577, 769), 90, (263, 501))]
)
def test_result_has_size_and_stamp_of_its_image(color_client, frames, request, size, degrees, person_point):
    """The portrait image is a rotated 4:3 one, because another aspect ratio would compile more graphs."""
    request.addfinalizer(lambda: color_client.set_parameters(image_rotation_degrees=-1))
    assert not color_client.set_parameters(image_rotation_degrees=degrees)
    image = cv2.resize(np.rot90(frames[0], degrees // 90).copy(), size)
    result = color_client.publish_images(*[image] * 6)
    assert (result.image_width, result.image_height, result.position_frame) == (*size, "optical")
    assert find_ids_at(result, *person_point)
    for track in get_tracked_objects(result).values():
        assert track.last_seen == result.header.stamp
        assert 0 < track.score <= 1
        assert not any([track.has_bearing, track.has_position, track.has_velocity])


def test_malformed_frames_are_dropped_and_target_survives(color_client, color_node, frames):
    color_client.publish_images(frames[0])
    van_id = color_client.select_target(box=create_box_message(VAN_BOX)).track_id
    color_client.publish_images(frames[1])
    result_count = len(color_client.results)
    for field, value in [("step", 5), ("data", array("B", bytes(9))), ("width", 0), ("encoding", "mystery")]:
        message = create_raw_message(frames[2], "bgr8")
        setattr(message, field, value)
        color_client.publish_image(message)
        color_node.wait_for_output(f"in total): {field} ", TIMEOUT_SECONDS)
    assert list(get_tracked_objects(color_client.publish_images(frames[2]))) == [van_id]
    assert len(color_client.results) == result_count + 1


def test_all_encodings_give_same_tracks(color_client, frames):
    people = [
        get_xywh(track)
        for track in get_tracked_objects(color_client.publish_images(*[frames[0]] * 15)).values()
    ]
    assert len(people) >= 3
    color = ["rgb8", "bgra8", "8UC3", "yuv422", "yuv422_yuy2", "uyvy", "yuyv", "nv12", "nv21"]
    bayer = [f"bayer_{pattern}8" for pattern in ("rggb", "bggr", "gbrg", "grbg")]
    for encoding in [*color, *bayer, "mono8", "mono16"]:
        result = color_client.publish_images(
            create_raw_message(frames[0], encoding), create_raw_message(frames[0], encoding)
        )
        assert sum(compute_max_iou(result, box) > 0.5 for box in people) >= 3, encoding
    result = color_client.publish_images(
        *[create_raw_message(frames[0], "rgb16", padding=6, big_endian=True)] * 2
    )
    assert sum(compute_max_iou(result, box) > 0.5 for box in people) >= 3


def test_unstamped_image_uses_arrival_time(color_client, frames):
    start_time = color_client.node.get_clock().now().to_msg()
    for index, frame in enumerate(frames[:10]):
        header = Header(frame_id=f"unstamped_{index}")
        color_client.publish(encode(frame, header))
        result = color_client.wait_for_result(header)
    assert min(track.last_seen.sec for track in get_tracked_objects(result).values()) >= start_time.sec


@pytest.mark.parametrize("offsets", [[0] * 4, [3600, 3600, 3601, 3601], [-(10**9), -(10**9), 10**8, 10**8]])
def test_repeated_or_jumping_stamps_produce_results(color_client, frames, offsets):
    start_stamp = color_client.publish_images(*frames[:4]).header.stamp
    for index, offset in enumerate(offsets):
        header = Header(
            stamp=Time(sec=start_stamp.sec + offset, nanosec=start_stamp.nanosec), frame_id=f"jump_{index}"
        )
        result = color_client.wait_for_result(color_client.publish_image(frames[4 + index], header))
        assert all(track.last_seen == header.stamp for track in get_tracked_objects(result).values())
    assert len(get_tracked_objects(color_client.publish_images(*frames[8:14]))) >= 3


def test_bag_loop_does_not_reassign_ids(color_client, frames):
    headers = [create_next_header() for _ in frames]
    loops = []
    for _ in range(2):
        color_client.results.clear()
        loops.append(
            [
                color_client.wait_for_result(color_client.publish_image(*pair))
                for pair in zip(frames, headers, strict=True)
            ]
        )
    before, after = (get_tracked_objects(loop[-1]) for loop in loops)
    assert len(after) >= 3
    for track_id in before.keys() & after.keys():
        assert math.dist(get_xywh(before[track_id]), get_xywh(after[track_id])) < 15
    first_loop_ids = {track_id for result in loops[0] for track_id in get_tracked_objects(result)}
    assert all(track_id > max(before) for track_id in after.keys() - first_loop_ids)
    assert color_client.select_target(track_id=min(after), stamp=headers[-2].stamp).success


def test_tracks_expire_by_time_in_empty_scene(color_client, frames):
    empty_image = np.full_like(frames[0], 120)
    person_id = min(get_tracked_objects(color_client.publish_images(*frames[:6])))
    color_client.select_target(track_id=person_id)
    color_client.publish_images(frames[6])
    advance_stamps(4)
    assert [(track.id, track.state) for track in color_client.publish_images(empty_image).objects] == [
        (person_id, TrackedObject.LOST)
    ]
    color_client.select_target(perceive=True)
    assert not color_client.publish_images(empty_image).objects


def test_fast_camera_skips_and_counts_old_frames(color_client, frames):
    color_client.publish_images(*frames[:2])  # `rate_hz` needs two results
    before = color_client.wait_for_diagnostic_status()
    result_count = len(color_client.results)
    for message in [create_raw_message(frame, "bgr8") for frame in frames] * 2:
        last_header = color_client.publish_image(message)
        time.sleep(0.002)
    color_client.wait_for_result(last_header)
    after = color_client.wait_for_diagnostic_status(
        lambda status: status["frames_answered"] != before["frames_answered"]
    )
    received_count, dropped_count = (
        int(after[key]) - int(before[key]) for key in ("frames_received", "frames_dropped")
    )
    assert 0 < dropped_count == received_count - (len(color_client.results) - result_count)
    assert float(after["rate_hz"]) > 0 < float(after["latency_ms"])
    status = color_client.wait_for_diagnostic_status(is_error)
    assert "no image on /robot/camera/image_raw" in status["message"]

    def get_refusal():
        """Poll, because the service's timeout starts at the last result, and not at the last image."""
        response = color_client.select_target(nearest=True)
        return None if response.success else response

    response = spin_until(color_client.node, get_refusal)
    assert re.search(r"silent: .* \d+\.\d s old", response.message)
    assert color_client.select_target(perceive=True).success


def test_log_and_diagnostics_report_backend_selection(idle_color_client, color_node):
    status = idle_color_client.wait_for_diagnostic_status(component="tracker")
    assert (status["level"], status["state"]) == (DiagnosticStatus.OK, "active")
    assert color_node.output.count(status["backend_reason"]) == 1
    assert f"[robot.utt]: Using backend {status['backend']}" in color_node.output


def test_parameters_change_at_runtime(color_client, frames):
    assert "model cannot change" in color_client.set_parameters(model="full")
    color_client.publish_images(*frames[:6])
    color_client.select_target(nearest=True)
    assert not color_client.set_parameters(people_while_following=True, max_rate=4)
    start_time = time.monotonic()
    result = color_client.publish_images(*frames[6:11])
    assert time.monotonic() - start_time >= 1  # four periods of 0.25 s
    assert not color_client.set_parameters(people_while_following=False, max_rate=0)
    assert result.all_people
    assert len(get_tracked_objects(result)) > 1
