"""Measure targets reported after a cut, false people, missed lying people, and the scores' calibration."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from utt_ros.boxes import (
    compute_area,
    compute_intersection,
    compute_iou,
    from_xywh,
    get_size,
    stack_boxes,
    to_xywh,
)
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.datasets import open_dataset
from utt_ros.evaluation import plan, run_task
from utt_ros.evaluation.calibration import bin_probabilities, format_calibration
from utt_ros.model.config import PADDING_INTENSITY
from utt_ros.tracking import State, Tracker

FRAME_RATE = 30.0  # Hz
FRAMES_BEFORE_CUT, FRAMES_AFTER_CUT, GRACE_FRAMES = 20, 60, 2
EMPTY_FRAME_COUNT = 200
EMPTY_SEQUENCES = (  # those of the validation videos that show nobody, not even in a picture
    "val2/bobot-cube",
    "val2/bobot-juice",
    "val2/otb-Bird2",
    "val2/otb-Car4",
    "val2/otb-Vase",
    "val2/tld-panda",
    "val/votlt-car9",
)
HOLD_OUT_EVERY = 20  # as in the training recipes
STILL_FRAME_COUNT, STILL_SIZE = 3, 512
MIN_PERSON_HEIGHT = 0.25  # of the still's longer side
MATCH_IOU = 0.5
SCORE_BIN_EDGES = (0, 0.4, 0.6, 0.8, 0.9, 1)
MIN_FRAGMENT_FRACTION = 0.8  # of a box's area inside a person, from which it is a second report of them


def get_tracked_boxes(tracker: Tracker, images: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Return the `TRACKED` boxes of each image."""
    results = [tracker.update(image, index / FRAME_RATE) for index, image in enumerate(images)]
    return [
        stack_boxes([from_xywh(track.box) for track in tracks if track.state == State.TRACKED])
        for tracks in results
    ]


def measure_cuts(tracker: Tracker, data_directory: Path) -> None:
    """Follow the target of each `sot/val2` video, then cut to the `sot/val` video of the same index."""
    first_tasks, second_tasks = (
        plan(open_dataset(data_directory / "sot" / name), "sot") for name in ("val2", "val")
    )
    fractions = []
    for first_task, second_task in zip(first_tasks, second_tasks, strict=True):
        images = list(first_task.sequence.frames(0, FRAMES_BEFORE_CUT))
        image_size = images[0].shape[1::-1]
        images += [
            cv2.resize(image, image_size) for image in second_task.sequence.frames(0, FRAMES_AFTER_CUT)
        ]
        tracker.reset()
        tracker.follow(box=to_xywh(first_task.box).tolist())
        boxes = get_tracked_boxes(tracker, images)[FRAMES_BEFORE_CUT + GRACE_FRAMES :]
        fractions.append(np.mean([len(frame_boxes) > 0 for frame_boxes in boxes]))
        cut_name = f"{first_task.name} to {second_task.name}"
        print(f"{cut_name}: TRACKED in {fractions[-1]:.1%} of the frames after the cut")
    print(f"Mean {np.mean(fractions):.1%}, maximum {max(fractions):.1%}")


def measure_false_people(tracker: Tracker, data_directory: Path) -> None:
    """Perceive the start of each video that shows nobody."""
    for name in EMPTY_SEQUENCES:
        sequence = open_dataset(data_directory / "sot" / name)[0]
        tracker.reset()
        boxes = get_tracked_boxes(tracker, sequence.frames(0, min(EMPTY_FRAME_COUNT, len(sequence))))
        print(f"{name}: a person in {np.mean([len(frame_boxes) > 0 for frame_boxes in boxes]):.1%} of frames")


def find_people(
    tracker: Tracker, image: np.ndarray, person_boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each of `person_boxes` (N, 4) is reported, and whether a fragment of it is too."""
    tracker.reset()
    boxes = get_tracked_boxes(tracker, [image] * STILL_FRAME_COUNT)[-1]
    is_match = compute_iou(person_boxes, boxes) >= MATCH_IOU
    is_inside = compute_intersection(person_boxes, boxes) >= MIN_FRAGMENT_FRACTION * compute_area(boxes)
    return is_match.any(1), (is_inside & ~is_match.any(0)).any(1) | (is_match.sum(1) > 1)


def measure_lying_people(tracker: Tracker, data_directory: Path) -> None:
    """Rotate the held-out stills by 90°, and count the standing people who are still reported, once each."""
    stills, upright_count, lying_count = open_dataset(data_directory / "stills"), 0, 0
    for still_number, index in enumerate(range(HOLD_OUT_EVERY - 1, len(stills), HOLD_OUT_EVERY)):
        source, labels = stills[index].image(0), stills[index].labels(0)
        scale = STILL_SIZE / max(source.shape)
        person_boxes = labels.boxes[labels.person & ~labels.ignored] * scale
        widths, heights = get_size(person_boxes).T
        is_standing = (heights > 1.5 * widths) & (heights >= MIN_PERSON_HEIGHT * STILL_SIZE)
        if not is_standing.any():
            continue
        image = np.full((STILL_SIZE, STILL_SIZE, 3), PADDING_INTENSITY, np.uint8)
        resized = cv2.resize(source, None, fx=scale, fy=scale)
        image[: resized.shape[0], : resized.shape[1]] = resized
        is_found = find_people(tracker, image, person_boxes)[0] & is_standing
        for _ in range(1 + 2 * (still_number % 2)):  # alternately to the left and to the right
            image, person_boxes = (
                np.rot90(image),
                person_boxes[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, STILL_SIZE] * 2,
            )
        is_found_lying, is_split = find_people(tracker, np.ascontiguousarray(image), person_boxes)
        upright_count += is_found.sum()
        lying_count += (is_found & is_found_lying & ~is_split).sum()
    print(f"Of {upright_count} people found upright, {lying_count} are found lying, once each")


def measure_scores(tracker: Tracker, data_directory: Path) -> None:
    """Bin the `TRACKED` boxes of `mot/val` by score, and count those that match a label."""
    scores, is_correct = [], []
    for task in plan(open_dataset(data_directory / "mot/val"), "mot"):
        rows = run_task(tracker, task).rows
        for frame_number in task.frames:
            labels, is_in_frame = task.sequence.labels(frame_number - 1), rows.frames == frame_number
            scores += rows.scores[is_in_frame].tolist()
            is_correct += (compute_iou(rows.boxes[is_in_frame], labels.boxes) >= MATCH_IOU).any(1).tolist()
    print(format_calibration(bin_probabilities(scores, is_correct, SCORE_BIN_EDGES)))


def main() -> None:
    """Print each measurement."""
    measurements = {
        "cuts": measure_cuts,
        "false-people": measure_false_people,
        "lying": measure_lying_people,
        "scores": measure_scores,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory with sot/, mot/ and stills/")
    parser.add_argument("--only", nargs="+", choices=measurements, default=list(measurements))
    add_options(parser)
    args = parser.parse_args()
    tracker = Tracker(parse_options(args))
    for name in args.only:
        measurements[name](tracker, args.data)


if __name__ == "__main__":
    main()
