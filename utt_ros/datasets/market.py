"""Read Market-1501's layout: person crops named `IDENTITY_cCAMERA...jpg`."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from utt_ros.datasets.dataset import Dataset
from utt_ros.datasets.labels import Labels, LabelsByFrame
from utt_ros.datasets.sequence import Sequence
from utt_ros.errors import UttError
from utt_ros.io.frame_sources import FrameSource, ImageFileSource
from utt_ros.io.image_files import list_images

SPLIT_NAMES = ("bounding_box_train", "bounding_box_test")

_FILE_NAME_PATTERN = re.compile(r"(-?\d+)_c\d")


def open_market(directory: Path) -> Dataset:
    """Open one sequence per identity, whose frames are that identity's crops."""
    crop_names = defaultdict[int, list[str]](list)
    for name in list_images(directory):
        if not (match := _FILE_NAME_PATTERN.match(name)):
            raise UttError(f"{directory / name} must have a name of the form 0002_c1s1_000451_03.jpg")
        crop_names[int(match[1])].append(name)

    def open_sequence(identity: int) -> Sequence:
        frame_source = ImageFileSource(directory, crop_names[identity])
        read_labels = partial(_create_full_image_labels, frame_source, identity)
        return Sequence(f"{identity:04d}", frame_source, read_labels, directory, all_people=False)

    return Dataset(
        [identity for identity in crop_names if identity > 0], open_sequence
    )  # -1 and 0 are not people


def _create_full_image_labels(frame_source: FrameSource, identity: int) -> LabelsByFrame:
    boxes = [
        (0, 0, image.shape[1], image.shape[0]) for image in frame_source.iterate_frames(0, len(frame_source))
    ]
    return LabelsByFrame(
        range(len(frame_source)), Labels.from_columns(np.array(boxes, np.float32), identity, person=True)
    )
