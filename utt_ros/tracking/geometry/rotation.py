"""The rotation that makes a camera's image upright, from the direction of gravity."""

from utt_ros.boxes import Array
from utt_ros.rotation import ImageRotation

AUTOMATIC_ROTATION = -1
# Cosine between gravity and an image axis that selects a rotation. Above cos 45°, it gives hysteresis.
MIN_GRAVITY_ALIGNMENT = 0.75
MAX_UPWARD_COMPONENT = 0.7  # of the optical axis along the fixed frame's z: 45° above the horizon


class RotationEstimator:
    """Finds the rotation from the direction of gravity, which is -z in the fixed frame."""

    def __init__(self) -> None:
        self._degrees = 0
        self._is_z_up: bool | None = None

    def is_z_up(self, pose: Array | None) -> bool:
        """Test whether the fixed frame's z is up, which the first `pose` (4, 4) decides."""
        if pose is not None and self._is_z_up is None:
            # Visual odometry often takes the first optical frame as its fixed frame, whose z is forward.
            self._is_z_up = bool(pose[2, 2] <= MAX_UPWARD_COMPONENT)
        return bool(self._is_z_up)

    def estimate_degrees(self, pose: Array | None) -> int:
        """Return the rotation at `pose` (4, 4), or the previous one if `pose` is None or inconclusive."""
        if pose is not None and self.is_z_up(pose):
            for degrees in range(0, 360, 90):
                if -pose[2, :2] @ ImageRotation(degrees).matrix[1] > MIN_GRAVITY_ALIGNMENT:
                    self._degrees = degrees
        return self._degrees
