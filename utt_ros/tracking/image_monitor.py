"""Comparison of each image with the previous one: is the stream continuous, repeated, frozen or blank?"""

from collections import deque
from math import inf

import cv2
import numpy as np

from utt_ros.boxes import Array, Image
from utt_ros.tracking.results import ImageState

THUMBNAIL_SIZE, SAMPLES_PER_SIDE = (32, 24), 4  # each thumbnail pixel averages 16 samples, against noise
CHANGE_SAMPLE_COUNT = 8  # frames whose changes define the typical one
MAX_CHANGE_RATIO = 2.0  # of a continuous stream's change to the largest recent one
CHANGE_NOISE = 0.1  # mean intensity levels by which the thumbnails of a still scene differ
MIN_IMAGE_RANGE = 4  # intensity levels; a blank image spans fewer, apart from its noise
MAX_NOISE_RANGE = 32  # intensity levels that sensor noise spans behind a lens cap
MOTION_WINDOW = 1.5  # seconds; slower pose drift than `MIN_MOTION` in this time is not motion
MIN_MOTION = 0.05  # meters, or about radians, which must change a live image


class ImageMonitor:
    """Call `add_image` and then `classify_image` for each frame."""

    def __init__(self) -> None:
        self._image: Image | None = None
        self._thumbnail: Image = np.zeros((*THUMBNAIL_SIZE[::-1], 3), np.uint8)
        self._changes = deque[float](maxlen=CHANGE_SAMPLE_COUNT)
        self._poses = deque[tuple[float, Array]]()  # with their times, since the pixels last changed
        self._is_repeated = self._is_frozen = False

    def add_image(self, image: Image) -> bool:
        """Store `image`, and return whether it changed no more than consecutive frames recently have."""
        samples = cv2.resize(image, tuple(side * SAMPLES_PER_SIDE for side in THUMBNAIL_SIZE))
        thumbnail = cv2.resize(samples, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        change = cv2.norm(thumbnail, self._thumbnail, cv2.NORM_L1) / thumbnail.size
        is_continuous = change <= MAX_CHANGE_RATIO * self._get_typical_change() + CHANGE_NOISE
        self._is_repeated = self._image is not None and not change and np.array_equal(image, self._image)
        if self._image is not None:
            self._changes.append(change)
        self._image, self._thumbnail = image, thumbnail
        return is_continuous

    def classify_image(self, pose: Array | None, time: float) -> ImageState:
        """Return the state of the last image, taken at `pose` (4, 4) and `time` (seconds)."""
        if not self._is_repeated:
            self._poses.clear()
            self._is_frozen = False
        if pose is not None:
            self._poses.append((time, pose[:3]))
            while len(self._poses) > 3 and time - self._poses[0][0] > MOTION_WINDOW:
                self._poses.popleft()
            self._is_frozen = self._is_frozen or self._compute_motion() > MIN_MOTION
        if self._is_blank():
            return ImageState.BLANK
        if self._is_frozen:
            return ImageState.FROZEN
        return ImageState.REPEATED if self._is_repeated else ImageState.LIVE

    def _get_typical_change(self) -> float:
        """Return the second largest recent change, so that one earlier cut does not count."""
        return sorted(self._changes)[-2:][0] if self._changes else 0.0

    def _compute_motion(self) -> float:
        """Return the net motion without its largest step, which may be a jump of the odometry."""
        if len(self._poses) < 3:
            return -inf
        poses = np.array([pose for _, pose in self._poses])
        steps = np.linalg.norm(np.diff(poses, axis=0), axis=(1, 2))
        return float(np.linalg.norm(poses[-1] - poses[0]) - steps.max())

    def _is_blank(self) -> bool:
        assert self._image is not None
        return _compute_range(self._thumbnail) < MIN_IMAGE_RANGE and (
            _compute_range(self._image[::8, ::8]) < MAX_NOISE_RANGE
        )


def _compute_range(image: Image) -> int:
    return int(np.ptp(image.reshape(-1, 3).T.copy(), axis=1).max())
