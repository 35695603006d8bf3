"""People who are upright only in a rotated view."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pytest
from tracking.scripted_networks import ScriptedNetworks, ScriptedObject, ScriptRunner

from utt_ros.boxes import stack_boxes
from utt_ros.model.files import LabelMap
from utt_ros.tracking import Options, State, Tracker

FRAME_RATE, KEY_INTERVAL = 30, Options().key_interval
PATIENT = ScriptedObject("patient", 160, 150, 180, 60, detection_score=0, rotated_score=(1, 0.5))
TORSO = ScriptedObject("torso", 100, 152, 50, 54, detection_score=0.65)  # of the patient, seen unrotated
CAR = replace(PATIENT, name="car", rotated_score=(1, 0.7))


class VerifyingNetworks(ScriptedNetworks):
    """The keyframe detector finds everyone who is upright in its view, and neither a car nor a torso."""

    detector_label_map, can_detect_async = LabelMap(("person",)), True

    def __init__(self):
        super().__init__()
        self.verification_count, self.pending_results = 0, []

    def detect_objects(self, image, scale, quarter_turns):
        self.verification_count += quarter_turns != 0
        boxes = [
            scripted.box
            for scripted in self._get_objects(image)
            if scripted.rotated_score[0] == quarter_turns and scripted.name not in (CAR.name, TORSO.name)
        ]
        return np.full((len(boxes), 1), 0.8), stack_boxes(boxes)

    def detect_async(self, *arguments):
        self.pending_results.append((Future(), self.detect_objects(*arguments)))
        return self.pending_results[-1][0]

    def complete_keyframes(self):
        while self.pending_results:
            future, result = self.pending_results.pop()
            future.set_result(result)


def track_script(networks, script, **options):
    """Return the `TRACKED` tracks for each frame's objects."""
    tracker = Tracker(Options(**options), networks=networks)
    results = (
        tracker.update(networks.render_image(objects), index / FRAME_RATE)
        for index, objects in enumerate(script)
    )
    return [[track for track in tracks if track.state == State.TRACKED] for tracks in results]


@pytest.mark.parametrize("quarter_turns", [1, -1])
def test_lying_person_is_tracked_once_under_one_id(quarter_turns):
    patient, networks = replace(PATIENT, rotated_score=(quarter_turns, 0.5)), VerifyingNetworks()
    results = track_script(networks, [[patient, TORSO]] * 100)
    assert {tuple(track.id for track in tracks) for tracks in results} == {(1,)}
    assert all(patient.is_at(track) for (track,) in results)
    assert networks.verification_count == 1


@pytest.mark.parametrize("empty_count", [1, 8, 23])
def test_lying_person_who_comes_into_view_is_reported_within_key_interval(empty_count):
    results = track_script(VerifyingNetworks(), [[]] * empty_count + [[PATIENT]] * KEY_INTERVAL)
    (track,) = results[-1]
    assert PATIENT.is_at(track)


def test_rejected_candidate_is_not_reported_and_has_bounded_cost():
    networks = VerifyingNetworks()
    assert not any(track_script(networks, [[CAR]] * 6 * KEY_INTERVAL))
    assert (networks.rotated_call_count, networks.verification_count) == (2 + 2 * 6, 2)


def test_view_stops_running_once_person_has_gone():
    networks = VerifyingNetworks()
    results = track_script(networks, [[PATIENT]] * 10 + [[]] * 40)
    assert [len(tracks) for tracks in results] == [1] * 10 + [0] * 40
    assert networks.rotated_call_count == 2 + 10 + KEY_INTERVAL  # the other view is scanned twice


def test_briefly_occluded_lying_person_returns_at_once_under_same_id():
    results = track_script(VerifyingNetworks(), [[PATIENT]] * 10 + [[]] * 10 + [[PATIENT]] * 3)
    assert [[track.id for track in tracks] for tracks in results[20:]] == [[1]] * 3


@pytest.mark.parametrize(
    "bystander",
    [
        ScriptedObject("nurse", 150, 110, 50, 160),
        ScriptedObject("kneeling", 150, 140, 50, 80, 0.65),
        ScriptedObject("distant", 200, 135, 10, 26),
    ],
    ids=["standing", "kneeling", "distant"],
)
def test_lying_person_and_upright_person_who_joins_them_are_both_reported(bystander):
    for tracks in track_script(VerifyingNetworks(), [[PATIENT]] + [[PATIENT, bystander]] * 40)[2:]:
        assert sorted((PATIENT.is_at(track), bystander.is_at(track)) for track in tracks) == [
            (False, True),
            (True, False),
        ]


def test_asynchronous_verification_starts_track_when_it_completes():
    networks = VerifyingNetworks()
    tracker, counts = Tracker(Options(), networks=networks, live=True), []
    for index in range(12):
        if index == 6:
            networks.complete_keyframes()
        counts.append(len(tracker.update(networks.render_image([PATIENT]), index / FRAME_RATE)))
    assert counts == [0] * 6 + [1] * 6


def create_runner(**options):
    runner = ScriptRunner()
    runner.networks = VerifyingNetworks()
    runner.tracker = Tracker(Options(**options), networks=runner.networks)
    return runner


def test_no_view_is_scanned_without_keyframe_detector():
    networks = ScriptedNetworks()
    assert not any(track_script(networks, [[CAR]] * 5))
    assert networks.rotated_call_count == 0


def test_no_view_is_scanned_unless_people_are_perceived():
    networks = VerifyingNetworks()
    networks.head_label_map = LabelMap(("forklift",))
    track_script(networks, [[PATIENT]] * 3, classes=("forklift",))
    assert networks.rotated_call_count == 0


@pytest.mark.parametrize("people_while_following", [False, True])
def test_following_scans_only_if_everyone_is_listed(people_while_following):
    runner = create_runner(people_while_following=people_while_following)
    runner.select_object(person := ScriptedObject("person", 100))
    runner.networks.rotated_call_count = 0
    runner.run_frames(3, person)
    assert runner.networks.rotated_call_count == 2 * people_while_following


def test_selected_lying_person_stays_followed():
    runner, patient = create_runner(), replace(PATIENT, rotated_score=(1, 0.7))
    runner.select_object(patient)
    assert {(track.label, track.state) for (track,) in runner.run_frames(6, patient)} == {
        ("person", State.TRACKED)
    }


@pytest.mark.parametrize("quarter_turns", [1, -1])
def test_shipped_model_finds_rotated_pedestrian(tracker, frames, quarter_turns):
    """The crop shows one of the demo's people, and has the aspect ratio of the demo's graphs once rotated."""
    image = np.ascontiguousarray(np.rot90(frames[0][200:360, 600:720], quarter_turns))
    (track,) = [tracker.update(image, index / FRAME_RATE) for index in range(3)][-1]
    assert track.state == State.TRACKED
    assert track.box.width > 1.5 * track.box.height
