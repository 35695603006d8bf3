"""The target's state machine with the shipped evidence weights, on scripted network outputs."""

from dataclasses import replace

import numpy as np
import pytest
from tracking.scripted_networks import BACKGROUND, WIDTH, ScriptedObject, ScriptRunner

from utt_ros.tracking import Mode, SelectionError, State, TargetState
from utt_ros.tracking.pipeline import MAX_SUSPENDED_TARGETS
from utt_ros.tracking.target.config import SearchConfig, TargetConfig
from utt_ros.tracking.target.evidence import Evidence

PERSON = ScriptedObject("person", 100)
STRANGER = ScriptedObject("stranger", 240)
BAG = ScriptedObject("bag", 100, width=30, height=30, detection_score=0)
POST = ScriptedObject("post", 100, detection_score=0)
for_person_and_object = pytest.mark.parametrize("target", [PERSON, BAG], ids=["person", "object"])


def get_states(results):
    return [tracks[0].state for tracks in results]


def assert_following(tracks, track_id, target):
    assert (tracks[0].id, tracks[0].state) == (track_id, State.TRACKED)
    assert (tracks.target_status.track_id, tracks.target_status.state) == (track_id, TargetState.FOLLOWING)
    assert target.is_at(tracks[0])


@for_person_and_object
def test_status_goes_from_following_to_timed_out(target):
    runner = ScriptRunner(reacquire_timeout=2.0)
    assert runner.run_frame().target_status.state == TargetState.NO_TARGET
    runner.select_object(target)
    assert runner.run_frame(target).target_status.probability > 0.95
    results = runner.run_frames(2.5)
    assert [(results[index][0].state, results[index].target_status.state) for index in (1, 10, 24)] == [
        (State.PREDICTED, TargetState.OCCLUDED),
        (State.LOST, TargetState.SEARCHING),
        (State.LOST, TargetState.TIMED_OUT),
    ]
    assert set(get_states(runner.run_frames(1, target))) == {State.LOST}


@for_person_and_object
def test_blank_image_is_reported_and_target_survives(target):
    runner = ScriptRunner()
    track_id = runner.select_object(target)
    tracks = runner.tracker.update(np.zeros_like(BACKGROUND), runner.stamp + 0.05)
    assert (tracks[0].state, tracks.target_status.state) == (State.PREDICTED, TargetState.IMAGE_INVALID)
    assert_following(runner.run_frames(0.3, target)[-1], track_id, target)


def test_confident_search_does_not_keep_a_departed_person():
    runner = ScriptRunner()
    runner.select_object(PERSON)
    states = get_states(runner.run_frames(3, replace(POST, search_confidence=0.95)))
    assert State.TRACKED not in states[3:]


def test_object_at_low_confidence_is_not_tracked():
    runner = ScriptRunner()
    runner.select_object(BAG)
    states = get_states(runner.run_frames(2, replace(BAG, name="sand", search_confidence=0.05)))
    assert State.TRACKED not in states


@pytest.mark.parametrize("has_frame", [False, True])
def test_box_on_blank_ground_is_never_tracked(has_frame):
    runner, ground = ScriptRunner(), replace(BAG, name="ground", y=190, search_confidence=0.95)
    image = runner.networks.render_image([ground])
    image[140:] = 120 + (BACKGROUND[140:] - 90) // 3  # a standard deviation of 4
    if has_frame:
        runner.tracker.update(image, 0.0)
    runner.tracker.follow(box=ground.xywh)
    results = [runner.tracker.update(image, index / 10) for index in range(1, 10)]
    assert {(tracks[0].state, tracks.target_status.state) for tracks in results} == {
        (State.LOST, TargetState.SEARCHING)
    }


def test_one_favorable_search_does_not_restore_a_rejected_track():
    runner = ScriptRunner()
    runner.select_object(PERSON)
    replacement = replace(STRANGER, x=PERSON.x)
    assert runner.run_frames(1.5, replacement)[-1][0].state == State.LOST
    results = [
        runner.run_frame(replace(replacement, search_confidence=0.6)),
        *runner.run_frames(1, replacement),
    ]
    assert set(get_states(results)) == {State.LOST}


@for_person_and_object
@pytest.mark.parametrize(("duration", "cause"), [(1, "is LOST"), (3, "reacquire_timeout is 2 s")])
def test_selecting_lost_or_expired_id_is_refused(target, duration, cause):
    runner = ScriptRunner(reacquire_timeout=2.0)
    track_id = runner.select_object(target)
    runner.run_frames(duration)
    with pytest.raises(SelectionError, match=cause):
        runner.tracker.follow(track_id=track_id)


