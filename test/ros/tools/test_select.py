import time

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from ros.harness import TIMEOUT_SECONDS, UTT, spin_until, start_process
from ros.virtual_screen import open_virtual_screen, run_xdotool
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from utt_ros.cli.main import main
from utt_ros.errors import UttError
from utt_ros.msg import TrackedObjectArray
from utt_ros.ros.images import encode
from utt_ros.ros.tools.box_selection import BoxSelection
from utt_ros.ros.tools.result_subscriber import DebugView, ResultSubscriber
from utt_ros.ros.tools.select_client import SelectTargetClient
from utt_ros.srv import SelectTarget
from utt_ros.tracking import Box


def create_view(stamp_seconds, x):
    """Track 7 is a white square at `x`, in front of track 8."""
    image = np.zeros((240, 320, 3), np.uint8)
    image[40:80, x : x + 40] = 255
    return DebugView(image, Time(sec=stamp_seconds), {7: Box(x, 40, 40, 40), 8: Box(0, 0, 320, 100)})


@pytest.mark.parametrize(
    ("pressed_view", "start", "end", "expected"),
    [
        (create_view(1, 10), (50, 80), (10, 40), {"box": (10, 40, 40, 40), "stamp": Time(sec=1)}),
        (create_view(1, 10), (-5, 150), (60, 200), {"box": (-5, 150, 65, 50), "stamp": Time(sec=9)}),
        (create_view(1, 10), (20, 50), (22, 51), {"track_id": 7, "stamp": Time(sec=1)}),
        (create_view(0, 10), (210, 50), (210, 50), {"track_id": 7, "stamp": Time(sec=9)}),
        (create_view(1, 10), (20, 200), (20, 200), {}),
    ],
    ids=["changed region", "unchanged region", "click", "unstamped view", "click on no track"],
)
def test_selection_request_uses_stamp_of_selected_view(pressed_view, start, end, expected):
    assert BoxSelection(pressed_view, start, end).create_request(newest_view=create_view(9, 200)) == expected


def test_select_without_display_suggests_flags(monkeypatch, capsys):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert main(["select"]) == 1
    assert "no display to show the image on: specify --id" in capsys.readouterr().err


@pytest.fixture
def fake_tracker(ros):
    """Imitate one camera of a node. Yield its debug image publisher and the requests that it receives."""
    requests = []

    def handle_request(request, _):
        requests.append(request)
        return SelectTarget.Response(success=True, message="following 9")

    service = ros.create_service(SelectTarget, "/two/utt/front/select_target", handle_request)
    tracks_publisher = ros.create_publisher(TrackedObjectArray, "/two/utt/front/tracks", 1)
    publisher = ros.create_publisher(Image, "/two/utt/front/debug_image", 1)
    yield publisher, requests
    ros.destroy_service(service)
    ros.destroy_publisher(tracks_publisher)
    ros.destroy_publisher(publisher)


def test_missing_camera_name_error_lists_trackers(ros, fake_tracker):
    spin_until(ros, lambda: ros.count_publishers("/two/utt/front/tracks"))
    with pytest.raises(UttError, match=r"choose with --node from .*/two/utt/front"):
        SelectTargetClient(ros, "/two/utt", timeout=0.1).select_target(nearest=True)
    with pytest.raises(UttError, match=r"choose with --node from .*/two/utt/front"):
        next(ResultSubscriber(ros, "/two/utt").generate_views(timeout=0.1))


def test_drag_request_has_stamp_of_first_image(ros, fake_tracker):
    publisher, requests = fake_tracker

    def publish_view(view):
        publisher.publish(encode(view.image, Header(stamp=view.stamp)))
        time.sleep(0.5)

    arguments = ("select", "--node", "/two/utt/front", "--timeout", str(TIMEOUT_SECONDS))
    with open_virtual_screen(), start_process(*UTT, *arguments) as process:
        spin_until(ros, publisher.get_subscription_count)
        for _ in range(2):
            publish_view(create_view(1, 10))
        window = run_xdotool("search --sync --onlyvisible --name ^utt$")
        run_xdotool(f"sleep 0.5 mousemove --window {window} 10 40 mousedown 1 sleep 0.5")
        publish_view(create_view(2, 200))
        run_xdotool(f"mousemove --window {window} 50 80 mouseup 1")
        (request,) = spin_until(ros, lambda: requests)
        process.wait_for_output("following 9", TIMEOUT_SECONDS)
        run_xdotool(f"windowfocus {window} key q")
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert request.stamp == Time(sec=1)
    box = request.box
    assert (box.x, box.y, box.width, box.height) == pytest.approx((10, 40, 40, 40), abs=2)
