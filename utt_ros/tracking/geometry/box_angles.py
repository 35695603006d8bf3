"""The directions of boxes, relative to the vertical."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from utt_ros.boxes import Array

# In box sizes: the center, and the middles of the top, bottom, left and right edges.
BOX_POINTS = np.array([[0.5, 0.5], [0.5, 0], [0.5, 1], [0, 0.5], [1, 0.5]])
MIN_HORIZONTAL_COMPONENT = 0.1  # of a direction; within 6° of the vertical, its slope is clipped


class BoxAngles(NamedTuple):
    """One row per box. A slope is the tangent of the angle above the horizon."""

    horizontal_directions: Array  # (N, 3), unit vectors under the centers
    center_slopes: Array
    top_slopes: Array
    bottom_slopes: Array
    relative_widths: Array  # per meter of horizontal range

    @classmethod
    def from_directions(cls, directions: Array, up: Array) -> "BoxAngles":
        """Convert the unit vectors (N, 5, 3) of `BOX_POINTS`. Unknown edges coincide with the center."""
        directions = np.where(np.isnan(directions), directions[:, :1], directions)
        vertical = directions @ up
        horizontal = directions - vertical[..., None] * up
        lengths = norm(horizontal, axis=-1).clip(MIN_HORIZONTAL_COMPONENT)
        center, top, bottom = (vertical / lengths).T[:3]
        widths = norm(directions[:, 3] - directions[:, 4], axis=1) / lengths[:, 0]
        return cls(horizontal[:, 0] / lengths[:, :1], center, top, bottom, widths)

    def compute_sizes(self, offsets: Array) -> Array:
        """Return the width and height (N, 2) in meters of objects at `offsets` (N, 3) from the camera."""
        ranges = (offsets * self.horizontal_directions).sum(1, keepdims=True)
        return np.asarray(ranges * np.c_[self.relative_widths, abs(self.top_slopes - self.bottom_slopes)])
