"""Running means of embeddings. A mean is D values followed by a weight, in seconds of clear view."""

import numpy as np

from utt_ros.boxes import Array

MAX_FRAME_WEIGHT = 0.2  # seconds that one frame can represent


def create_means(embeddings: Array, visibility: Array, time_delta: float) -> Array:
    """Return means (N, D + 1) of one embedding each. `visibility` (N,) is 1 for an unoccluded object."""
    return np.column_stack([embeddings, visibility * min(time_delta, MAX_FRAME_WEIGHT)]).astype(np.float32)


def merge_means(earlier: Array, later: Array, max_weight: float) -> Array:
    """Average two arrays of means. Beyond `max_weight` seconds, `earlier` loses up to half of its weight."""
    earlier_weight, later_weight = earlier[..., -1:], later[..., -1:]
    weight = np.minimum(earlier_weight + later_weight, max_weight)
    fraction = later_weight / (np.maximum(weight, later_weight + earlier_weight / 2) + 1e-12)
    merged: Array = earlier + fraction * (later - earlier)
    merged[..., -1:] = weight
    return merged
