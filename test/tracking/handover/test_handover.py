"""One target for two cameras, with scripted networks."""

from dataclasses import replace

import numpy as np
import pytest
from tracking.scripted_camera import INTRINSICS, WALL_DEPTH
from tracking.scripted_networks import FRAME_RATE, HEIGHT, WIDTH, ScriptedNetworks, ScriptedObject
from tracking.synthetic_scene import create_pose

from utt_ros.tracking import CameraHandover, HandoverTracker, Options, SelectionError, State, TargetState
from utt_ros.tracking.selection import PeopleInView, find_nearest_camera

WORKER, STRANGER = ScriptedObject("worker", 80), ScriptedObject("stranger", 240)
LOOKALIKE = replace(STRANGER, name="twin", resembles=("worker", 0.95))
SIDE_CLOCK_OFFSET = 500.0  # seconds
PERSON_DEPTH = 3.0  # meters


class TwoCameraRunner:
    """Feeds frames to two cameras whose clocks differ. With `side_yaw`, they have depth and poses."""

    def __init__(self, side_yaw=None, **options):
        self._networks, self._stamp, self._side_yaw, handover = (
            ScriptedNetworks(),
            0.0,
            side_yaw,
            CameraHandover(),
        )
        self.front, self.side = (
            HandoverTracker(handover, Options(**options), networks=self._networks) for _ in range(2)
        )

    def run_frames(self, duration, front=(), side=()):
        """Return each camera's results for `duration` seconds. A camera whose objects are None is silent."""
        front_results, side_results = [], []
        for _ in range(round(duration * FRAME_RATE)):
            self._stamp += 1 / FRAME_RATE
            if front is not None:
                front_results.append(self._run_frame(self.front, front, self._stamp, 0.0))
            if side is not None:
                side_results.append(
                    self._run_frame(self.side, side, self._stamp + SIDE_CLOCK_OFFSET, self._side_yaw)
                )
        return front_results, side_results

    def select_worker(self, front=(), side=()):
        """Follow `WORKER` in the front camera for 0.9 seconds, and return their ID."""
        self.run_frames(0.2, [WORKER, *front], side)
        track_id = self.front.follow(box=WORKER.xywh)
        self.run_frames(0.9, [WORKER, *front], side)
        return track_id

    def _run_frame(self, tracker, objects, stamp, yaw):
        geometry = {}
        if self._side_yaw is not None:
            depth = np.full((HEIGHT, WIDTH), WALL_DEPTH)
            for x0, y0, x1, y1 in (scripted.box.astype(int) for scripted in objects):
                depth[y0:y1, x0:x1] = PERSON_DEPTH
            geometry = {"depth": depth, "intrinsics": INTRINSICS, "camera_pose": create_pose(yaw=yaw)}
        return tracker.update(self._networks.render_image(objects), stamp, **geometry)


def get_states(results):
    return {tracks.target_status.state for tracks in results}


def is_following(tracks, track_id, scripted):
    return (tracks.selected_id, tracks[0].id, tracks[0].state) == (
        track_id,
        track_id,
        State.TRACKED,
    ) and scripted.is_at(tracks[0])


def test_target_crosses_gap_and_returns_under_one_id():
    runner = TwoCameraRunner(people_while_following=True)
    track_id = runner.select_worker(side=[STRANGER])
    _, side = runner.run_frames(1, side=[STRANGER])
    assert get_states(side) == {TargetState.SEARCHING}
    front, side = runner.run_frames(1, side=[WORKER, STRANGER])
    assert is_following(side[-1], track_id, WORKER)
    assert (len(side[-1]), front[-1][0].id, front[-1][0].state) == (2, track_id, State.LOST)
    front, _ = runner.run_frames(1, front=[WORKER])
    assert is_following(front[-1], track_id, WORKER)


