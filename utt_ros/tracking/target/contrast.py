"""A test for boxes that have too little texture to track."""

import cv2
import numpy as np

from utt_ros.boxes import Array, Image, clip_boxes, get_size

BOX_MARGIN = 0.2  # box sizes on each side, so that a uniform object counts by its outline
MAX_SAMPLES = 32  # along a box's shorter side
# Grass and asphalt have a standard deviation under a tenth of their mean intensity.
MIN_RELATIVE_CONTRAST = 0.1
CONTRAST_THRESHOLD_RANGE = (2.0, 10.0)  # intensity levels: sensor noise, and the limit for a bright scene


def is_blank_box(image: Image, box: Array) -> bool:
    """Test whether `box` and its surroundings are so uniform that any nearby box would match as well."""
    margin = np.outer((-BOX_MARGIN, BOX_MARGIN), get_size(box)).ravel()
    x0, y0, x1, y1 = clip_boxes(box + margin, image.shape[1] - 1, image.shape[0] - 1).astype(int).tolist()
    step = max(min(x1 - x0, y1 - y0) // MAX_SAMPLES, 1)
    means, deviations = cv2.meanStdDev(image[y0 : y1 + 1 : step, x0 : x1 + 1 : step])
    return bool(deviations.max() < np.clip(MIN_RELATIVE_CONTRAST * means.mean(), *CONTRAST_THRESHOLD_RANGE))
