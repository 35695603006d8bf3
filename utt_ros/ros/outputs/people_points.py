"""Conversion of tracks to a `PointCloud2`, for Nav2's costmap and collision monitor.

The cloud is in the optical frame, because a costmap measures `obstacle_max_range` from the cloud's origin.
"""

from array import array

import numpy as np
from scipy.linalg import null_space
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from utt_ros.boxes import Array
from utt_ros.tracking import State, Track, Tracks

MIN_RADIUS = 0.25  # meters; a side view or a truncated box underestimates the width
# Meters below the highest visible point, so that the points reach the floor when the legs are hidden. The
# collision monitor's default ignores points above 0.5 m.
MIN_CYLINDER_HEIGHT = 1.9
RING_SPACING, RING_POINT_COUNT = 0.2, 32  # meters; at `MIN_RADIUS`, the points are a 5 cm costmap cell apart
MAX_RING_COUNT = 32
_NEAR_SIZE_FRACTION = 0.5  # of the image's shorter side; a person with a larger box is within a few meters
_ANGLES = np.linspace(0, 2 * np.pi, RING_POINT_COUNT, endpoint=False)
_UNIT_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_POINT_FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate("xyz")
]


def has_near_track_without_position(tracks: Tracks, image_shape: tuple[int, ...]) -> bool:
    """Test whether a cloud would omit a near person, such as one inside the sensor's minimum range."""
    min_size = _NEAR_SIZE_FRACTION * min(image_shape[:2])
    return any(
        track.state != State.LOST and track.position is None and max(track.box[2:]) > min_size
        for track in tracks
    )


def create_people_points_message(tracks: Tracks, header: Header, camera_pose: Array | None) -> PointCloud2:
    """Return a cylinder of points around each position. `camera_pose` (4, 4) is in the frame of positions."""
    up = np.array(tracks.up_direction)
    circle = _UNIT_CIRCLE @ null_space(up[None]).T
    cylinders = [_create_cylinder(track, circle, up) for track in tracks if track.position is not None]
    points = np.concatenate([np.zeros((0, 3)), *cylinders])
    if camera_pose is not None:
        points = (points - camera_pose[:3, 3]) @ camera_pose[:3, :3]
    data = array("B", points.astype("<f4").tobytes())
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=_POINT_FIELDS,
        point_step=4 * len(_POINT_FIELDS),
        row_step=len(data),
        data=data,
        is_dense=True,
    )


def _create_cylinder(track: Track, circle: Array, up: Array) -> Array:
    assert track.size is not None
    width, height = track.size
    length = max(height, MIN_CYLINDER_HEIGHT) if track.label == "person" else height
    ring_count = min(int(np.ceil(length / RING_SPACING)) + 1, MAX_RING_COUNT)
    centers = np.array(track.position) + np.outer(height / 2 - np.linspace(0, length, ring_count), up)
    return np.asarray(centers[:, None] + max(width / 2, MIN_RADIUS) * circle).reshape(-1, 3)
