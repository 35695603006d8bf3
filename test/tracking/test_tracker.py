"""The Python interface, with the shipped weights on real video."""

import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest

from utt_ros.boxes import compute_iou, from_xywh
from utt_ros.errors import InputError, UttError
from utt_ros.tracking import Detections, Mode, Options, SelectionError, State, Tracker

VAN_BOX = (652, 43, 72, 56)


def run_frames(tracker, frames, start, stop):
    """Process the frames in `range(start, stop)` at 10 Hz, and return the last result."""
    return [tracker.update(frames[index], index / 10) for index in range(start, stop)][-1]


def get_tracked_by_id(tracks):
    return {track.id: track for track in tracks if track.state == State.TRACKED}


def compute_xywh_iou(first_xywh, second_xywh):
    return compute_iou(from_xywh([first_xywh]), from_xywh([second_xywh]))[0, 0]


@pytest.fixture
def create_tracker(tracker):
    """Return a factory of trackers that have other options and share the loaded networks."""
    return lambda live=False, **options: Tracker(Options(**options), networks=tracker.networks, live=live)


def test_person_keeps_id_across_mode_switches(tracker, frames):
    people = get_tracked_by_id(run_frames(tracker, frames, 0, 5))
    assert len(people) == 3
    selected_id = min(people)
    assert tracker.follow(track_id=selected_id) == selected_id
    tracks = run_frames(tracker, frames, 5, 10)
    assert (tracks.mode, tracks.selected_id, tracks.all_people) == (Mode.FOLLOW, selected_id, False)
    assert [(track.id, track.state, track.label) for track in tracks] == [
        (selected_id, State.TRACKED, "person")
    ]
    tracker.perceive()
    tracks = run_frames(tracker, frames, 10, 11)
    assert (tracks.mode, tracks.selected_id, tracks.all_people) == (Mode.PERCEIVE, 0, True)
    assert set(people) <= set(get_tracked_by_id(tracks))


def test_box_around_person_selects_their_track(tracker, frames):
    person = run_frames(tracker, frames, 0, 5)[1]
    x, y, width, height = person.box
    assert tracker.follow(box=(x - 3, y - 3, width + 6, height + 6)) == person.id


def test_box_selected_before_first_frame_is_recognized_as_person(tracker, frames):
    box = run_frames(tracker, frames, 0, 1)[0].box
    tracker.reset()
    track_id = tracker.follow(box=box)
    (track,) = run_frames(tracker, frames, 0, 5)
    assert (track.id, track.label, track.state) == (track_id, "person", State.TRACKED)


@pytest.mark.parametrize(
    ("zoom", "stamp"), [(1, 0.0), (1, 0.03), (5, 0.0)], ids=["plain", "skipped", "large"]
)
def test_box_on_earlier_frame_selects_object_at_that_stamp(tracker, frames, zoom, stamp):
    panned_frames = [np.roll(image, -12 * index, axis=1) for index, image in enumerate(frames[:12])]
    panned_frames = [cv2.resize(image, None, fx=zoom, fy=zoom) for image in panned_frames]
    run_frames(tracker, panned_frames, 0, 11)
    tracker.follow(box=np.multiply(VAN_BOX, zoom), stamp=stamp)
    (van,) = run_frames(tracker, panned_frames, 11, 12)
    assert (van.label, van.state) == ("object", State.TRACKED)
    assert compute_xywh_iou(np.divide(van.box, zoom), (VAN_BOX[0] - 12 * 11, *VAN_BOX[1:])) > 0.6


def test_nearest_person_is_selectable_while_following_object(tracker, frames):
    people = get_tracked_by_id(run_frames(tracker, frames, 0, 3))
    tracker.follow(box=VAN_BOX)
    run_frames(tracker, frames, 3, 9)
    assert tracker.follow(nearest=True) in people
    (person,) = run_frames(tracker, frames, 9, 10)
    assert (person.label, person.state, person.last_seen) == ("person", State.TRACKED, 0.9)


@pytest.mark.parametrize("stop", [8, 9])
def test_fast_camera_locates_target_in_every_frame_and_keeps_others_selectable(tracker, frames, stop):
    """Every second frame runs only the single-object search. `stop` selects the parity."""
    repeated_frames = [image for image in frames for _ in range(3)]
    people = get_tracked_by_id([tracker.update(repeated_frames[index], index / 30) for index in range(4)][-1])
    first, second, _ = people
    tracker.follow(track_id=first)
    for index in range(4, stop):
        (track,) = tracker.update(repeated_frames[index], index / 30)
        assert (track.id, track.state, track.last_seen) == (first, State.TRACKED, index / 30)
    assert tracker.follow(box=people[second].box) == second
    (track,) = tracker.update(repeated_frames[stop], stop / 30)
    assert (track.id, track.state, track.last_seen) == (second, State.TRACKED, stop / 30)
    assert max(people.values(), key=lambda person: compute_xywh_iou(track.box, person.box)).id == second
    assert compute_xywh_iou(track.box, people[second].box) > 0.3


