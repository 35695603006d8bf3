"""One managed node with two cameras, on simulated time."""

import re
import threading
from pathlib import Path

import pytest
from builtin_interfaces.msg import Time
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.qos import ReliabilityPolicy
from ros.camera_messages import create_raw_message
from ros.harness import (
    TIMEOUT_SECONDS,
    UTT,
    NodeTestClient,
    call_service,
    format_node_arguments,
    get_tracked_objects,
    is_error,
    open_publisher,
    spin_until,
    start_process,
)
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header


@pytest.fixture(scope="module")
def process(ros):
    arguments = format_node_arguments(
        "/managed", autostart="false", cameras="[front, rear]", use_sim_time="true"
    )
    with start_process(*UTT, *arguments) as node:
        node.wait_for_output("waiting to be configured")
        yield node
        node.terminate()
        assert node.wait(TIMEOUT_SECONDS) == 0
        assert "Traceback" not in node.output


@pytest.fixture(scope="module")
def clients(ros, process):
    return [NodeTestClient(ros, "/managed", f"{name}/image", name) for name in ("front", "rear")]


@pytest.fixture
def active_clients(ros, clients):
    for label in ("configure", "activate"):
        change_state(ros, label=label)
    assert get_state(ros) == "active"
    return clients


def change_state(ros, **transition):
    return call_service(
        ros, ChangeState, "/managed/utt/change_state", transition=Transition(**transition)
    ).success


def get_state(ros):
    return call_service(ros, GetState, "/managed/utt/get_state").current_state.label


def get_rss_megabytes(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def test_node_survives_invalid_transition_and_bad_model(ros, clients):
    front = clients[0]
    assert get_state(ros) == "unconfigured"
    assert not ros.count_subscribers(front.topic)
    assert not change_state(ros, id=Transition.TRANSITION_ACTIVATE)
    assert not front.set_parameters(model="absent.safetensors")
    assert not change_state(ros, label="configure")
    status = front.wait_for_diagnostic_status(is_error, "tracker")
    assert (status["state"], "absent.safetensors" in status["message"]) == ("unconfigured", True)
    assert not front.set_parameters(model="light")


def test_get_state_responds_during_configure(ros, clients):
    service_client = ros.create_client(ChangeState, "/managed/utt/change_state")
    assert service_client.wait_for_service(TIMEOUT_SECONDS)
    future = service_client.call_async(ChangeState.Request(transition=Transition(label="configure")))
    states = set()
    spin_until(ros, lambda: states.add(get_state(ros)) or future.done())
    ros.destroy_client(service_client)
    assert "configuring" in states
    assert future.result().success


def test_cameras_share_networks_with_distinct_ids_and_fair_scheduling(active_clients, process, frames):
    front, rear = active_clients
    with front.open_camera():
        # The rear camera has no publisher yet.
        front_tracks = get_tracked_objects(front.publish_images(*frames[:5]))
        with rear.open_camera(reliability=ReliabilityPolicy.BEST_EFFORT):
            rear_tracks = get_tracked_objects(rear.publish_images(*frames[:5]))
            assert len(front_tracks) == len(rear_tracks) > 0
            assert not front_tracks.keys() & rear_tracks.keys()
            assert not rear.select_target(track_id=min(front_tracks)).success
            front.publish_images(frames[4])  # the front camera may have timed out meanwhile
            assert front.select_target(track_id=min(front_tracks)).success

            stop_event, message = threading.Event(), create_raw_message(frames[5], "bgr8")

            def publish_continuously():
                while not stop_event.wait(0.003):
                    rear.publish_image(message, Header())

            publisher_thread = threading.Thread(target=publish_continuously)
            publisher_thread.start()
            try:
                assert list(get_tracked_objects(front.publish_images(*frames[5:15]))) == [min(front_tracks)]
            finally:
                stop_event.set()
                publisher_thread.join()
    assert (len(rear.results) > 5, rear.results[-1].selected_id) == (True, 0)
    assert int(rear.wait_for_diagnostic_status()["frames_skipped"]) > 0
    assert process.output.count("Using backend") == 1


def test_unstamped_image_uses_simulated_time(ros, active_clients, frames):
    rear = active_clients[1]
    with open_publisher(ros, Clock, "/clock", ReliabilityPolicy.BEST_EFFORT) as clock, rear.open_camera():
        for index, frame in enumerate(frames[:8]):
            clock.publish(Clock(clock=Time(sec=42, nanosec=index * 10**8)))
            result = rear.wait_for_result(rear.publish_image(frame, Header(frame_id=f"simulated_{index}")))
    assert {track.last_seen.sec for track in get_tracked_objects(result).values()} == {42}


def test_deactivate_unsubscribes_and_cleanup_frees_networks(ros, active_clients, process, frames):
    front = active_clients[0]
    with front.open_camera():
        front.select_target(perceive=True)
        earlier_result = front.publish_images(*frames[:5])
        assert change_state(ros, label="deactivate")
        spin_until(ros, lambda: not ros.count_subscribers(front.topic))
        assert front.select_target(nearest=True).message == "the node is not active"
    assert re.search(
        r"front/image: [1-9]\d* frames answered, \d+ skipped, \d+ stale, 0 unusable", process.output
    )
    loaded_rss = get_rss_megabytes(process)
    assert change_state(ros, label="cleanup")
    assert get_rss_megabytes(process) < 0.7 * loaded_rss

    assert change_state(ros, label="configure")
    assert change_state(ros, label="activate")
    with front.open_camera():
        later_tracks = get_tracked_objects(front.publish_images(*frames[:5]))
    assert min(later_tracks) > max(get_tracked_objects(earlier_result))
    assert not front.select_target(track_id=min(later_tracks), stamp=earlier_result.header.stamp).success
    assert change_state(ros, label="shutdown")
    assert get_state(ros) == "finalized"
