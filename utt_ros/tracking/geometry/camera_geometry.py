"""Conversion of boxes to bearings and 3D measurements, from one frame's calibration, depth and pose."""

from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, find_truncated_edges, get_center, get_size
from utt_ros.rotation import ImageRotation
from utt_ros.tracking.geometry.box_angles import BOX_POINTS, BoxAngles
from utt_ros.tracking.geometry.gating import FIX_DTYPE, NO_FIX
from utt_ros.tracking.geometry.intrinsics import Intrinsics
from utt_ros.tracking.geometry.relief import compute_reliefs
from utt_ros.tracking.geometry.surface import estimate_object_depths

BODY_SWAY = 0.04  # meters: standard deviation of a body's center
RANGE_ERROR = 0.004  # meters per squared meter of range, as in a stereo camera
BOX_CENTER_ERROR = 0.04  # in box sizes
TRUNCATION_ERROR = 2.0  # meters along an axis that the image edge truncates, where the visible center drifts
# Limit on the camera's translation (meters) or rotation (about radians): at once, and per second.
MAX_POSE_STEP, MAX_POSE_RATE = 0.3, 8.0
IDENTITY_POSE = np.eye(4)


class PositionMeasurement(NamedTuple):
    """The center of one object's visible surface."""

    point: Array
    pose: Array  # (4, 4) of the camera; the identity outside the fixed frame
    covariance: Array  # (3, 3)
    filter_covariance: Array  # (3, 3), inflated along truncated axes, for the velocity filter
    is_fixed_frame: bool
    timing_start: float  # as in `CameraGeometry`
    size: Array  # width and height in meters
    up: Array  # a unit vector

    @property
    def camera(self) -> Array:
        return self.pose[:3, 3]


