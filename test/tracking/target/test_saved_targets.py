"""Saving a person, and recognizing them in another tracker, with scripted networks."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file
from tracking.scripted_networks import ScriptedObject, ScriptRunner

from utt_ros.io.target_directory import TargetDirectory
from utt_ros.model.config import PADDING_INTENSITY
from utt_ros.tracking import SelectionError, State, TargetState
from utt_ros.tracking.target.crop_gallery import create_person_crop
from utt_ros.tracking.target.saved_target import read_saved_target

WORKER, STRANGER = ScriptedObject("worker", 80), ScriptedObject("stranger", 240)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    runner, path = ScriptRunner(), tmp_path_factory.mktemp("gallery") / "worker.safetensors"
    path.touch(0o644)
    track_id = runner.select_object(WORKER, STRANGER)
    runner.run_frames(3, WORKER, STRANGER)
    assert runner.tracker.save_target(path) == track_id
    assert runner.run_frame(WORKER).target_status.target_name == "worker"
    return path


def get_states(results):
    return {tracks.target_status.state for tracks in results}


def test_file_is_private_and_holds_only_bounded_crops(path):
    assert path.stat().st_mode & 0o777 == 0o600
    assert read_saved_target(path).crops.shape == (8, 128, 64, 3)


def test_crop_masks_other_people():
    image, box = np.zeros((100, 100, 3), np.uint8), np.array([0, 0, 40, 80])
    image[:, 30:] = 255
    crop = create_person_crop(image, box, np.array([[29, -5, 90, 99], [-50, 0, -9, 50]]), None, 0)
    assert set(np.unique(crop.pixels)) == {0, PADDING_INTENSITY}
    assert crop.masked_fraction == pytest.approx(0.28, abs=0.02)


def test_loaded_person_is_lost_until_seen_and_then_followed(path):
    runner = ScriptRunner(people_while_following=True)
    track_id = runner.tracker.load_target(path)
    waiting = runner.run_frames(3, STRANGER)
    assert get_states(waiting) == {TargetState.SEARCHING}
    assert {(tracks[0].id, tracks[0].state) for tracks in waiting} == {(track_id, State.LOST)}
    with pytest.raises(SelectionError, match="has not been recognized"):
        runner.tracker.follow(track_id=track_id)
    results = runner.run_frames(1.5, WORKER, STRANGER)
    assert TargetState.FOLLOWING not in get_states(results[:8])
    for tracks in results[10:]:
        assert (len(tracks), tracks[0].id, tracks[0].state) == (2, track_id, State.TRACKED)
        assert (WORKER.is_at(tracks[0]), tracks.target_status.target_name) == (True, "worker")


def test_lookalikes_are_ambiguous_until_one_is_selected(path):
    runner, lookalike = ScriptRunner(), replace(STRANGER, name="twin", resembles=("worker", 0.9))
    runner.tracker.load_target(path)
    results = runner.run_frames(3, WORKER, lookalike)
    assert get_states(results) == {TargetState.AMBIGUOUS}
    track_id, _ = results[-1].target_status.candidate_ids
    runner.tracker.follow(track_id=track_id)
    assert runner.run_frame(WORKER, lookalike)[0].state == State.TRACKED


def test_similarity_that_reacquires_does_not_load(path):
    similar = replace(WORKER, name="similar", resembles=("worker", 0.6))
    runner = ScriptRunner()
    runner.tracker.load_target(path)
    assert get_states(runner.run_frames(3, similar)) - {TargetState.SEARCHING} == {TargetState.AMBIGUOUS}


def test_search_ends_at_reacquire_timeout_and_at_perceive(path):
    runner = ScriptRunner(reacquire_timeout=1.0)
    runner.tracker.load_target(path)
    runner.run_frames(1.2)
    assert get_states(runner.run_frames(2, WORKER)) == {TargetState.TIMED_OUT}
    runner.tracker.load_target(path)
    runner.run_frame(WORKER)
    runner.tracker.perceive()
    assert get_states(runner.run_frames(1, WORKER)) == {TargetState.NO_TARGET}


def test_load_during_frame_is_reported_by_that_frame(path):
    runner = ScriptRunner()
    runner.select_object(STRANGER)
    runner.networks.on_frame = lambda: runner.tracker.load_target(path)
    tracks = runner.run_frame(STRANGER)
    assert (tracks[0].state, tracks.target_status.target_name) == (State.LOST, "worker")


@pytest.mark.parametrize("damage", ["empty", "truncated", "bit flip", "other tensors", "newer", "missing"])
def test_damaged_file_is_refused_and_keeps_target(path, tmp_path, damage):
    content, damaged_path = path.read_bytes(), tmp_path / "damaged"
    contents = {
        "empty": b"",
        "truncated": content[:-9],
        "bit flip": content[:-1] + bytes([content[-1] ^ 1]),
        "newer": content.replace(b'"utt_target":"1"', b'"utt_target":"2"'),
    }
    if damage in contents:
        damaged_path.write_bytes(contents[damage])
    elif damage == "other tensors":
        save_file({"weights": np.zeros(3)}, damaged_path, {"utt_target": "1"})
    runner = ScriptRunner()
    track_id = runner.select_object(STRANGER)
    with pytest.raises(SelectionError, match=str(damaged_path)):
        runner.tracker.load_target(damaged_path)
    assert (runner.run_frame(STRANGER)[0].id, runner.run_frame(STRANGER)[0].state) == (
        track_id,
        State.TRACKED,
    )


def test_save_without_followed_person_is_refused_and_writes_nothing(tmp_path):
    runner, ball = ScriptRunner(), ScriptedObject("ball", 160, width=30, height=30, detection_score=0)
    with pytest.raises(SelectionError, match="nobody is selected"):
        runner.tracker.save_target(tmp_path / "file")
    runner.select_object(WORKER, ball)
    runner.tracker.follow(box=ball.xywh)
    for duration in (0, 1):  # the previous target's crops must not be saved under the new selection
        runner.run_frames(duration, WORKER, ball)
        with pytest.raises(SelectionError, match="has not been seen as a person"):
            runner.tracker.save_target(tmp_path / "file")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["", "..", "../up", "/root", "a/b", "a.b", "a\n", "a\0", "a" * 65])
def test_path_is_not_accepted_as_name(tmp_path, name):
    with pytest.raises(SelectionError, match="target_name must be"):
        TargetDirectory(str(tmp_path / "gallery")).prepare_path(name)
    assert not list(tmp_path.iterdir())


def test_default_directory_is_private_and_in_ros_home(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    directory = TargetDirectory("").prepare_path("night shift").parent
    assert (directory, directory.stat().st_mode & 0o777) == (tmp_path / "utt_gallery", 0o700)