def test_occluded_object_is_predicted_then_lost_then_reacquired(tracker, frames):
    track_id = tracker.follow(box=VAN_BOX)
    run_frames(tracker, frames, 0, 5)
    occluded_frames = [image.copy() for image in frames]
    for image in occluded_frames:
        image[:130, 600:] = image[440:570, :168]  # grass
    states = [run_frames(tracker, occluded_frames, index, index + 1)[0] for index in range(5, 15)]
    assert (states[0].state, states[-1].state) == (State.PREDICTED, State.LOST)
    assert State.TRACKED not in [track.state for track in states]
    assert (states[-1].score, states[-1].last_seen) == (0, 0.4)
    (van,) = run_frames(tracker, [np.roll(image, -350, axis=1) for image in frames], 15, 40)
    assert (van.id, van.state) == (track_id, State.TRACKED)
    assert compute_xywh_iou(van.box, (VAN_BOX[0] - 350, *VAN_BOX[1:])) > 0.6


@pytest.mark.parametrize("selection", [{"box": VAN_BOX}, {"nearest": True}])
@pytest.mark.parametrize("timeout", [0.0, 1.0])
def test_target_stays_lost_after_reacquire_timeout(create_tracker, frames, selection, timeout):
    tracker = create_tracker(reacquire_timeout=timeout)
    run_frames(tracker, frames, 0, 5)
    tracker.follow(**selection)
    run_frames(tracker, frames, 5, 8)
    run_frames(tracker, [np.zeros_like(frames[0])] * 25, 8, 25)
    states = {tracker.update(frames[index - 17], index / 10)[0].state for index in range(25, 35)}
    assert states == {State.LOST}


@pytest.mark.parametrize("selection", [{"box": VAN_BOX}, {"nearest": True}])
def test_people_while_following_lists_target_first_and_all_others(create_tracker, frames, selection):
    tracker = create_tracker(people_while_following=True)
    people = get_tracked_by_id(run_frames(tracker, frames, 0, 5))
    track_id = tracker.follow(**selection)
    tracks = run_frames(tracker, frames, 5, 8)
    assert (tracks.all_people, tracks[0].id) == (True, track_id)
    assert [track.id for track in tracks].count(track_id) == 1
    assert set(get_tracked_by_id(tracks)) == {*people, track_id}


def test_keyframe_class_is_tracked_between_keyframes(create_tracker, frames):
    tracker = create_tracker(classes=("Car", "truck"), key_interval=10)
    results = [get_tracked_by_id(tracker.update(frames[index], index / 10)) for index in range(15)]
    van = max(results[0].values(), key=lambda track: compute_xywh_iou(track.box, VAN_BOX))
    assert all(compute_xywh_iou(result[van.id].box, VAN_BOX) > 0.5 for result in results)
    assert {track.label for result in results for track in result.values()} <= {"car", "truck"}


def test_live_tracker_propagates_asynchronous_keyframe_detections(create_tracker, frames):
    tracker = create_tracker(live=True, classes=("car", "truck"))
    panned_frames = [np.roll(image, -15 * index, axis=1) for index, image in enumerate(frames[:8])]
    assert len(tracker.update(panned_frames[0], 0.0)) == 0 or not tracker.networks.can_detect_async
    run_frames(tracker, panned_frames, 1, 4)
    tracker.close()
    tracks = run_frames(tracker, panned_frames, 4, 8)
    assert (
        max(
            compute_xywh_iou(track.box, (VAN_BOX[0] - 15 * 7, *VAN_BOX[1:]))
            for track in get_tracked_by_id(tracks).values()
        )
        > 0.5
    )


def test_configure_keeps_tracks_and_rejects_fixed_option(create_tracker, frames):
    tracker = create_tracker()
    people = get_tracked_by_id(run_frames(tracker, frames, 0, 5))
    tracker.follow(nearest=True)
    with pytest.raises(UttError, match="classes cannot change"):
        tracker.configure(replace(tracker.options, classes=("car",), people_while_following=True))
    assert len(run_frames(tracker, frames, 5, 6)) == 1
    tracker.configure(replace(tracker.options, people_while_following=True))
    assert set(get_tracked_by_id(run_frames(tracker, frames, 6, 7))) == set(people)


def test_unknown_class_error_suggests_closest_label(create_tracker):
    with pytest.raises(UttError, match="did you mean 'person'"):
        create_tracker(classes=("persn",))


@pytest.mark.parametrize(
    ("selection", "cause"),
    [
        ({"track_id": 99}, "ID 99"),
        ({"track_id": 0}, "ID 0"),
        ({}, "exactly one"),
        ({"track_id": 1, "nearest": True}, "exactly one"),
        ({"box": (10, 10, 0, 50)}, "at least 4"),
        ({"box": (10, 10, -20, 50)}, "at least 4"),
        ({"box": (800, 10, 50, 50)}, "outside"),
        ({"box": (10, 10, float("nan"), 50)}, "not in pixels"),
        ({"box": (10, 10, 50)}, "four numbers"),
        ({"box": VAN_BOX, "stamp": -0.05}, "stamp"),
        ({"track_id": 1, "stamp": 0.5}, "stamp"),
    ],
)
def test_rejected_selection_names_cause_and_keeps_target(tracker, frames, selection, cause):
    run_frames(tracker, frames, 0, 3)
    selected_id = tracker.follow(nearest=True)
    with pytest.raises(SelectionError, match=cause):
        tracker.follow(**selection)
    assert run_frames(tracker, frames, 3, 4).selected_id == selected_id


