"""Score camera handover on the people who cross between two views that are cut from one labelled video.

The views are its left and right parts, which overlap or have a gap. The right one is scaled, and in other
light. A crossing is complete in the first frame in which the person is visible only in the second view.
The person is selected by their track, once they have one; a crossing with none in time is not scored.
With --ground, the views have the camera that benchmarks/ground.py fits to PETS09-S2L1, and so give positions.

The thresholds were chosen on mot/train and crowd/train. Most crossings of mot/val and crowd/val are from
PETS09-S2L1, whose people are small and mostly in dark coats. The wrong frames include those in which the
first camera had already changed target.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from ground import fit_camera

from utt_ros.boxes import Array, Image, clip_boxes, compute_max_iou, from_xywh, get_size
from utt_ros.datasets import open_dataset
from utt_ros.datasets.sequence import Sequence
from utt_ros.evaluation.follow import MIN_CORRECT_IOU
from utt_ros.tracking import CameraHandover, HandoverTracker, Intrinsics, State

FRAME_RATE = 10  # Hz, at most
VIEW_WIDTHS = {"overlap": 0.56, "gap": 0.44}  # of the video's width
RIGHT_SCALE = 0.7
RIGHT_GAINS = ((0.45, 0.55, 0.7), (1.35, 1.15, 0.95))  # on B, G and R, for alternate people
MIN_HEIGHT = 60  # source pixels, at the selection
MIN_SELECTION_VISIBILITY, MIN_VISIBILITY, MAX_HIDDEN_VISIBILITY = 0.8, 0.5, 0.3
MIN_LEAD, MAX_LEAD = 1.0, 3.0  # seconds from the selection until the person has left the first view
MAX_TRANSIT, MAX_DELAY, FOLLOW_DURATION = 5.0, 1.0, 2.0  # seconds
MIN_SELECTION_IOU, MIN_HELD_IOU = 0.6, 0.5


class View(NamedTuple):
    """The columns from `left` to `right` of a video."""

    left: int
    right: int
    scale: float = 1.0
    gains: tuple[float, ...] = (1.0, 1.0, 1.0)

    def render_image(self, image: Image) -> Image:
        crop = cv2.resize(
            image[:, self.left : self.right], None, fx=self.scale, fy=self.scale, interpolation=cv2.INTER_AREA
        )
        return cv2.transform(crop, np.diag(self.gains))

    def get_geometry(self, intrinsics: Intrinsics, pose: Array) -> dict[str, Any]:
        """Return the arguments of `Tracker.update` for this part of a camera with `intrinsics` and `pose`."""
        focal_lengths = self.scale * np.array([intrinsics.fx, intrinsics.fy])
        center = self.scale * (np.array([intrinsics.cx - self.left, intrinsics.cy]) + 0.5) - 0.5
        return {"intrinsics": Intrinsics(*focal_lengths, *center), "camera_pose": pose, "ground_z": 0.0}

    def transform_boxes(self, boxes: Array, height: int) -> Array:
        return self.scale * clip_boxes(boxes - [self.left, 0, self.left, 0], self.right - self.left, height)


class Crossing(NamedTuple):
    """The first axis of `views` and `boxes` is the camera: the one that is left, then the one entered."""

    name: str
    views: list[View]
    frame_indices: Array  # (F,)
    boxes: Array  # (2, F, 4)
    is_selectable: Array  # (F,)
    complete_index: int  # into `frame_indices`


class CrossingResult(NamedTuple):
    delay: float  # seconds from the complete crossing until the second camera tracks the person
    is_stranger_acquired: bool  # by the second camera
    wrong_count: int
    frame_count: int


def find_crossings(sequence: Sequence, view_width: float) -> Iterator[Crossing]:
    indices = np.arange(0, len(sequence), max(round(sequence.fps / FRAME_RATE), 1))
    rate, (height, width) = sequence.fps / indices[1], sequence.image(0).shape[:2]
    rows_by_person: dict[int, Array] = {}  # the box and the visibility in each frame
    for step, labels in enumerate(map(sequence.labels, indices.tolist())):
        for row in np.flatnonzero(~labels.ignored):
            rows = rows_by_person.setdefault(int(labels.ids[row]), np.zeros((len(indices), 5)))
            rows[step] = *labels.boxes[row], labels.visibility[row]
    for person_id, rows in rows_by_person.items():
        column_count = round(view_width * width)
        left = View(0, column_count)
        right = View(width - column_count, width, RIGHT_SCALE, RIGHT_GAINS[person_id % 2])
        for views in ([left, right], [right, left]):
            boxes = np.stack([view.transform_boxes(rows[:, :4], height) for view in views])
            widths = get_size(boxes)[..., 0] / [[view.scale] for view in views]
            first_visibility, second_visibility = widths / get_size(rows[:, :4])[:, 0].clip(1) * rows[:, 4]
            is_selectable = (first_visibility >= MIN_SELECTION_VISIBILITY) & (
                get_size(rows[:, :4])[:, 1] >= MIN_HEIGHT
            )
            is_inside = widths[0] / get_size(rows[:, :4])[:, 0].clip(1) >= MAX_HIDDEN_VISIBILITY
            for exit_step in np.flatnonzero(is_inside[:-1] & ~is_inside[1:]) + 1:
                lead_times = (exit_step - np.arange(len(indices))) / rate
                is_start = is_selectable & (lead_times >= MIN_LEAD) & (lead_times <= MAX_LEAD)
                starts = np.flatnonzero(is_start)
                ends = np.flatnonzero(
                    (second_visibility >= MIN_VISIBILITY)
                    & ~is_inside
                    & (lead_times <= 0)
                    & (lead_times >= -MAX_TRANSIT)
                )
                if len(starts) and len(ends) and ends[0] + MAX_DELAY * rate < len(indices):
                    steps = slice(starts[0], ends[0] + round(FOLLOW_DURATION * rate) + 1)
                    name = f"{sequence.name} person {person_id} at frame {indices[ends[0]] + 1}"
                    yield Crossing(
                        name, views, indices[steps], boxes[:, steps], is_start[steps], ends[0] - starts[0]
                    )


def run_crossing(
    trackers: list[HandoverTracker], sequence: Sequence, crossing: Crossing, *, has_ground: bool
) -> CrossingResult | None:
    geometries = [{}, {}]
    if has_ground:
        labels = np.loadtxt(sequence.directory / "gt/gt.txt", delimiter=",")
        calibration = fit_camera(labels, *sequence.image(0).shape[1::-1])
        geometries = [view.get_geometry(*calibration) for view in crossing.views]
    for tracker in trackers:
        tracker.reset()
    overlaps = np.full(crossing.boxes.shape[:2], np.nan)  # where a camera reports the target as TRACKED
    selection_step = None
    for step, index in enumerate(crossing.frame_indices.tolist()):
        for camera_index, (tracker, view) in enumerate(zip(trackers, crossing.views, strict=True)):
            tracks = tracker.update(
                view.render_image(sequence.image(index)), index / sequence.fps, **geometries[camera_index]
            )
            track_overlaps = {
                track.id: compute_max_iou(from_xywh(track.box), crossing.boxes[camera_index, step])
                for track in tracks
                if track.state == State.TRACKED
            }
            overlaps[camera_index, step] = track_overlaps.get(tracks.selected_id, np.nan)
            can_select = selection_step is None and camera_index == 0 and crossing.is_selectable[step]
            if can_select and max(track_overlaps.values(), default=0) >= MIN_SELECTION_IOU:
                selection_step = step
                tracker.follow(track_id=max(track_overlaps, key=track_overlaps.get))
        if selection_step is None and not crossing.is_selectable[step + 1 :].any():
            return None
    times = (crossing.frame_indices - crossing.frame_indices[crossing.complete_index]) / sequence.fps
    acquired_overlaps = overlaps[1, ~np.isnan(overlaps[1])]
    return CrossingResult(
        round(float(times[(overlaps[1] >= MIN_HELD_IOU) & (times >= 0)].min(initial=np.inf)), 2),
        bool((acquired_overlaps[:1] < MIN_CORRECT_IOU).any()),
        int((overlaps < MIN_CORRECT_IOU).any(0).sum()),
        len(times) - 1 - selection_step,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+", help="sequences in which everyone is labelled")
    parser.add_argument("--ground", action="store_true", help="for labels with ground positions")
    args = parser.parse_args()
    sequences = [sequence for path in args.datasets for sequence in open_dataset(path)]
    handover = CameraHandover()
    first_tracker = HandoverTracker(handover)
    trackers = [first_tracker, HandoverTracker(handover, networks=first_tracker.networks)]
    for layout, view_width in VIEW_WIDTHS.items():
        results = []
        for sequence in sequences:
            for crossing in find_crossings(sequence, view_width):
                results.append(run_crossing(trackers, sequence, crossing, has_ground=args.ground))
                print(f"{layout}, {crossing.name}: {results[-1]}", flush=True)
        delays, is_stranger_acquired, wrong_counts, frame_counts = np.array(list(filter(None, results))).T
        print(
            f"{layout}: acquired within {MAX_DELAY:g} s in {(delays <= MAX_DELAY).sum()} of {len(delays)}, "
            f"within {FOLLOW_DURATION:g} s in {np.isfinite(delays).sum()}; "
            f"strangers acquired: {is_stranger_acquired.sum():.0f}; "
            f"wrong: {wrong_counts.sum() / frame_counts.sum():.2%}"
        )


if __name__ == "__main__":
    main()
