"""Count the frames in which real people, and three composited pictures of people, are listed.

The poster and the screen are drawn on two walls of the RealSense clip, whose depth is unchanged. The sign
is a board at 1 m, with generated depth.

The relief threshold was chosen on this clip. A child, and someone lying or leaning, are tested only on
generated depth.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from utt_ros.boxes import find_smallest_box_at, from_xywh
from utt_ros.io.video import Video
from utt_ros.tracking import Intrinsics, Tracker

sys.path.append(str(Path(__file__).parents[1] / "test"))
from tracking.synthetic_scene import extract_person_cutouts

# x, y, width and height in the clip
PICTURES = {"poster": (75, 80, 95, 185), "screen": (568, 130, 70, 150), "sign": (35, 285, 105, 190)}
PEOPLE = {"seated person": (180, 160, 160, 320), "standing person": (395, 45, 115, 435)}
CUTOUT_HEIGHT_FRACTION, SIGN_MILLIMETERS, SIGN_NOISE_MILLIMETERS = 0.85, 1000, 5


def draw_pictures(image: np.ndarray, cutouts: list[np.ndarray]) -> None:
    for (x, y, width, height), cutout in zip(PICTURES.values(), cutouts, strict=True):
        scale = CUTOUT_HEIGHT_FRACTION * height / len(cutout)
        cutout = cv2.resize(cutout, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        top, left = y + (height - len(cutout)) // 2, x + (width - cutout.shape[1]) // 2
        image[y : y + height, x : x + width] = 200
        region = image[top : top + len(cutout), left : left + cutout.shape[1]]
        np.copyto(region, cutout[..., :3], where=cutout[..., 3:] > 127)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path, help="a directory with video.mp4, depth/ and intrinsics.json")
    parser.add_argument("stills", type=Path, help="COCO-format stills with people's outlines")
    args = parser.parse_args()
    calibration = json.loads((args.clip / "intrinsics.json").read_text())
    intrinsics = Intrinsics(*(calibration[name] for name in ("fx", "fy", "cx", "cy")))
    cutouts = [cutout for cutout, _ in zip(extract_person_cutouts(args.stills), PICTURES, strict=False)]
    regions, tracker, random = PICTURES | PEOPLE, Tracker(), np.random.default_rng(0)

    def get_region_name(box: tuple[float, ...]) -> str:
        index = find_smallest_box_at(
            from_xywh(list(regions.values())), np.add(box[:2], np.divide(box[2:], 2))
        )
        return "elsewhere" if index is None else list(regions)[index]

    depth_paths = sorted((args.clip / "depth").glob("*.png"))
    for has_depth in (False, True):
        counts = Counter(dict.fromkeys(regions, 0))
        tracker.reset()
        for (_, stamp, image), path in zip(
            Video(args.clip / "video.mp4").read_frames(), depth_paths, strict=True
        ):
            depth, (x, y, width, height) = cv2.imread(str(path), cv2.IMREAD_UNCHANGED), PICTURES["sign"]
            depth[y : y + height, x : x + width] = random.normal(
                SIGN_MILLIMETERS, SIGN_NOISE_MILLIMETERS, (height, width)
            )
            draw_pictures(image, cutouts)
            tracks = tracker.update(image, stamp, depth=depth if has_depth else None, intrinsics=intrinsics)
            counts.update({get_region_name(track.box) for track in tracks})
        track_id = tracker.follow(nearest=True)
        nearest_name = next(get_region_name(track.box) for track in tracks if track.id == track_id)
        print(
            f"depth {has_depth}: of {len(depth_paths)} frames, listed {dict(counts)}; nearest: {nearest_name}"
        )


if __name__ == "__main__":
    main()