def test_selection_during_frame_applies_to_its_result(tracker, frames, monkeypatch):
    selected_id, encode_frame = run_frames(tracker, frames, 0, 5)[0].id, tracker.networks.encode_frame

    def select_then_encode(image):
        caller = threading.Thread(target=tracker.follow, kwargs={"track_id": selected_id})
        caller.start()
        caller.join(10)
        return encode_frame(image)

    monkeypatch.setattr(tracker.networks, "encode_frame", select_then_encode)
    assert list(get_tracked_by_id(run_frames(tracker, frames, 5, 6))) == [selected_id]


@pytest.mark.parametrize(
    ("image", "stamp", "detections", "cause"),
    [
        (None, 1.0, None, "NoneType"),
        (np.zeros((48, 64), np.uint8), 1.0, None, "x 3"),
        (np.zeros((48, 64, 3)), 1.0, None, "float64"),
        (np.zeros((8, 9000, 3), np.uint8), 1.0, None, "8192"),
        (np.zeros((48, 64, 3), np.uint8), float("nan"), None, "stamp"),
        (np.zeros((48, 64, 3), np.uint8), 1.0, Detections(np.ones((1, 4)), np.array([7.0])), "0 to 1"),
    ],
)
def test_invalid_input_raises_and_keeps_tracks(tracker, frames, image, stamp, detections, cause):
    people = get_tracked_by_id(run_frames(tracker, frames, 0, 5))
    with pytest.raises(UttError, match=cause):
        tracker.update(image, stamp, detections)
    assert set(get_tracked_by_id(run_frames(tracker, frames, 5, 6))) == set(people)


@pytest.mark.parametrize("period", [0.01, 0.3])
def test_tracks_expire_by_time_not_frame_count(tracker, frames, period):
    people, empty = get_tracked_by_id(run_frames(tracker, frames, 0, 5)), np.full_like(frames[0], 90)
    results = [tracker.update(empty, 0.4 + step * period) for step in (1, 2, 3)]
    assert {(track.id, track.state) for track in results[0]} == {
        (track_id, State.PREDICTED) for track_id in people
    }
    assert len(results[2]) == (len(people) if 3 * period < 0.5 else 0)
    for index in range(5):
        later = tracker.update(frames[index], 60 + index / 10)
    assert min(get_tracked_by_id(later)) > max(people)


def test_backward_stamp_jump_reassigns_no_id(tracker, frames):
    first = get_tracked_by_id(run_frames(tracker, frames, 0, 5))
    max_id = max(track.id for track in run_frames(tracker, frames, 5, 30))
    replayed = get_tracked_by_id(run_frames(tracker, frames, 0, 5))
    assert len(replayed) == len(first)
    assert all(
        track.id > max_id or compute_xywh_iou(track.box, first[track.id].box) > 0.5
        for track in replayed.values()
    )


def test_repeated_stamps_keep_tracks(tracker, frames):
    results = [get_tracked_by_id(tracker.update(image, 5.0)) for image in frames[:8]]
    assert set(results[4]) == set(results[7]) != set()


@pytest.mark.parametrize("selection", [{"box": VAN_BOX}, {"nearest": True}])
def test_boxes_scale_with_image_size(tracker, frames, selection):
    run_frames(tracker, frames, 0, 5)
    tracker.follow(**selection)
    (before,) = run_frames(tracker, frames, 5, 8)
    after = tracker.update(cv2.resize(frames[7], None, fx=2, fy=2), 0.72)[0]
    assert (after.id, after.state) == (before.id, State.TRACKED)
    assert compute_xywh_iou(after.box, 2 * np.array(before.box)) > 0.6


def test_caller_may_overwrite_image_buffer(tracker, frames):
    buffer = frames[0].copy()
    tracker.update(buffer, 0.0)
    tracker.follow(box=VAN_BOX)
    buffer[:] = 0
    assert compute_xywh_iou(run_frames(tracker, frames, 1, 4)[0].box, VAN_BOX) > 0.7


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("backend", "tpu"),
        *(("key_interval", value) for value in (0, 2.5, True, "30", None)),
        *(("classes", value) for value in ("person", (), (1,), None)),
        *(("people_while_following", value) for value in ("false", 1)),
        *(("reacquire_timeout", value) for value in ("30", True, float("nan"))),
        *(("image_rotation_degrees", value) for value in (45, -90, "90", False)),
        ("model", None),
    ],
)
def test_invalid_option_error_names_option(name, value):
    with pytest.raises(InputError, match=name):
        Options(**{name: value})


def test_options_accept_equivalent_types(tmp_path):
    options = Options(model=tmp_path, key_interval=np.int64(5), reacquire_timeout=3, classes=["car"])
    assert (options.key_interval, options.reacquire_timeout) == (5, 3.0)
