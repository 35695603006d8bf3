"""Small labelled sequences whose frames encode their number as intensity, and a fake tracker."""

import struct

import cv2
import numpy as np
from layouts import write_lines

from utt_ros.datasets import open_dataset
from utt_ros.tracking import Box, State, TargetStatus, Track, Tracks


def create_frame(number):
    return np.full((48, 64, 3), 10 * number % 250, np.uint8)


def get_frame_number(image):
    return round(image.mean() / 10)


def write_images(directory, frame_count):
    directory.mkdir(parents=True, exist_ok=True)
    for number in range(1, frame_count + 1):
        cv2.imwrite(str(directory / f"{number}.png"), create_frame(number))
    return directory


def write_jpeg_with_size(path, side):
    """Write a 64×48 JPEG whose header declares a size of `side` × `side`."""
    data = cv2.imencode(".jpg", create_frame(1))[1].tobytes()
    path.write_bytes(data.replace(struct.pack(">BHH", 8, 48, 64), struct.pack(">BHH", 8, side, side), 1))
    return path


def write_video(path, frame_count, fps=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, (64, 48))
    for number in range(1, frame_count + 1):
        writer.write(create_frame(number))
    writer.release()
    return path


def write_sot_sequence(directory, boxes):
    """Write and open a 10 Hz video with one `x, y, w, h` box per frame."""
    write_video(directory / "video.avi", len(boxes))
    write_lines(directory / "groundtruth.txt", boxes)
    return open_dataset(directory)[0]


def write_mot_sequence(directory, frame_count, rows):
    """Write and open a 10 Hz video with `rows` as its `gt.txt`."""
    write_video(directory / "video.avi", frame_count)
    write_lines(directory / "gt/gt.txt", rows)
    return open_dataset(directory)[0]


class RecordingTracker:
    """Records its calls. Track 7 moves 1 pixel per frame and is `LOST` in frame 3; track 8 is static."""

    def __init__(self):
        self.calls = []

    def reset(self):
        self.calls.append("reset")

    def follow(self, *, box):
        self.calls.append(box)

    def update(self, image, stamp, detections=None):
        number = get_frame_number(image)
        self.calls.append((number, stamp, None if detections is None else detections.boxes.tolist()))
        state = State.LOST if number == 3 else State.TRACKED
        target = Track(7, state, "person", 0.5, Box(number, 0, 10, 10), False, stamp)
        bystander = Track(8, State.TRACKED, "person", 0.5, Box(40, 30, 10, 10), False, stamp)
        return Tracks((target, bystander), selected_id=7, target_status=TargetStatus(probability=0.9))