def test_selecting_departed_bystander_is_refused():
    runner = ScriptRunner()
    (track,) = runner.run_frames(0.5, PERSON)[-1]
    runner.run_frames(1.5)
    with pytest.raises(SelectionError, match=f"no track in view has the ID {track.id}"):
        runner.tracker.follow(track_id=track.id)


def test_upright_object_does_not_pass_to_bystander():
    runner = ScriptRunner()
    track_id = runner.tracker.follow(box=POST.xywh)
    results = [runner.run_frame(POST, replace(STRANGER, x=x, y=124)) for x in range(130, 20, -8)]
    assert {tracks[0].label for tracks in results} == {"object"}
    assert_following(runner.run_frames(1, POST)[-1], track_id, POST)


def test_carried_object_stays_an_object():
    runner, backpack = ScriptRunner(), replace(BAG, width=16, height=42)
    track_id = runner.tracker.follow(box=backpack.xywh)
    tracks = runner.run_frames(3, PERSON, backpack)[-1]
    assert_following(tracks, track_id, backpack)
    assert tracks[0].label == "object"


@for_person_and_object
def test_target_is_reacquired_elsewhere_within_a_second(target):
    runner = ScriptRunner()
    track_id = runner.select_object(target)
    runner.run_frames(2)
    returned = replace(target, x=250)
    assert_following(runner.run_frames(1, returned)[-1], track_id, returned)


@for_person_and_object
@pytest.mark.parametrize("is_visible", [True, False])
def test_id_stays_selectable_after_perceive(target, is_visible):
    runner = ScriptRunner(reacquire_timeout=10.0)
    track_id = runner.select_object(target)
    runner.tracker.perceive()
    assert runner.run_frames(8, *[target] * is_visible)[-1].mode == Mode.PERCEIVE
    assert runner.tracker.follow(track_id=track_id) == track_id
    assert_following(runner.run_frames(0.5, target)[-1], track_id, target)


def test_suspended_id_expires():
    runner = ScriptRunner(reacquire_timeout=1.0)
    track_id = runner.select_object(BAG)
    runner.tracker.perceive()
    runner.run_frames(1.5, BAG)
    with pytest.raises(SelectionError, match="reacquire_timeout"):
        runner.tracker.follow(track_id=track_id)


def test_oldest_suspended_target_is_refused_before_it_is_evicted():
    runner, track_ids = ScriptRunner(), []
    runner.run_frame(BAG)
    for _ in range(MAX_SUSPENDED_TARGETS + 1):
        track_ids.append(runner.tracker.follow(box=BAG.xywh))
        runner.run_frame(BAG)
    with pytest.raises(SelectionError, match=f"the ID {track_ids[0]}"):
        runner.tracker.follow(track_id=track_ids[0])
    runner.tracker.follow(track_id=track_ids[1])
    assert_following(runner.run_frames(0.3, BAG)[-1], track_ids[1], BAG)


def test_reacquired_person_keeps_id_after_perceive():
    runner = ScriptRunner()
    track_id = runner.select_object(PERSON)
    runner.run_frames(7)
    runner.run_frames(1, PERSON)
    runner.tracker.perceive()
    assert [track.id for track in runner.run_frame(PERSON)] == [track_id]


@for_person_and_object
def test_selection_on_old_stamp_is_verified_like_a_new_one(target):
    runner = ScriptRunner()
    runner.run_frames(0.3, target)
    stamp, replacement = runner.stamp, replace(target, name="replacement", search_confidence=0.1)
    runner.run_frames(0.7)
    runner.run_frames(0.5, replacement)
    runner.tracker.follow(box=target.xywh, stamp=stamp)
    assert set(get_states(runner.run_frames(1, replacement))) == {State.LOST}


@pytest.mark.parametrize(("delay", "is_penalized"), [(1, True), (31, False)])
def test_distractor_penalty_expires(delay, is_penalized):
    runner, twin = ScriptRunner(frame_rate=3), replace(BAG, name="twin", x=150, resembles=("bag", 0.9))
    runner.select_object(BAG, twin)
    runner.run_frames(8 * SearchConfig.scan_interval / 3, BAG, twin)  # eight crops of the sweep
    runner.run_frames(delay, BAG)
    evidence = Evidence(*runner.tracker.get_last_decision().evidence[0])
    assert (evidence.distractor_similarity > TargetConfig.stranger_similarity) == is_penalized


