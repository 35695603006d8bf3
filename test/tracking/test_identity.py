"""Identity, and lower bounds on the shipped model's scores, on labelled video."""

from dataclasses import replace

import numpy as np
import pytest

from utt_ros.boxes import compute_iou, from_xywh, get_size, to_xywh
from utt_ros.datasets import open_dataset
from utt_ros.evaluation import evaluate, plan, run_task, score
from utt_ros.runtime.graph import Backend
from utt_ros.tracking import Options, State, Tracker


def find_track_id(person_id, frame_number, task, rows):
    labels, in_frame = task.sequence.labels(frame_number - 1), rows.frames == frame_number
    ious = compute_iou(labels.boxes[labels.ids == person_id], rows.boxes[in_frame])[0]
    assert ious.max() > 0.4
    return rows.ids[in_frame][ious.argmax()]


@pytest.mark.parametrize(
    ("people", "before", "after"), [((2, 3), 690, 716), ((3, 5), 716, 740), ((5, 6), 664, 682)]
)
def test_crossing_people_keep_their_ids(tracker, data, people, before, after):
    (full_task,) = plan(open_dataset(data / "mot/val/PETS09-S2L1"), "mot")
    task = replace(full_task, frames=range(before - 20, after + 1))
    rows = run_task(tracker, task).rows
    first, last = (
        [find_track_id(person, number, task, rows) for person in people] for number in (before, after)
    )
    assert first == last
    assert first[0] != first[1]


def test_departed_person_is_lost_among_lookalikes_and_reacquired(tracker, data):
    tasks = plan(open_dataset(data / "swing/val/PETS09-S2L1-swing"), "follow")
    task = next(task for task in tasks if task.target == 12)
    rows, (boxes, _) = run_task(tracker, task).rows, task.get_ground_truth()
    exit_frame = task.frames[np.isnan(boxes[:, 0]).argmax()]
    assert score("follow", [task], [rows]).overall["wrong"] < 1
    assert (rows.frames > exit_frame + 3 * task.sequence.fps).sum() > 30
    assert len(set(rows.ids)) == 1


def test_occluder_is_not_followed_but_is_selectable(tracker, data):
    """Persons 3 and 4 share one detection at the selection, so only the search can distinguish them."""
    task = next(
        task for task in plan(open_dataset(data / "mot/val/PETS09-S2L1"), "follow") if task.target == 4
    )
    task = replace(task, frames=task.frames[:50])
    rows = run_task(tracker, task).rows
    assert score("follow", [task], [rows]).overall["longest_wrong"] < 1

    last, sequence = task.frames[-1], task.sequence
    labels = sequence.labels(last - 1)
    (occluder_box,) = labels.boxes[labels.ids == 3]
    selected_id = tracker.follow(box=to_xywh(occluder_box).tolist())
    (track,) = tracker.update(next(iter(sequence.frames(last, last + 1))), last / sequence.fps)
    assert selected_id not in rows.ids
    assert (track.id, track.state, track.label) == (selected_id, State.TRACKED, "person")


def test_duplicate_track_does_not_replace_target(tracker, data):
    (task,) = plan(open_dataset(data / "sot/val/uav123-person12_1"), "follow")
    task = replace(task, frames=task.frames[:90])
    assert score("follow", [task], [run_task(tracker, task).rows]).overall["held"] > 85


@pytest.mark.parametrize(
    ("task_name", "split", "names", "min_scores"),
    [
        ("sot", "sot/val", ["otb-Crossing", "otb-Subway", "otb-DragonBaby", "vot-bag"], {"success": 73}),
        ("mot", "mot/val", ["TUD-Campus", "MOT16-11-a"], {"HOTA": 55, "IDF1": 66, "MOTA": 52}),
    ],
)
def test_scores_are_above_minimum(tracker, data, task_name, split, names, min_scores):
    """Each minimum is about 2 points below the measured score, which exceeds the variation among CPUs."""
    scores = evaluate(tracker, open_dataset(data / split).select_sequences(names), task_name).overall
    assert {name: scores[name] for name, minimum in min_scores.items() if scores[name] < minimum} == {}


@pytest.mark.parametrize(
    ("path", "min_held", "max_wrong"),
    [
        ("robot/val/oclrpf-room", 85, 1),
        ("scenes/val/strangers-oclrpf-hall-1", 90, 0.5),
        ("scenes/val/relit-oclrpf-hall-1", 90, 0.5),
        ("scenes/val/from-close-bobot-pillar-1", 90, 0.5),
        ("things/val/strangers-bobot-juice-1", 90, 0.5),
    ],
)
def test_follow_scores_are_within_bounds(tracker, data, path, min_held, max_wrong):
    scores = evaluate(tracker, open_dataset(data / path), "follow").overall
    assert scores["held"] >= min_held
    assert scores["wrong"] <= max_wrong


def test_full_model_tracks_in_both_modes(data, monkeypatch):
    monkeypatch.setattr(Backend, "bucket_sizes", (16,))  # each bucket costs two compilations
    tracker = Tracker(Options(model="full"))
    (people,) = plan(open_dataset(data / "mot/val/TUD-Campus"), "mot")
    people = replace(people, frames=people.frames[:15])
    assert score("mot", [people], [run_task(tracker, people).rows]).overall["IDF1"] > 60
    (bag,) = plan(open_dataset(data / "sot/val/vot-bag"), "sot")
    bag = replace(bag, frames=bag.frames[:30])
    assert score("sot", [bag], [run_task(tracker, bag).rows]).overall["success"] > 60


def test_patient_in_bed_is_tracked_once(tracker, data):
    (still,) = (still for still in open_dataset(data / "stills") if "355257" in still.name)
    labels = still.labels(0)
    (track,) = [tracker.update(still.image(0), step / 30) for step in range(3)][-1]
    assert compute_iou(labels.boxes[labels.person], from_xywh([track.box])).max() > 0.5


def test_held_out_stills_give_close_people_and_few_false_positives(tracker, data):
    """Every 20th still is held out from training."""
    stills, is_detected, has_false_positive = open_dataset(data / "stills"), [], []
    for index in range(19, len(stills), 20):
        image, labels = stills[index].image(0), stills[index].labels(0)
        if not 1.2 < image.shape[1] / image.shape[0] < 1.52:  # one shape of graph
            continue
        tracker.reset()
        tracks = [tracker.update(image, step / 30) for step in range(3)][-1]
        boxes = np.array([track.box for track in tracks if track.state == State.TRACKED])
        close_boxes = labels.boxes[
            labels.person & ~labels.ignored & (get_size(labels.boxes)[:, 1] > image.shape[0] / 2)
        ]
        is_detected += list(compute_iou(close_boxes, from_xywh(boxes.reshape(-1, 4))).max(1, initial=0) > 0.5)
        if not labels.person.any():
            has_false_positive.append(len(boxes) > 0)
    print(f"close people detected: {sum(is_detected)}/{len(is_detected)}")
    print(f"stills with a false positive: {sum(has_false_positive)}/{len(has_false_positive)}")
    assert np.mean(is_detected) > 0.8
    assert np.mean(has_false_positive) < 0.1
