"""Score positions without depth in a rendered room, from a low camera whose pitch is wrong by 2°."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from utt_ros.boxes import Image
from utt_ros.tracking import State, Tracker

sys.path.append(str(Path(__file__).parents[1] / "test"))
from tracking.synthetic_scene import (
    INTRINSICS,
    TexturedPlane,
    create_pose,
    extract_person_cutouts,
    render_scene,
)

FRAME_RATE = 10
CAMERA_HEIGHTS, PITCH_ERRORS, PERSON_HEIGHTS = (0.5, 0.75, 1.0), (-2, 2), (1.6, 1.75, 1.85, 1.65, 1.8, 1.7)


def generate_scenes(person: Image, height: float) -> Iterator[tuple[str, list[TexturedPlane]]]:
    """Yield the phase and the boards of each frame. The person is the first board."""
    crate = TexturedPlane(np.full((50, 120, 4), (40, 70, 110, 255), np.uint8), 2.2, 0, 0.5)
    for x in np.linspace(5, 2.5, 25):
        yield "whole", [TexturedPlane(person, x, 0, height)]
    yield from [("hidden feet", [TexturedPlane(person, 2.5, 0, height), crate])] * 10
    for scale in np.r_[1:0.65:4j, [0.65] * 6, 0.65:1:4j]:
        yield "crouch", [TexturedPlane(cv2.resize(person, None, fx=1, fy=scale), 2.5, 0, scale * height)]
    for x in np.linspace(2.5, 1.2, 14):
        yield "cut off by the image", [TexturedPlane(person, x, 0, height)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stills", type=Path, help="COCO-format stills with people's outlines")
    people, tracker, random = (
        extract_person_cutouts(parser.parse_args().stills),
        Tracker(),
        np.random.default_rng(0),
    )
    errors = defaultdict(list)
    for (camera_height, degrees), height in zip(
        product(CAMERA_HEIGHTS, PITCH_ERRORS), PERSON_HEIGHTS, strict=True
    ):
        stated_pose = create_pose()
        stated_pose[2, 3] = camera_height
        true_pose = stated_pose.copy()
        true_pose[:3, :3] @= Rotation.from_euler("x", degrees, degrees=True).as_matrix()
        tracker.reset()
        for index, (phase, boards) in enumerate(generate_scenes(next(people), height)):
            image, _ = render_scene(boards, true_pose, random)
            tracks = tracker.update(
                image, index / FRAME_RATE, intrinsics=INTRINSICS, camera_pose=stated_pose, ground_z=0.0
            )
            track = next((track for track in tracks if track.state == State.TRACKED and track.position), None)
            error = abs(track.position[0] - boards[0].x) if track else np.nan
            errors[phase].append(
                (error / boards[0].x, error / track.position_covariance[0] ** 0.5 if track else np.nan)
            )
    for phase, rows in errors.items():
        relative_errors, normalized_errors = np.array([row for row in rows if not np.isnan(row[0])]).T
        print(
            f"{phase}: a position in {len(relative_errors)} of {len(rows)} frames, "
            f"median error {np.median(relative_errors):.1%}, "
            f"within 2 sigma {np.mean(normalized_errors < 2):.0%}"
        )


if __name__ == "__main__":
    main()