def test_only_one_camera_has_target_in_overlap():
    runner = TwoCameraRunner()
    track_id = runner.select_worker()
    front, side = runner.run_frames(1, [WORKER], [WORKER])
    assert (get_states(front), get_states(side)) == ({TargetState.FOLLOWING}, {TargetState.SEARCHING})
    assert (runner.front.is_status_current(), runner.side.is_status_current()) == (True, False)
    _, side = runner.run_frames(0.6, side=[WORKER])
    assert is_following(side[-1], track_id, WORKER)
    assert (runner.front.is_status_current(), runner.side.is_status_current()) == (False, True)


def test_lookalike_is_not_acquired_during_brief_occlusion():
    runner = TwoCameraRunner()
    track_id = runner.select_worker(side=[LOOKALIKE])
    runner.run_frames(0.3, side=[LOOKALIKE])
    front, _ = runner.run_frames(0.3, [WORKER], [LOOKALIKE])
    assert is_following(front[-1], track_id, WORKER)


def test_distractor_from_first_camera_is_not_acquired_by_second():
    similar = replace(LOOKALIKE, x=160, resembles=("worker", 0.8))
    for is_known, expected_state in ((False, State.TRACKED), (True, State.LOST)):
        runner = TwoCameraRunner()
        runner.select_worker(front=[similar] * is_known)
        _, side = runner.run_frames(1, side=[similar])
        assert side[-1][0].state == expected_state


@pytest.mark.parametrize(("side_yaw", "expected_state"), [(0.3, State.TRACKED), (np.pi, State.LOST)])
def test_lookalike_beyond_position_gate_is_never_acquired(side_yaw, expected_state):
    runner, lookalike = TwoCameraRunner(side_yaw), replace(LOOKALIKE, x=150)
    runner.select_worker(side=[lookalike])
    _, side = runner.run_frames(2.5, side=[lookalike])
    assert side[-1][0].state == expected_state


@pytest.mark.parametrize(("x", "expected_state"), [(270, State.TRACKED), (160, State.LOST), (50, State.LOST)])
def test_changed_appearance_is_acquired_only_on_expected_side(x, expected_state):
    runner = TwoCameraRunner()
    runner.select_worker()
    _, side = runner.run_frames(1, side=[ScriptedObject("relit", x, resembles=("worker", 0.66))])
    assert side[-1][0].state == expected_state


@pytest.mark.parametrize(
    ("x", "similarity", "expected_state"),
    [(80, 0.5, State.TRACKED), (80, 0.1, State.LOST), (270, 0.5, State.LOST)],
)
def test_changed_appearance_is_acquired_only_at_predicted_position(x, similarity, expected_state):
    runner, relit = (
        TwoCameraRunner(side_yaw=0.0),
        ScriptedObject("relit", x, resembles=("worker", similarity)),
    )
    runner.select_worker(side=[relit])
    _, side = runner.run_frames(1, side=[relit])
    assert side[-1][0].state == expected_state


def test_lookalikes_are_ambiguous_until_one_is_selected():
    runner = TwoCameraRunner()
    runner.select_worker()
    _, side = runner.run_frames(1, side=[WORKER, LOOKALIKE])
    assert TargetState.FOLLOWING not in get_states(side)
    assert (side[-1].target_status.state, runner.front.is_status_current()) == (TargetState.AMBIGUOUS, False)
    track_id = runner.side.follow(track_id=side[-1].target_status.candidate_ids[0])
    (front,), (side,) = runner.run_frames(0.1, side=[WORKER, LOOKALIKE])
    assert (front.selected_id, side.selected_id, side[0].state) == (track_id, track_id, State.TRACKED)


def test_silent_camera_releases_target():
    runner = TwoCameraRunner()
    track_id = runner.select_worker(side=[WORKER])
    _, side = runner.run_frames(1.5, None, [WORKER])
    assert is_following(side[-1], track_id, WORKER)
    front, _ = runner.run_frames(1, [WORKER], [WORKER])
    assert get_states(front) == {TargetState.SEARCHING}