class CameraGeometry(NamedTuple):
    """The calibration, depth and pose of one frame. They describe the source image, and boxes are upright."""

    intrinsics: Intrinsics
    depth: Array | None = None  # of the image's view, at any size: millimeters if unsigned, otherwise meters
    pose: Array | None = None  # (4, 4), from the optical frame to the fixed frame
    rotation: ImageRotation = ImageRotation()
    timing_start: float = -np.inf  # the time since which all frame intervals were measured, not estimated
    is_z_up: bool = False  # in the fixed frame
    ground_plane: Array | None = (
        None  # (4,) in the optical frame: the upward unit normal, and the camera's height
    )

    @property
    def up_direction(self) -> Array:
        """The vertical in the frame of positions: the ground's, or else the fixed frame's or the image's."""
        if self.ground_plane is not None:
            return np.asarray(self.get_pose()[:3, :3] @ self.ground_plane[:3])
        if self.pose is not None and self.is_z_up:
            return np.asarray(IDENTITY_POSE[2, :3])
        return np.asarray(self.get_pose()[:3, :2] @ -self.rotation.matrix[1])

    def is_continuous_with(self, earlier: "CameraGeometry", elapsed: float) -> bool:
        """Test that neither the calibration nor the pose jumped in `elapsed` seconds."""
        if not self.intrinsics.is_refinement_of(earlier.intrinsics):
            return False
        if self.pose is None or earlier.pose is None:
            return True
        change = (self.pose - earlier.pose)[:3]
        step = max(np.linalg.norm(change[:, :3]), np.linalg.norm(change[:, 3]))
        return bool(step < MAX_POSE_STEP + MAX_POSE_RATE * elapsed)

    def compute_directions(self, points: Array) -> Array:
        """Unproject upright image points (N, 2) to unit vectors in the optical frame, or NaN."""
        return self.intrinsics.compute_directions(self.rotation.to_source_points(points))

    def compute_box_angles(self, boxes: Array) -> BoxAngles:
        """Return the directions of `boxes` (N, 4) in the frame of positions."""
        points = boxes[:, None, :2] + get_size(boxes)[:, None] * BOX_POINTS
        directions = self.compute_directions(points.reshape(-1, 2)) @ self.get_pose()[:3, :3].T
        return BoxAngles.from_directions(directions.reshape(-1, len(BOX_POINTS), 3), self.up_direction)

    def compute_bearings(self, boxes: Array) -> Array:
        """Return radians from the optical axis, left positive in the upright view, or NaN."""
        directions = self.compute_directions(get_center(boxes))
        return np.asarray(-np.arctan2(directions[:, :2] @ self.rotation.matrix[0], directions[:, 2]))

    def compute_fixes(self, boxes: Array, time: float) -> Array:
        """Return a fix for each box, or `NO_FIX` where the depth may belong to another surface."""
        fixes, _, is_reliable = self._unproject_boxes(boxes, time, None)
        fixes[~is_reliable] = NO_FIX
        return fixes

    def measure_positions(
        self, boxes: Array, time: float, previous_ranges: Array
    ) -> tuple[list[PositionMeasurement | None], Array]:
        """Return a measurement, or None, and a fix for each box. `previous_ranges` (N,) are meters or NaN."""
        fixes, depths, is_reliable = self._unproject_boxes(boxes, time, previous_ranges)
        if self.depth is None:
            return [None] * len(boxes), fixes
        points, pose, up = fixes["point"].copy(), self.get_pose(), self.up_direction
        sizes = self.compute_box_angles(boxes).compute_sizes(points - pose[:3, 3])
        boxes = self.rotation.to_source_boxes(boxes)
        axes, camera, focal_lengths = pose[:3, :2], pose[:3, 3], (self.intrinsics.fx, self.intrinsics.fy)
        lateral_error = BODY_SWAY + BOX_CENTER_ERROR * get_size(boxes) * depths[:, None] / focal_lengths
        is_truncated = find_truncated_edges(boxes, *self.rotation.source_size).reshape(-1, 2, 2).any(1)
        radial_error = (points - camera) * (fixes["range_error"] / depths)[:, None]
        covariances, filter_covariances = (
            radial_error[:, :, None] * radial_error[:, None] + (axes * error[:, None] ** 2) @ axes.T
            for error in (lateral_error, np.where(is_truncated, TRUNCATION_ERROR, lateral_error))
        )
        fixes[~is_reliable] = NO_FIX
        measurements = [
            PositionMeasurement(
                point,
                pose,
                covariance,
                filter_covariance,
                self.pose is not None,
                self.timing_start,
                extent,
                up,
            )
            if np.isfinite(point).all()
            else None
            for point, covariance, filter_covariance, extent in zip(
                points, covariances, filter_covariances, sizes, strict=True
            )
        ]
        return measurements, fixes

    def get_pose(self) -> Array:
        """Return the transform (4, 4) from the optical frame to the frame of positions."""
        return IDENTITY_POSE if self.pose is None else self.pose

    def compute_reliefs(self, boxes: Array) -> Array:
        """Return the deviations of each box's cells from a plane in meters, or NaN. It needs `depth`."""
        return compute_reliefs(*self._align_depth(boxes))

    def _align_depth(self, boxes: Array) -> tuple[Array, Array]:
        """Return the upright depth image, and `boxes` in its pixels."""
        assert self.depth is not None
        scale = abs(self.rotation.matrix) @ np.divide(self.depth.shape[::-1], self.rotation.source_size)
        return np.rot90(self.depth, -self.rotation.degrees // 90), boxes * np.tile(scale, 2)

    def _unproject_boxes(
        self, boxes: Array, time: float, previous_ranges: Array | None
    ) -> tuple[Array, Array, Array]:
        """Return each box's fix, its depth or NaN, and whether that depth is reliable."""
        fixes = np.full(len(boxes), NO_FIX, FIX_DTYPE)
        if self.depth is None or not len(boxes):
            return fixes, np.full(len(boxes), np.nan), np.zeros(len(boxes), bool)
        rays = self.intrinsics.compute_rays(self.rotation.to_source_points(get_center(boxes)))
        expected_depths = None if previous_ranges is None else previous_ranges / np.linalg.norm(rays, axis=1)
        depths, is_reliable = estimate_object_depths(*self._align_depth(boxes), expected_depths)
        is_reliable &= np.isfinite(rays[:, 2])
        pose = self.get_pose()
        fixes["time"], fixes["camera"], fixes["is_fixed_frame"] = time, pose[:3, 3], self.pose is not None
        fixes["point"] = rays * depths[:, None] @ pose[:3, :3].T + pose[:3, 3]
        fixes["range_error"] = BODY_SWAY + RANGE_ERROR * depths**2
        return fixes, depths, is_reliable
