import signal
import subprocess
import sys
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from bag_fixtures import create_image_message, write_bag
from video_fixtures import create_frame, write_images

from utt_ros import boxes
from utt_ros.cli.main import main
from utt_ros.io.video import Video
from utt_ros.runtime.networks import Networks
from utt_ros.tracking import Box, State, Track, Tracks

VAN_BOX = (652, 43, 72, 56)


@pytest.fixture(scope="module", autouse=True)
def _share_networks():
    """Load each combination of model, back end and detector once for this file."""
    with patch("utt_ros.tracking.tracker.Networks", cache(Networks)):
        yield


def run_track(*arguments):
    try:
        return main(["track", *map(str, arguments)])
    except SystemExit as exit_error:
        return exit_error.code


def read_rows(path):
    return np.loadtxt(path, delimiter=",", ndmin=2)


def test_track_writes_and_renders_all_people(clip, tmp_path):
    rows_path, video_path = tmp_path / "rows.txt", tmp_path / "100% 人" / "seen %d.mp4"
    assert run_track(clip, "--stop", 8, "--out", rows_path, "--render", video_path) == 0
    rows = read_rows(rows_path)
    assert rows.shape[1] == 10
    assert (rows[:, 7:] == -1).all()
    assert rows[:, 0].max() == 8
    assert set(rows[rows[:, 0] == 5, 1]) == set(rows[rows[:, 0] == 8, 1])
    assert (rows[:, 0] == 5).sum() == 3
    rendered_images = [image for _, _, image in Video(video_path).read_frames()]
    assert len(rendered_images) == 8
    assert rendered_images[0][:4, :60].max() < 60  # the background of the mode's caption


def test_saved_target_is_followed_by_later_run(clip, tmp_path, capsys):
    path, flags = tmp_path / "walker", ("--stop", 14, "--detector", "none")
    assert run_track(clip, "--save-target", path) == 1
    assert run_track(clip, "--select", "252,219,32,90", "--save-target", path, *flags) == 0
    selected_rows = read_rows(capsys.readouterr().out.splitlines())
    assert run_track(clip, "--load-target", path, *flags) == 0
    loaded_rows = read_rows(capsys.readouterr().out.splitlines())
    assert loaded_rows[0, 0] > 8
    assert loaded_rows[-1, 2:6] == pytest.approx(selected_rows[-1, 2:6], abs=8)


def test_track_follows_box_from_start_to_stop(clip, capsys):
    assert run_track(clip, "--select", ",".join(map(str, VAN_BOX)), "--start", 4, "--stop", 9) == 0
    rows = read_rows(capsys.readouterr().out.splitlines())
    assert rows[:, 0].tolist() == [4, 5, 6, 7, 8, 9]
    assert len(set(rows[:, 1])) == 1
    assert boxes.compute_iou(boxes.from_xywh(rows[:, 2:6]), boxes.from_xywh([VAN_BOX])).min() > 0.6


def test_track_keeps_rows_of_truncated_video_with_external_detections(clip, tmp_path, capsys):
    truncated_path, detections, rows_path = (
        tmp_path / "short.avi",
        tmp_path / "det.txt",
        tmp_path / "rows.txt",
    )
    truncated_path.write_bytes(clip.read_bytes()[:250_000])
    detections.write_text("".join(f"{frame},-1,653,44,72,56,0.99,-1,-1,-1\n" for frame in range(1, 40)))
    assert run_track(truncated_path, "--detections", detections, "--out", rows_path) == 1
    assert "truncated" in capsys.readouterr().err
    assert (
        boxes.compute_iou(boxes.from_xywh(read_rows(rows_path)[:, 2:6]), boxes.from_xywh([VAN_BOX])).min()
        > 0.6
    )


def test_track_skips_malformed_bag_frame(clip, tmp_path, capsys):
    messages = [
        ("/front", stamp, create_image_message(pixels, 9 + stamp))
        for _, stamp, pixels in Video(clip).read_frames(stop=5)
    ]
    messages[3][2].encoding = "h264"
    bag = write_bag(tmp_path / "bag", [*messages, ("/rear", 1, create_image_message(create_frame(1), 1))])
    selection_flags = ("--select", ",".join(map(str, VAN_BOX)))
    assert run_track(bag, "--topic", "/front", *selection_flags) == 1
    captured = capsys.readouterr()
    assert "frame 4: encoding 'h264'" in captured.err
    rows = read_rows(captured.out.splitlines())
    assert rows[:, 0].tolist() == [1, 2, 3, 5]
    assert boxes.compute_iou(boxes.from_xywh(rows[:, 2:6]), boxes.from_xywh([VAN_BOX])).min() > 0.6
    assert run_track(bag, "--topic", "/front", "--start", 4, *selection_flags) == 1
    assert "--select refers to frame 4, which cannot be decoded" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["frames/2.png", "bag/bag.mcap", "bag/metadata.yaml"])