@pytest.mark.parametrize("is_followed", [False, True])
def test_visible_person_at_image_edge_is_tracked(is_followed):
    runner = ScriptRunner()
    runner.select_object(replace(PERSON, x=260))
    if not is_followed:
        runner.tracker.perceive()
    results = [runner.run_frame(replace(PERSON, x=x)) for x in range(264, WIDTH + 5, 4)]
    assert set(get_states(results)) == {State.TRACKED}
    assert results[-1][0].truncated


def test_known_lookalike_never_becomes_target():
    runner, twin = ScriptRunner(), replace(STRANGER, x=170, resembles=("person", 0.99))
    runner.select_object(PERSON, twin)
    results = runner.run_frames(5, twin)
    assert State.TRACKED not in get_states(results)
    assert results[-1].target_status.state == TargetState.SEARCHING


def test_two_new_lookalikes_are_ambiguous_until_one_is_selected():
    runner = ScriptRunner()
    runner.select_object(replace(PERSON, x=160))
    runner.run_frames(7)
    twins = [replace(PERSON, name=f"twin {x}", x=x, resembles=("person", 0.97)) for x in (110, 210)]
    results = runner.run_frames(1, *twins)
    status = results[-1].target_status
    assert set(get_states(results)) == {State.LOST}
    assert (status.state, len(set(status.candidate_ids))) == (TargetState.AMBIGUOUS, 2)
    track_id = runner.tracker.follow(track_id=status.candidate_ids[0])
    assert runner.run_frames(0.5, *twins)[-1].target_status.state == TargetState.FOLLOWING
    assert track_id == status.candidate_ids[0]


def test_person_behind_another_is_occluded_and_then_followed():
    runner = ScriptRunner()
    track_id = runner.select_object(PERSON, STRANGER)
    for x in range(240, 110, -10):
        runner.run_frame(PERSON, replace(STRANGER, x=x))
    results = runner.run_frames(2, replace(STRANGER, x=104))
    assert State.TRACKED not in get_states(results)
    assert results[-1].target_status.state == TargetState.OCCLUDED
    for x in range(110, 200, 10):
        tracks = runner.run_frame(PERSON, replace(STRANGER, x=x))
    assert_following(tracks, track_id, PERSON)


def test_continuity_keeps_a_person_whose_appearance_changes_gradually():
    runner = ScriptRunner()
    track_id = runner.select_object(PERSON)
    for cosine in np.cos(np.linspace(0, 1.4, 40)):
        relit = replace(PERSON, name="relit", resembles=("person", cosine))
        assert_following(runner.run_frame(relit), track_id, relit)


@for_person_and_object
def test_request_during_frame_is_obeyed_without_rerunning_the_frame(target):
    runner, selected_ids = ScriptRunner(), []
    runner.run_frames(0.3, target)
    runner.networks.on_frame = lambda: selected_ids.append(runner.tracker.follow(box=target.xywh))
    tracks = runner.run_frame(target)
    runner.networks.on_frame = lambda: None
    assert (len(selected_ids), tracks.selected_id, tracks[0].id) == (1, selected_ids[0], selected_ids[0])
    assert_following(runner.run_frame(target), selected_ids[0], target)


def test_flood_of_requests_costs_one_detection_pass_per_frame():
    runner = ScriptRunner(people_while_following=True)
    runner.run_frames(0.3, PERSON, STRANGER)
    runner.networks.frame_call_count = 0
    runner.networks.on_frame = lambda: [runner.tracker.follow(box=BAG.xywh) for _ in range(20)]
    runner.run_frames(1, PERSON, STRANGER)
    assert runner.networks.frame_call_count == 10


@pytest.mark.parametrize("stranger_x", [240, 120], ids=["isolated", "overlapped"])
@pytest.mark.parametrize(("frame_rate", "expected_count"), [(30, 20), (15, 15), (10, 20)])
def test_followed_person_needs_at_most_ten_detection_passes_a_second(stranger_x, frame_rate, expected_count):
    runner, stranger = ScriptRunner(frame_rate=frame_rate), replace(STRANGER, x=stranger_x)
    runner.select_object(PERSON, stranger)
    runner.networks.frame_call_count = 0
    assert set(get_states(runner.run_frames(2, PERSON, stranger))) == {State.TRACKED}
    assert runner.networks.frame_call_count == expected_count


