"""Camera motion estimation from the optical flow of the background."""

import cv2
import numpy as np

from utt_ros.boxes import Array, Image

NO_MOTION = np.eye(2, 3)
THUMBNAIL_AREA = 160 * 120  # pixels
MAX_CORNERS = 60
MIN_INLIERS = 8
FLOW_WINDOW_SIZE = (8, 8)  # pixels; a width of one SIMD register takes half the time of 11


class CameraMotionEstimator:
    """Compares each image with the previous one."""

    def __init__(self) -> None:
        self._thumbnail: Array | None = None

    def estimate_motion(self, image: Image, foreground_boxes: Array) -> Array:
        """Return the (2, 3) transform from the previous image, ignoring `foreground_boxes` (N, 4)."""
        scale = min((THUMBNAIL_AREA / (image.shape[0] * image.shape[1])) ** 0.5, 1.0)
        width, height = (max(round(side * scale), 1) for side in image.shape[1::-1])
        samples = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST)
        gray = cv2.cvtColor(samples, cv2.COLOR_BGR2GRAY)
        previous = self._thumbnail
        self._thumbnail = cv2.resize(gray, (width, height), interpolation=cv2.INTER_AREA)
        if previous is None or previous.shape != self._thumbnail.shape:
            return NO_MOTION
        affine = _estimate_affine(previous, self._thumbnail, foreground_boxes * scale)
        return np.asarray(affine * [1, 1, 1 / scale])


def _estimate_affine(previous: Array, current: Array, foreground_boxes: Array) -> Array:
    mask = np.ones_like(previous)
    for x0, y0, x1, y1 in np.maximum(foreground_boxes, 0).astype(int).tolist():
        mask[y0 : y1 + 1, x0 : x1 + 1] = 0
    points = cv2.goodFeaturesToTrack(previous, MAX_CORNERS, 0.01, 8, mask=mask)
    if points is None or len(points) < MIN_INLIERS:
        return NO_MOTION
    moved_points, status, _ = cv2.calcOpticalFlowPyrLK(
        previous, current, points, points.copy(), winSize=FLOW_WINDOW_SIZE, maxLevel=3
    )
    is_tracked = status.ravel() > 0
    if is_tracked.sum() < MIN_INLIERS:
        return NO_MOTION
    affine, inliers = cv2.estimateAffinePartial2D(
        points[is_tracked], moved_points[is_tracked], ransacReprojThreshold=0.7
    )
    return NO_MOTION if affine is None or inliers.sum() < MIN_INLIERS else np.asarray(affine)