def test_track_never_overwrites_file_in_input_directory(tmp_path, capsys, name):
    write_images(tmp_path / "frames", 2)
    write_bag(tmp_path / "bag", [("/eye", 1, create_image_message(create_frame(1), 1))])
    assert run_track((tmp_path / name).parent, "--out", tmp_path / name) == 1
    assert "would overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--select 1,2,3", "four numbers"),
        ("--select a,b,c,d", "four numbers"),
        ("--select -5,2,0,4", "positive size"),
        ("--select nan,2,3,4", "finite"),
        ("--select 5000,10,50,50", "box"),
        ("--start 0", "from 1"),
        ("--start 5 --stop 4", "before --start"),
        ("--start 9999", "ends before frame 9999"),
        ("--detections absent.txt", "absent.txt"),
        ("--detections rows.txt", "would overwrite"),
        ("--render rows.gif", "rows.gif"),
        ("--model absent", "absent"),
        ("--backend abacus", "abacus"),
    ],
)
def test_track_invalid_input_prints_one_line_and_keeps_files(
    clip, tmp_path, monkeypatch, capsys, flags, cause
):
    monkeypatch.chdir(tmp_path)
    rows_path = tmp_path / "rows.txt"
    rows_path.write_text("earlier")
    assert run_track(clip, "--out", rows_path, *flags.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert rows_path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [rows_path]


@pytest.mark.parametrize("content", [None, b"", b"not a video"])
def test_track_reports_unreadable_video(tmp_path, capfd, content):
    video = tmp_path / "holiday.mp4"
    if content is not None:
        video.write_bytes(content)
    assert run_track(video) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert "holiday.mp4" in line


def test_track_never_overwrites_input_video(tmp_path, capsys):
    video, link = tmp_path / "holiday.mp4", tmp_path / "link.mp4"
    video.write_bytes(b"original")
    link.symlink_to(video)
    assert run_track(video, "--render", link) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert video.read_bytes() == b"original"


@pytest.mark.parametrize(("classes", "expected"), [(["Car", "person"], [2, 1, -1]), (["person"], [-1] * 3)])
def test_track_writes_class_number_for_several_classes(tmp_path, monkeypatch, capsys, classes, expected):
    labels = enumerate(("person", "car", "object"), 1)
    tracks = Tracks(
        tuple(Track(number, State.TRACKED, label, 1, Box(0, 0, 9, 9), False, 0) for number, label in labels)
    )
    monkeypatch.setattr("utt_ros.tracking.Tracker", lambda _: SimpleNamespace(update=lambda *_: tracks))
    assert run_track(write_images(tmp_path, 1), "--classes", *classes) == 0
    assert read_rows(capsys.readouterr().out.splitlines())[:, 7].tolist() == expected


_SIGNALLED_RUN = """import os, sys, time
import utt_ros.tracking
from utt_ros.cli.main import console
from utt_ros.tracking import Box, State, Track, Tracks

class SignallingTracker:
    def update(self, image, stamp, detections):
        if stamp > 0.05:
            os.kill(os.getpid(), {signal_number})
            time.sleep(60)
        return Tracks((Track(1, State.TRACKED, "person", 1, Box(0, 0, 9, 9), False, stamp),))

utt_ros.tracking.Tracker = lambda options: SignallingTracker()
sys.exit(console())"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGHUP])
def test_signalled_track_keeps_rows_in_partial_file(tmp_path, signal_number):
    rows_path = tmp_path / "rows.txt"
    rows_path.write_text("earlier")
    script = _SIGNALLED_RUN.format(signal_number=int(signal_number))
    command = [
        sys.executable,
        "-c",
        script,
        "track",
        write_images(tmp_path / "frames", 4),
        "--out",
        rows_path,
    ]
    # Under nohup the child would inherit an ignored SIGHUP.
    result = subprocess.run(["env", "--default-signal=HUP", *command], capture_output=True, text=True)
    assert (result.returncode, rows_path.read_text()) == (130, "earlier")
    assert "rows.partial.txt" in result.stderr
    assert read_rows(tmp_path / "rows.partial.txt")[:, 0].tolist() == [1, 2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frames", "rows.partial.txt", "rows.txt"]