@pytest.mark.parametrize("delay_frames", range(3))
def test_search_alone_holds_a_replaced_person_for_at_most_the_track_interval(delay_frames):
    runner = ScriptRunner(frame_rate=30)
    runner.select_object(PERSON)
    runner.run_frames(delay_frames / 30, PERSON)
    states = get_states(runner.run_frames(1, replace(POST, search_confidence=0.95)))
    assert State.TRACKED not in states[2:]


def test_lost_person_is_looked_for_in_every_frame():
    runner = ScriptRunner(frame_rate=30)
    track_id = runner.select_object(PERSON, STRANGER)
    runner.run_frames(1, STRANGER)
    runner.networks.frame_call_count = 0
    runner.run_frames(2, STRANGER)
    assert runner.networks.frame_call_count == 60
    assert_following(runner.run_frame(PERSON, STRANGER), track_id, PERSON)


@pytest.mark.parametrize("delay_frames", range(3))
def test_blank_image_is_reported_at_once_between_detection_passes(delay_frames):
    runner = ScriptRunner(frame_rate=30)
    runner.select_object(PERSON)
    runner.run_frames(delay_frames / 30, PERSON)
    for _ in range(4):
        runner.stamp += 1 / 30
        tracks = runner.tracker.update(np.zeros_like(BACKGROUND), runner.stamp)
        assert tracks.target_status.state == TargetState.IMAGE_INVALID


def test_accelerating_person_stays_in_the_search_crop():
    """Only the search locates the person, and the Kalman filter's prediction lags behind."""
    runner, person = ScriptRunner(frame_rate=30), replace(PERSON, x=160, width=12, height=33)
    runner.select_object(person)
    offsets = 60 * np.sin(np.arange(40) / 4)
    results = [runner.run_frame(replace(person, x=160 + offset, detection_score=0)) for offset in offsets]
    assert set(get_states(results)) == {State.TRACKED}


def test_search_does_not_drift_from_a_departed_person_to_a_stranger():
    """The person's last boxes contradict the Kalman filter. Weak search results then lead to a lookalike."""
    runner = ScriptRunner(frame_rate=30)
    runner.select_object(replace(PERSON, x=60))
    for x in (45, 25, 5):
        runner.run_frame(replace(PERSON, x=x, detection_score=0))
    for x in (80, 160, 240):
        runner.run_frame(replace(POST, x=x, search_confidence=0.1))
    lookalike = replace(STRANGER, resembles=("person", 0.7))
    assert State.TRACKED not in get_states(runner.run_frames(0.3, lookalike))


@pytest.mark.parametrize(("detection_score", "expected_count"), [(0, 4), (0.2, 30)], ids=["none", "weak"])
def test_tall_selection_gets_a_pass_in_every_frame_only_while_detected(detection_score, expected_count):
    runner, target = ScriptRunner(30), replace(POST, detection_score=detection_score)
    runner.tracker.follow(box=target.xywh)
    assert set(get_states(runner.run_frames(1, target))) == {State.TRACKED}
    assert runner.networks.frame_call_count == expected_count


def test_tall_selection_becomes_a_person_when_first_detected_later():
    runner = ScriptRunner(30)
    runner.tracker.follow(box=PERSON.xywh)
    assert runner.run_frames(0.5, replace(PERSON, detection_score=0))[-1][0].label == "object"
    assert runner.run_frames(0.3, PERSON)[-1][0].label == "person"


def test_reported_box_keeps_the_margin_of_the_selection():
    runner, margins = ScriptRunner(), np.array([-3, 0, 6, 3])
    runner.tracker.follow(box=(BAG.xywh + margins).tolist())
    for step in range(10):
        bag = replace(BAG, x=BAG.x + 4 * step, width=BAG.width + step, height=BAG.height + step)
        (track,) = runner.run_frame(bag)
        np.testing.assert_allclose(track.box, bag.xywh + margins * bag.width / BAG.width, atol=0.01)


def test_margin_does_not_move_an_edge_off_the_image_border():
    runner, bag = ScriptRunner(), replace(BAG, x=20)
    runner.tracker.follow(box=(bag.xywh + np.array([3, 0, -3, 0])).tolist())
    tracks = [runner.run_frame(replace(bag, x=x))[0] for x in (20, 17, 14)]
    assert [track.box.x for track in tracks] == pytest.approx([8, 5, 0], abs=0.01)
    assert tracks[-1].truncated
