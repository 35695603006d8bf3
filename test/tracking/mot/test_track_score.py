"""The reported score follows the evidence."""

from dataclasses import replace

import numpy as np
import pytest
from tracking.scripted_networks import ScriptedNetworks, ScriptedObject, ScriptRunner

from utt_ros.errors import SelectionError
from utt_ros.model.files import LabelMap
from utt_ros.tracking import Options, State, Tracker

PERSON = ScriptedObject("person", 100)
WEAK_PERSON = replace(PERSON, detection_score=0.4)


@pytest.mark.parametrize("frame_rate", [5, 30])
def test_score_falls_with_weak_detections_and_recovers(frame_rate):
    runner = ScriptRunner(frame_rate)
    (strong,) = runner.run_frames(1, PERSON)[-1]
    (weak,) = runner.run_frames(1, replace(PERSON, detection_score=0.2))[-1]
    (recovered,) = runner.run_frames(1, PERSON)[-1]
    assert {(track.id, track.state) for track in (strong, weak, recovered)} == {(strong.id, State.TRACKED)}
    assert min(strong.score, recovered.score) > 0.95
    assert weak.score < 0.25


def test_intermittent_detections_lower_the_score():
    runner = ScriptRunner()
    (continuous,) = runner.run_frames(1, PERSON)[-1]
    for _ in range(5):
        runner.run_frames(0.2)
        (intermittent,) = runner.run_frame(PERSON)
    assert (intermittent.id, intermittent.state) == (continuous.id, State.TRACKED)
    assert intermittent.score < 0.7


@pytest.mark.parametrize("detection_score", [0.9, 0], ids=["person", "object"])
def test_target_score_is_its_probability(detection_score):
    runner, target = ScriptRunner(), replace(PERSON, detection_score=detection_score)
    runner.select_object(target)
    tracks = runner.run_frame(replace(target, search_confidence=0.6))
    assert tracks[0].state == State.TRACKED
    assert tracks[0].score == tracks.target_status.probability < 1


def track_with_keyframes(script):
    """Return the last `Tracks` and the tracker, for pairs of an object and whether keyframes detect it."""
    networks = ScriptedNetworks()
    networks.detector_label_map = LabelMap(("person",))
    tracker = Tracker(Options(key_interval=5), networks=networks)
    for index, (scripted, is_detected) in enumerate(script):
        result = np.array([[0.8 * is_detected]]), scripted.box[None]
        networks.detect_objects = lambda *_, result=result: result
        tracks = tracker.update(networks.render_image([scripted]), index / 10)
    return tracks, tracker


def test_weak_track_that_keyframes_refute_is_neither_listed_nor_selectable():
    tracks, tracker = track_with_keyframes([(PERSON, False)] * 2 + [(WEAK_PERSON, False)] * 10)
    assert len(tracks) == 0
    with pytest.raises(SelectionError):
        tracker.follow(nearest=True)


@pytest.mark.parametrize(
    "script",
    [
        [(PERSON, False)] * 12,
        [(PERSON, True)] * 2 + [(WEAK_PERSON, False)] * 10,
        [(PERSON, False)] * 2 + [(WEAK_PERSON, False)] * 10 + [(WEAK_PERSON, True)] * 5,
        [(replace(scripted, width=15, height=40), False) for scripted in [PERSON] * 2 + [WEAK_PERSON] * 10],
        [(replace(scripted, width=150), False) for scripted in [PERSON] * 2 + [WEAK_PERSON] * 10],
    ],
    ids=["strong", "verified earlier", "verified later", "small", "wide"],
)
def test_track_that_keyframes_miss_stays_listed_if_it_can_be_real(script):
    assert [(track.id, track.state) for track in track_with_keyframes(script)[0]] == [(1, State.TRACKED)]


@pytest.mark.parametrize(
    ("scripted", "is_detected", "expected_count"),
    [(WEAK_PERSON, False, 2), (WEAK_PERSON, True, 2), (PERSON, False, 1)],
    ids=["refuted", "verified", "strong"],
)
def test_weak_new_track_gets_one_early_keyframe(scripted, is_detected, expected_count):
    small_person, small_scripted = (replace(person, height=80) for person in (PERSON, scripted))
    runner, keyframe_stamps = ScriptRunner(), []
    runner.networks.detector_label_map = LabelMap(("person",))
    runner.tracker = Tracker(Options(key_interval=30), networks=runner.networks)

    def detect_objects(*_):
        keyframe_stamps.append(runner.stamp)
        return np.array([[0.8 * (is_detected and len(keyframe_stamps) > 1)]]), small_person.box[None]

    runner.networks.detect_objects = detect_objects
    runner.run_frames(0.2)
    runner.run_frames(0.2, small_person)
    tracks = runner.run_frames(2.2, small_scripted)[-1]
    assert len(keyframe_stamps) == expected_count
    assert len(tracks) == (is_detected or scripted is PERSON)