def test_timeout_counts_from_last_observation_in_any_camera():
    runner = TwoCameraRunner(reacquire_timeout=1.0)
    runner.select_worker()
    assert get_states(runner.run_frames(0.8)[1]) == {TargetState.SEARCHING}
    runner.run_frames(0.4)
    front, side = runner.run_frames(1, side=[WORKER])
    assert get_states(front + side) == {TargetState.TIMED_OUT}


def test_object_stays_with_its_camera():
    runner, ball = TwoCameraRunner(), ScriptedObject("ball", 160, width=30, height=30, detection_score=0)
    runner.front.follow(box=ball.xywh)
    assert get_states(runner.run_frames(1, [ball])[0]) == {TargetState.FOLLOWING}
    assert get_states(runner.run_frames(1, side=[ball, WORKER])[1]) == {TargetState.SEARCHING}


def test_refused_request_keeps_target_and_perceive_applies_to_all():
    runner = TwoCameraRunner()
    track_id = runner.select_worker()
    with pytest.raises(SelectionError, match="has not been recognized in this camera"):
        runner.side.follow(track_id=track_id)
    assert is_following(runner.run_frames(0.1, [WORKER])[0][0], track_id, WORKER)
    runner.side.perceive()
    front, side = runner.run_frames(0.2, [WORKER])
    assert get_states(front + side) == {TargetState.NO_TARGET}
    assert runner.front.follow(track_id=track_id) == track_id
    runner.run_frames(0.3, [WORKER])
    assert is_following(runner.run_frames(1, side=[WORKER])[1][-1], track_id, WORKER)


def test_selection_during_recognizing_frame_is_not_overwritten():
    def count_frames_until_handover(runner):
        runner.select_worker(front=[STRANGER], side=[WORKER])
        return [tracks[0].state for tracks in runner.run_frames(1, [STRANGER], [WORKER])[1]].index(
            State.TRACKED
        )

    frame_count, runner = count_frames_until_handover(TwoCameraRunner()), TwoCameraRunner()
    runner.select_worker(front=[STRANGER], side=[WORKER])
    runner.run_frames(frame_count / FRAME_RATE, [STRANGER], [WORKER])
    runner.run_frames(0.1, [STRANGER], None)
    selected_ids = []
    runner.side.networks.on_frame = lambda: (
        selected_ids or selected_ids.append(runner.front.follow(box=STRANGER.xywh))
    )
    runner.run_frames(0.1, None, [WORKER])
    front, side = runner.run_frames(1, [STRANGER], [WORKER])
    assert is_following(front[-1], selected_ids[0], STRANGER)
    assert get_states(side) == {TargetState.SEARCHING}


def test_any_camera_saves_and_loads_for_all(tmp_path):
    runner, path = TwoCameraRunner(), tmp_path / "worker.safetensors"
    track_id = runner.select_worker()
    assert runner.side.save_target(path) == track_id
    assert runner.run_frames(1, side=[WORKER])[1][-1].target_status.target_name == "worker"
    runner = TwoCameraRunner()
    track_id = runner.front.load_target(path)
    assert is_following(runner.run_frames(1.5, [STRANGER], [WORKER])[1][-1], track_id, WORKER)
    front, _ = runner.run_frames(1, [WORKER, STRANGER])
    assert (is_following(front[-1], track_id, WORKER), front[-1].target_status.target_name) == (
        True,
        "worker",
    )


def test_nearest_camera_is_chosen_by_range_or_else_by_area():
    def create_people(areas, ranges):
        return PeopleInView(np.array(areas), np.array(ranges), False)

    empty = create_people([], [])
    assert (
        find_nearest_camera([empty, create_people([0.2], [3.0]), create_people([0.1, 0.1], [4, 2])], 8) == 2
    )
    assert (
        find_nearest_camera([empty, create_people([0.2], [np.nan]), create_people([0.1], [np.nan])], 8) == 1
    )
    with pytest.raises(SelectionError, match="no person in view"):
        find_nearest_camera([empty, empty], 8)
