"""Videos with extreme image sizes, crowd sizes and target sizes, made from a data set's longest sequence."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from utt_ros.boxes import (
    Image,
    compute_area,
    compute_intersection,
    find_truncated_edges,
    from_center_size,
    get_center,
    get_size,
)
from utt_ros.datasets import open_dataset
from utt_ros.datasets.sequence import Sequence
from utt_ros.io.video_writer import open_video_writer

_FPS, _HD_SIZE = 30, (1280, 720)
_CROWD_GRIDS = {1: (1, 1), 10: (5, 2), 100: (20, 5)}  # person count -> columns and rows
_SEGMENT_FRAMES = 12
_OBJECT_BOX = np.array([0.3, 0.05, 0.1, 0.15])  # fractions of the image size; above the people


def generate_extreme_cases(
    dataset_directory: Path, frame_count: int, temporary_directory: Path
) -> Iterator[tuple]:
    """Yield the fields of each `rivals.Case`. Each video overwrites the previous one."""
    sequence = max(open_dataset(dataset_directory), key=len)
    source_images = list(sequence.frames(0, frame_count))
    frame_numbers = range(1, frame_count + 1)
    path = temporary_directory / "video.mp4"

    def write_video(images: Iterable[Image], image_size: tuple[int, int] = _HD_SIZE) -> Path:
        with open_video_writer(path, _FPS) as write_frame:
            for image in images:
                write_frame(cv2.resize(image, image_size))
        return path

    for image_size in ((320, 240), (1920, 1080), (3840, 2160)):
        title = "{}×{}".format(*image_size)
        yield f"Everyone, {title}", "Everyone", write_video(source_images, image_size), frame_numbers
        yield f"An object, {title}", "An object", path, frame_numbers, _scale_object_box(image_size)
    for person_count, grid in _CROWD_GRIDS.items():
        # The person head misses most people in the densest grid, so it gets external detections too.
        detections_path = (
            _write_grid_detections(temporary_directory / "det.txt", frame_numbers, *grid)
            if person_count == max(_CROWD_GRIDS)
            else None
        )
        write_video(_render_crowd(sequence, frame_count, *grid))
        yield f"{person_count} in view", "Everyone", path, frame_numbers, None, detections_path
    yield "An object of 12 pixels", "An object", write_video(source_images), frame_numbers, [400, 60, 12, 12]
    yield "An object that fills the frame", "An object", path, frame_numbers, [20, 20, 1240, 680]
    flipped_images = [*source_images[:5], *(image[::-1] for image in source_images[5:])]
    yield (
        "A lost object",
        "An object",
        write_video(flipped_images),
        frame_numbers,
        _scale_object_box(_HD_SIZE),
    )


def _scale_object_box(image_size: tuple[int, int]) -> list[float]:
    return (_OBJECT_BOX * np.tile(image_size, 2)).tolist()


def _write_grid_detections(path: Path, frame_numbers: range, column_count: int, row_count: int) -> Path:
    width, height = _HD_SIZE[0] // column_count, _HD_SIZE[1] // row_count
    path.write_text(
        "".join(
            f"{frame_number},-1,{(x + 0.15) * width},{(y + 0.05) * height},{0.7 * width},{0.9 * height},0.9\n"
            for frame_number, x, y in product(frame_numbers, range(column_count), range(row_count))
        )
    )
    return path


def _render_crowd(sequence: Sequence, frame_count: int, column_count: int, row_count: int) -> Iterator[Image]:
    """Yield frames of a grid. Each cell loops a short segment of one unoccluded person."""
    images, crop_boxes = list(sequence.frames(0, len(sequence))), {}
    for index, image in enumerate(images):
        labels = sequence.labels(index)
        is_isolated = compute_intersection(labels.boxes, labels.boxes).sum(1) < 1.3 * compute_area(
            labels.boxes
        )
        boxes = from_center_size(get_center(labels.boxes), get_size(labels.boxes)[:, 1:] * [0.5, 1.12])
        is_usable = is_isolated & ~labels.ignored & ~find_truncated_edges(boxes, *image.shape[1::-1]).any(1)
        crop_boxes |= {
            (person_id, index): box
            for person_id, box in zip(labels.ids[is_usable], boxes[is_usable], strict=True)
        }
    segments = [
        (person_id, start_index)
        for person_id, start_index in crop_boxes
        if all((person_id, start_index + offset) in crop_boxes for offset in range(_SEGMENT_FRAMES + 1))
    ]
    selected_segments = np.random.default_rng(0).choice(segments, column_count * row_count)
    width, height = _HD_SIZE[0] // column_count, _HD_SIZE[1] // row_count
    crop_width = min(width, height * 4 // 9)
    for frame_index in range(frame_count):
        canvas = np.full((_HD_SIZE[1], _HD_SIZE[0], 3), 128, np.uint8)
        offset = abs(frame_index % (2 * _SEGMENT_FRAMES) - _SEGMENT_FRAMES)
        for cell_index, (person_id, start_index) in enumerate(selected_segments):
            x0, y0, x1, y1 = crop_boxes[person_id, start_index + offset].astype(int)
            left = cell_index % column_count * width + (width - crop_width) // 2
            top = cell_index // column_count * height
            crop = cv2.resize(images[start_index + offset][y0:y1, x0:x1], (crop_width, height))
            canvas[top : top + height, left : left + crop_width] = crop
        yield canvas
