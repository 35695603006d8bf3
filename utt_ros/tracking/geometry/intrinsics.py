"""Camera intrinsics and lens distortion."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from utt_ros.boxes import Array
from utt_ros.errors import InputError

# Valid lengths of `distortion`, by `fisheye`.
COEFFICIENT_COUNTS = {False: (0, 4, 5, 8, 12, 14), True: (0, 4)}
# OpenCV's own undistortion stops after 5 fixed-point steps, and folds angles beyond 90°.
MAX_NEWTON_STEPS = 20
MAX_REPROJECTION_ERROR = 1e-5  # focal lengths
FISHEYE_ANGLE_COUNT = 2048  # samples from 0 to 180°
MAX_REFINEMENT_ANGLE = 0.02  # radians by which a refined calibration may move a direction


@dataclass(frozen=True)
class Intrinsics:
    """Focal lengths and principal point in the image's pixels, and OpenCV's distortion coefficients."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    fisheye: bool = False  # the equidistant model

    def __post_init__(self) -> None:
        values = [self.fx, self.fy, self.cx, self.cy, *self.distortion]
        if not (np.isfinite(values).all() and self.fx > 0 and self.fy > 0):
            raise InputError(f"intrinsics must be finite, with focal lengths above 0, not {values}")
        if len(self.distortion) not in COEFFICIENT_COUNTS[self.fisheye]:
            counts = " or ".join(map(str, COEFFICIENT_COUNTS[self.fisheye]))
            raise InputError(f"distortion takes {counts} coefficients, not {len(self.distortion)}")

    def compute_directions(self, points: Array) -> Array:
        """Unproject image points (N, 2) to unit vectors (N, 3), or NaN where no direction projects."""
        pixels = np.asarray(points, float) - 0.5  # a calibration counts from the first pixel's center
        plane = (pixels - [self.cx, self.cy]) / [self.fx, self.fy]
        if self.fisheye:
            radii = np.linalg.norm(plane, axis=1)
            angles = np.interp(radii, *self._fisheye_table, right=np.nan)
            return np.column_stack([plane * (np.sin(angles) / radii.clip(1e-12))[:, None], np.cos(angles)])
        if len(plane) and any(self.distortion):
            plane = self._undistort_points(plane)
        rays = np.column_stack([plane, np.ones(len(plane))])
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))

    def compute_rays(self, points: Array) -> Array:
        """Unproject image points (N, 2) to a depth of 1: (N, 3), or NaN if not in front of the camera."""
        directions = self.compute_directions(points)
        return np.asarray(directions / np.where(directions[:, 2:] > 0, directions[:, 2:], np.nan))

    def is_refinement_of(self, other: "Intrinsics") -> bool:
        """Test whether both calibrations give nearly the same directions."""
        if self == other:
            return True
        points = np.outer([0.5, 1.0, 1.5], [self.cx, self.cy])
        difference = self.compute_directions(points) - other.compute_directions(points)
        return bool(abs(difference).max() < MAX_REFINEMENT_ANGLE)

    @cached_property
    def _fisheye_table(self) -> tuple[Array, Array]:
        """Radii in focal lengths and their angles from the axis, for as long as the radius increases."""
        angles = np.linspace(0, np.pi, FISHEYE_ANGLE_COUNT)
        radii = angles * np.polyval([*self.distortion[::-1], 1], angles**2)
        count = 1 + np.append(np.diff(radii) <= 0, True).argmax()
        return radii[:count], angles[:count]

    def _undistort_points(self, distorted: Array) -> Array:
        """Invert the distortion of normalized points (N, 2) by Newton's method."""
        points, zero = np.column_stack([distorted, np.ones(len(distorted))]), np.zeros(3)
        coefficients = np.array(self.distortion, float)
        with np.errstate(all="ignore"):  # a point outside the model's range diverges
            for _ in range(MAX_NEWTON_STEPS):
                projected, jacobian = cv2.projectPoints(points, zero, zero, np.eye(3), coefficients)
                a, b, c, d = jacobian[:, 3:5].reshape(-1, 4).T  # by translation in x and y
                error_x, error_y = (projected.reshape(-1, 2) - distorted).T
                determinants = a * d - b * c
                is_converged = np.hypot(error_x, error_y) < MAX_REPROJECTION_ERROR
                if is_converged.all():
                    break
                points[:, 0] -= (d * error_x - b * error_y) / determinants
                points[:, 1] -= (a * error_y - c * error_x) / determinants
            is_valid = is_converged & (determinants > 0) & (a + d > 0)  # neither folded nor mirrored
        return np.where(is_valid[:, None], points[:, :2], np.nan)
