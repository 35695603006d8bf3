"""Score positions without depth, and motion, against the ground positions of PETS09-S2L1.

Only the camera is fitted to the labels: its focal length and its pose, from the bottom centers of the boxes.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from utt_ros.boxes import Array, compute_iou, from_xywh
from utt_ros.datasets import open_dataset
from utt_ros.tracking import Box, Intrinsics, State, Track, Tracker
from utt_ros.tracking.geometry.camera_geometry import BODY_SWAY, PositionMeasurement
from utt_ros.tracking.geometry.gating import NO_FIX
from utt_ros.tracking.geometry.position_state import NO_POSITION

WALKING_SPEED = 0.5  # m/s, of the labels over the surrounding second


def fit_camera(labels: Array, width: int, height: int) -> tuple[Intrinsics, Array]:
    """Return a pinhole camera and its pose (4, 4), from rows of `gt.txt`."""
    pixels = labels[:, 2:4] - 1.5 + labels[:, 4:6] * [0.5, 1]
    points, center = np.c_[labels[:, 7:9], np.zeros(len(labels))], (np.array([width, height]) - 1) / 2
    matrix = np.array([[width, 0, center[0]], [0, width, center[1]], [0, 0, 1]], float)
    _, rotation, translation = cv2.solvePnP(points, pixels, matrix, None)

    def compute_residuals(values: Array) -> Array:
        optical_points = Rotation.from_rotvec(values[:3]).apply(points) + values[3:6]
        return (values[6] * optical_points[:, :2] / optical_points[:, 2:] + center - pixels).ravel()

    values = least_squares(compute_residuals, np.r_[rotation.ravel(), translation.ravel(), width]).x
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(values[:3]).as_matrix(), values[3:6]
    return Intrinsics(values[6], values[6], *center), np.linalg.inv(pose)


def filter_labels(labels: Array, pose: Array, fps: int) -> Iterator[list[Track]]:
    """Yield each frame's tracks, with the labelled positions as the measurements."""
    states, covariance, up_vector = {}, BODY_SWAY**2 * np.eye(3), np.array([0, 0, 1.0])
    for frame_number in range(1, int(labels[:, 0].max()) + 1):
        tracks, time = [], frame_number / fps
        for label in labels[labels[:, 0] == frame_number]:
            person_id, point = int(label[1]), np.r_[label[7:9], 1]
            measurement = PositionMeasurement(
                point, pose, covariance, covariance, True, -np.inf, np.ones(2), up_vector
            )
            states[person_id] = states.get(person_id, NO_POSITION).update(
                measurement, NO_FIX, time, has_speed_limit=True
            )
            fields = states[person_id].get_track_fields(time, is_fixed_frame=True, extrapolate=False)
            tracks.append(
                Track(person_id, State.TRACKED, "person", 1, Box(*label[2:6]), False, time, **fields)
            )
        yield tracks


def print_scores(results: Iterable[Iterable[Track]], labels: Array, camera_position: Array, fps: int) -> None:
    """Match each labelled box to a `TRACKED` one at an IoU of 0.5, and compare them on the ground."""
    positions = {(int(row[0]), int(row[1])): row[7:9] for row in labels}
    metrics: dict[str, list[float]] = {
        name: [] for name in ("located", "range", "covered", "walking", "heading")
    }
    prediction_errors, previous_positions = [], {}
    for frame_number, tracks in enumerate(results, 1):
        tracked = [track for track in tracks if track.state == State.TRACKED]
        for label in labels[labels[:, 0] == frame_number] if tracked else ():
            overlaps = compute_iou(
                from_xywh([label[2:6] - [1, 1, 0, 0]]), from_xywh([track.box for track in tracked])
            )[0]
            track, person_id = tracked[overlaps.argmax()], int(label[1])
            if overlaps.max() < 0.5:
                continue
            metrics["located"].append(track.position is not None)
            if track.position is None:
                continue
            position = np.array(track.position[:2])
            error, covariance = position - label[7:9], np.reshape(track.position_covariance, (3, 3))[:2, :2]
            metrics["range"].append(np.linalg.norm(error) / np.linalg.norm(label[7:9] - camera_position[:2]))
            metrics["covered"].append(error @ np.linalg.solve(covariance, error) < 5.99)
            earlier_position, later_position, future_position = (
                positions.get((frame_number + step, person_id)) for step in (-fps // 2, fps // 2, fps)
            )
            if track.motion and earlier_position is not None and later_position is not None:
                velocity = later_position - earlier_position
                is_walking = np.linalg.norm(velocity) > WALKING_SPEED
                metrics["walking"].append(track.motion.is_moving == is_walking)
                if is_walking:
                    cosine = np.dot((track.motion.heading or (0, 0))[:2], velocity) / np.linalg.norm(velocity)
                    metrics["heading"].append(cosine > np.cos(np.radians(20)))
            if track.motion and future_position is not None and track.id in previous_positions:
                displacements = [
                    track.predict_position(1.0)[:2] - position,
                    fps * (position - previous_positions[track.id]),
                ]
                prediction_errors.append(
                    np.linalg.norm(displacements - (future_position - label[7:9]), axis=1)
                )
        previous_positions = {track.id: np.array(track.position[:2]) for track in tracked if track.position}
    print(f"matched boxes with a position: {np.mean(metrics['located']):.1%} of {len(metrics['located'])}")
    print(f"median error: {np.median(metrics['range']):.1%} of range")
    print(f"labels in the 95% ellipse: {np.mean(metrics['covered']):.1%}")
    for name in ("walking", "heading"):
        print(f"{name} correct: {np.mean(metrics[name]):.1%} of {len(metrics[name])}")
    print(
        "median displacement error after 1 s: {:.2f} m; from the last two positions: {:.2f} m".format(
            *np.median(prediction_errors, 0)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="the directory of PETS09-S2L1")
    (sequence,) = open_dataset(parser.parse_args().sequence)
    labels = np.loadtxt(sequence.directory / "gt/gt.txt", delimiter=",")
    intrinsics, pose = fit_camera(labels, *next(sequence.frames()).shape[1::-1])
    print("From the labelled positions:")
    print_scores(filter_labels(labels, pose, round(sequence.fps)), labels, pose[:3, 3], round(sequence.fps))
    print("From the video:", flush=True)
    tracker = Tracker()
    results = (
        tracker.update(image, index / sequence.fps, intrinsics=intrinsics, camera_pose=pose, ground_z=0.0)
        for index, image in enumerate(sequence.frames())
    )
    print_scores(results, labels, pose[:3, 3], round(sequence.fps))


if __name__ == "__main__":
    main()
