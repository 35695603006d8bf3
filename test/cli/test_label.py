import json

import pytest
from tracking.scripted_networks import ScriptedNetworks, ScriptedObject
from video_fixtures import write_images

from utt_ros.cli.main import main
from utt_ros.datasets import open_dataset
from utt_ros.errors import UttError

PERSON = ScriptedObject("person", 60)
FORKLIFT = ScriptedObject("forklift", 220, width=80, height=60, detection_score=0)
SELECTION = "Forklift:4:180,90,80,60"


@pytest.fixture
def run_label(tmp_path, monkeypatch):
    """Return a function that labels 9 scripted frames into `tmp_path / "out"`, and returns its status."""
    networks = ScriptedNetworks()
    monkeypatch.setattr("utt_ros.tracking.tracker.Networks", lambda *_, **__: networks)

    def run_command(*arguments, error=None):
        def generate_frames(_, start, stop):
            for number in range(start, (stop or 9) + 1):
                yield number, number / 10, networks.render_image([PERSON, FORKLIFT])
            if error:
                raise error

        monkeypatch.setattr("utt_ros.io.video.Video.read_frames", generate_frames)
        video = write_images(tmp_path / "video", 1)
        try:
            return main(["label", str(video), "--out", str(tmp_path / "out"), "--every", "4", *arguments])
        except SystemExit as exit_error:
            return exit_error.code

    return run_command


@pytest.mark.parametrize(
    ("arguments", "expected_names"),
    [
        ((), ["person"]),
        (("--select", SELECTION), ["forklift"]),
        (("--select", SELECTION, "--classes", "person"), ["person", "forklift"]),
    ],
)
def test_label_writes_readable_data_set(run_label, tmp_path, arguments, expected_names):
    assert run_label(*arguments) == 0
    sequences = list(open_dataset(tmp_path / "out"))
    assert [sequence.name for sequence in sequences] == ["frame_000001", "frame_000005", "frame_000009"]
    assert "forklift" not in sequences[0].labels(0).class_names
    labels, expected_boxes = sequences[-1].labels(0), {"person": PERSON.box, "forklift": FORKLIFT.box}
    assert labels.class_names.tolist() == expected_names
    assert labels.boxes.tolist() == [expected_boxes[name].tolist() for name in expected_names]
    assert sequences[-1].labelled_classes == set(expected_names)
    assert sequences[-1].image(0).shape == (240, 320, 3)
    document = json.loads((tmp_path / "out/annotations/instances_default.json").read_text())
    assert document["info"]["description"].startswith("Model-labelled")


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (UttError("damaged"), 1)])
def test_label_keeps_finished_frames_after_error(run_label, tmp_path, error, status):
    assert run_label(error=error) == status
    assert len(open_dataset(tmp_path / "out")) == 3


def test_label_does_not_overwrite_data_set(run_label, tmp_path, capsys):
    path = tmp_path / "out/result.json"
    path.parent.mkdir()
    path.write_text("corrected")
    assert run_label() == 1
    assert "specify a new or empty directory" in capsys.readouterr().err
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (("--select", "180,90,80,60"), "a selection is NAME:FRAME:X,Y,W,H"),
        (("--select", SELECTION, "--start", "5"), "frame 4, outside --start and --stop"),
        (("--select", "cone:50:1,1,20,20"), "frame 50, which the video does not have"),
        (("--start", "20"), "ends before frame 20"),
    ],
)
def test_label_rejects_invalid_selection_or_range(run_label, capsys, arguments, expected_error):
    assert run_label(*arguments) != 0
    assert expected_error in capsys.readouterr().err
