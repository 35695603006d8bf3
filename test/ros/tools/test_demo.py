import re
import time

import cv2
from ros.harness import START_TIMEOUT_SECONDS, TIMEOUT_SECONDS, UTT, start_process
from ros.virtual_screen import open_virtual_screen, run_xdotool

from utt_ros.io.video import Video


def test_demo_without_display_writes_video(clip, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with start_process(*UTT, "demo", cwd=tmp_path) as demo:
        assert demo.wait(START_TIMEOUT_SECONDS) == 0
        assert re.search(
            r"\}: following \d+\n.*\}: tracking everyone\n.*Wrote .*utt-demo.mp4", demo.output, re.S
        )
    video = Video(tmp_path / "utt-demo.mp4")
    assert video.frame_count / video.fps >= 15
    assert next(video.read_frames())[2].shape == (576, 768, 3)


def test_demo_window_selects_by_click_and_drag(frames, tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), frames[0])
    with (
        open_virtual_screen(),
        start_process(*UTT, "demo", tmp_path, "--detector", "none", cwd=tmp_path) as demo,
    ):
        demo.wait_for_output("ready for images")
        window = run_xdotool("search --sync --onlyvisible --name ^utt$")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while "following" not in demo.output:  # a click does nothing until the man is tracked
            assert time.monotonic() < deadline, demo.output
            run_xdotool(f"mousemove --window {window} 267 263 click 1 sleep 1")
        run_xdotool(f"windowfocus {window} key space")
        demo.wait_for_output("tracking everyone", TIMEOUT_SECONDS)
        run_xdotool(
            f"mousemove --window {window} 724 99 mousedown 1 mousemove --window {window} 652 43 mouseup 1"
        )
        while len(set(re.findall(r"following (\d+)", demo.output))) < 2:
            assert time.monotonic() < deadline, demo.output
            time.sleep(0.1)
        run_xdotool("key q")
        assert demo.wait(TIMEOUT_SECONDS) == 0
