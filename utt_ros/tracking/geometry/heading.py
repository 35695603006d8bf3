"""Whether a track is moving over the ground, and the way it last moved."""

from math import inf
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array
from utt_ros.tracking.results import Motion

# m/s, by whether the track was moving. A slow walk is 0.7 m/s, and a standing person's estimate reaches 0.3.
MIN_MOVING_SPEED = {False: 0.45, True: 0.3}
HEADING_DIFFUSION = 0.25  # rad²/s: someone who stands may turn by 30° in a second


class HeadingState(NamedTuple):
    """Immutable. The heading outlasts the movement, with a growing variance."""

    is_moving: bool = False
    direction: Array | None = None
    variance: float = inf  # radians squared, at `time`
    time: float = 0.0

    def update(self, velocity: Array | None, covariance: Array, up: Array, time: float) -> "HeadingState":
        """Return the state for `velocity` (3,), whose `covariance` is (3, 3). `up` is a unit vector."""
        horizontal = np.zeros(3) if velocity is None else velocity - (velocity @ up) * up
        speed = float(np.linalg.norm(horizontal))
        if speed < MIN_MOVING_SPEED[self.is_moving]:
            return self._replace(is_moving=False)
        lateral = np.cross(up, horizontal / speed)
        return HeadingState(True, horizontal / speed, float(lateral @ covariance @ lateral) / speed**2, time)

    def create_motion(self, velocity_covariance: Array, time: float) -> Motion:
        """Return the exported state at `time` (seconds)."""
        return Motion(
            tuple(velocity_covariance.ravel().tolist()),
            self.is_moving,
            None if self.direction is None else tuple(self.direction.tolist()),
            self.variance + HEADING_DIFFUSION * (time - self.time),
        )
