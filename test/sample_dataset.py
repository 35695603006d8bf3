"""A small data set made from the demo's video, for the tests that need labels but measure no score.

The boxes are model-labelled on every ninth frame, and interpolated between those.
"""

import json

import cv2
import numpy as np
from layouts import write_lines

from utt_ros.io.video import Video

PERSON_SEQUENCE, OBJECT_SEQUENCE = "sot/train/clip-person", "sot/train/clip-van"
CROWD_SEQUENCE = "sot/val/clip-crowd"  # at least five people are in view
MOT_SEQUENCE = "mot/train/MOT16-09"  # the path that `layouts` reads

# Each maps a frame index to x, y, width and height.
_FIRST_PEOPLE = (
    {0: (641, 240, 43, 85), 9: (563, 239, 38, 86), 18: (465, 234, 31, 84)},
    {0: (500, 158, 28, 77), 9: (475, 166, 28, 76), 18: (431, 174, 29, 77)},
    {0: (252, 215, 32, 93), 9: (307, 209, 31, 86), 18: (356, 195, 32, 82)},
)
_LATER_PERSON = {
    18: (702, 279, 46, 109),
    27: (649, 258, 37, 103),
    36: (594, 241, 38, 97),
    45: (541, 226, 34, 92),
    54: (490, 213, 35, 88),
    63: (464, 200, 30, 85),
}
_VAN = {0: (652, 43, 72, 56)}
_FIRST_INDICES = range(12)  # the frames that show only `_FIRST_PEOPLE`
_SOT_SEQUENCES = {
    PERSON_SEQUENCE: (_LATER_PERSON, range(18, 64)),
    OBJECT_SEQUENCE: (_VAN, range(18, 64)),
    CROWD_SEQUENCE: (_LATER_PERSON, range(54, 64)),
}
_MIN_FOREGROUND_DIFFERENCE = 30  # intensity levels from the background, in some channel


def write_sample_dataset(clip, root):
    """Write single-object sequences, a multi-object sequence and stills into `root`, and return `root`."""
    images = [image for _, _, image in Video(clip).read_frames(stop=max(_LATER_PERSON) + 1)]
    for path, (keyframe_boxes, indices) in _SOT_SEQUENCES.items():
        _write_images(images, indices, root / path / "img")
        write_lines(
            root / path / "groundtruth.txt", [_interpolate_box(keyframe_boxes, index) for index in indices]
        )
    _write_mot_sequence(images, root / MOT_SEQUENCE)
    _write_stills(images, root / "stills")
    return root


def extract_clip_cutouts(images):
    """Return a BGRA image of each person in the first of the demo's `images`, by background subtraction."""
    cutouts = []
    for x, y, width, height in (keyframe_boxes[0] for keyframe_boxes in _FIRST_PEOPLE[::-1]):
        crops = np.stack([image[y : y + height, x : x + width] for image in images])
        is_foreground = np.abs(crops[0] - np.median(crops, 0)).max(2) > _MIN_FOREGROUND_DIFFERENCE
        mask = cv2.morphologyEx(np.uint8(255 * is_foreground), cv2.MORPH_CLOSE, np.ones((5, 5)))
        cutouts.append(np.dstack([crops[0], mask]))
    return cutouts


def _interpolate_box(keyframe_boxes, index):
    columns = np.transpose(list(keyframe_boxes.values()))
    return [round(np.interp(index, list(keyframe_boxes), column)) for column in columns]


def _write_images(images, indices, directory):
    directory.mkdir(parents=True)
    for number, index in enumerate(indices, 1):
        cv2.imwrite(str(directory / f"{number:06d}.jpg"), images[index])


def _write_mot_sequence(images, directory):
    """Write MOTChallenge's layout, which counts frames and pixels from 1."""
    _write_images(images, _FIRST_INDICES, directory / "img1")
    rows = [
        (index + 1, person_id, *np.add(_interpolate_box(keyframe_boxes, index), (1, 1, 0, 0)), 1, 1, 1)
        for index in _FIRST_INDICES
        for person_id, keyframe_boxes in enumerate(_FIRST_PEOPLE, 1)
    ]
    write_lines(directory / "gt/gt.txt", rows)
    write_lines(directory / "det/det.txt", [(row[0], -1, *row[2:7]) for row in rows])


def _write_stills(images, directory):
    _write_images(images, _FIRST_INDICES, directory / "images")
    document = {
        "images": [{"id": index, "file_name": f"images/{index + 1:06d}.jpg"} for index in _FIRST_INDICES],
        "annotations": [
            {"image_id": index, "category_id": 1, "bbox": _interpolate_box(keyframe_boxes, index)}
            for index in _FIRST_INDICES
            for keyframe_boxes in _FIRST_PEOPLE
        ],
        "categories": [{"id": 1, "name": "person"}],
    }
    (directory / "annotations.json").write_text(json.dumps(document))
