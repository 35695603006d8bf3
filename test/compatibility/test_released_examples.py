"""The Python that the docs of commit 1af93ba show, run unchanged."""

import math

import cv2
import numpy as np
import pytest
from compatibility.released import FIXTURE_DIRECTORY
from layouts import write_lines
from video_fixtures import write_mot_sequence

from utt_ros.cli.main import main
from utt_ros.io.video import Video

FRAME_COUNT = 3


def run_example(page, **variables):
    """Run the page's example with the names that it leaves to the reader, and return its globals."""
    path = FIXTURE_DIRECTORY / "examples" / f"{page}.txt"
    exec(compile(path.read_text(), path, "exec"), variables)
    return variables


@pytest.fixture(scope="module")
def images(clip):
    return [image for _, _, image in Video(clip).read_frames(stop=FRAME_COUNT)]


def write_sequence(directory, images):
    """Write the demo clip's first frames with one person labelled, and a task that follows that person."""
    (directory / "img1").mkdir(parents=True)
    for number, image in enumerate(images, 1):
        cv2.imwrite(str(directory / "img1" / f"{number:06d}.jpg"), image)
    rows = [(number, 1, 500 - 3 * number, 158, 32, 76, 1, 1, 1) for number in range(1, FRAME_COUNT + 1)]
    write_lines(directory / "gt/gt.txt", rows)
    write_lines(directory / "follow.csv", [(1, 1, FRAME_COUNT, 496, 157, 32, 76)])


def test_tracker_example_reports_tracks_and_geometry(images, capsys):
    depth, calibration = np.full((576, 768), 4000, np.uint16), {"fx": 700, "fy": 700, "cx": 384, "cy": 288}
    variables = run_example(
        "architecture", image=images[0], stamp=0.0, depth=depth, pose=np.eye(4), **calibration
    )
    assert capsys.readouterr().out.count("person") == 3
    track = variables["tracks"][0]
    assert track.position[2] == pytest.approx(4.0, abs=0.01)
    assert track.bearing == pytest.approx(math.atan2(384 - track.box.x - track.box.width / 2, 700), abs=0.01)


def test_dataset_example_reads_people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_mot_sequence(tmp_path / "footage/train/street", 2, [(2, 1, 6, 6, 10, 20, 1, 1, 1)])
    variables = run_example("data")
    assert (variables["index"], variables["people"].tolist()) == (1, [[5, 5, 15, 25]])


def test_evaluation_example_scores_tracker_and_saved_rows(images, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for directory in ("footage/val", "MOT17/train"):
        write_sequence(tmp_path / directory / "street", images)
    assert main(["eval", "MOT17/train", "--task", "mot", "--out", "rows"]) == 0
    capsys.readouterr()
    report = run_example("evaluation")["report"]
    assert float(capsys.readouterr().out.split()[0]) == 100
    assert report.overall["MOTP"] > 50


def test_decoder_example_returns_bgr_image():
    messages = pytest.importorskip("sensor_msgs.msg", reason="needs ROS 2: use ./run test")
    message = messages.Image(height=8, width=8, encoding="rgb8", step=24, data=bytes([1, 2, 3] * 64))
    assert run_example("cameras", message=message)["image"].tolist() == [[[3, 2, 1]] * 8] * 8
