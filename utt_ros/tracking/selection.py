"""Validation and resolution of the selections by box, range and point. No network runs here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, clip_boxes, from_xywh, get_size
from utt_ros.errors import SelectionError
from utt_ros.tracking.mot.snapshot import TrackSnapshot

MIN_BOX_SIDE = 4  # pixels
MAX_COORDINATE = 1e6  # pixels
MAX_POINT_DISTANCE = 2.0  # meters; a click farther from everyone is a mistake, and must not select a stranger


class PeopleInView(NamedTuple):
    """What `nearest` compares, for N people."""

    areas: Array  # fractions of the image
    ranges: Array  # meters, or NaN
    has_depth: bool


def parse_box(box: Sequence[float]) -> Array:
    """Convert `x, y, width, height` to corners."""
    try:
        values = np.array(box, float).reshape(4)
    except (TypeError, ValueError) as error:
        raise SelectionError(f"a box is four numbers x, y, width, height, not {box!r:.60}") from error
    if not (np.abs(values) < MAX_COORDINATE).all():
        raise SelectionError(f"the box {values.tolist()} is not in pixels")
    if values[2:].min() < MIN_BOX_SIDE:
        raise SelectionError(f"the box must be at least {MIN_BOX_SIDE} pixels wide and high")
    return from_xywh(values)


def validate_box(box: Array, source_size: tuple[int, int]) -> Array:
    """Return `box` clipped to an image of that width and height."""
    if get_size(clipped := clip_boxes(box, *source_size)).min() < MIN_BOX_SIDE:
        raise SelectionError(f"the box lies outside the {source_size[0]}x{source_size[1]} image")
    return clipped


def find_nearest_row(people: PeopleInView, max_range: float) -> int:
    """Return the row of the nearest person: by range in meters, or without depth by the area of the box."""
    areas, ranges, has_depth = people
    if not len(areas):
        raise SelectionError("there is no person in view to be the nearest")
    if np.isnan(ranges).all():
        if has_depth:
            raise SelectionError("nobody in view has a depth: they may be too near or too far for the sensor")
        return int(areas.argmax())
    row = int(np.nanargmin(ranges))
    if (areas[np.isnan(ranges)] > areas[row]).any():
        raise SelectionError("someone who looks nearer has no depth, and may be too close for the sensor")
    if ranges[row] > max_range:
        raise SelectionError(
            f"the nearest person is {ranges[row]:.1f} m away; nearest_range is {max_range:g} m"
        )
    return row


def find_nearest_camera(cameras: Sequence[PeopleInView], max_range: float) -> int:
    """Return the index, among N >= 1 cameras, of the one that sees the nearest person."""
    areas, ranges, has_depth = zip(*cameras, strict=True)
    row = find_nearest_row(
        PeopleInView(np.concatenate(areas), np.concatenate(ranges), all(has_depth)), max_range
    )
    return int(np.repeat(np.arange(len(cameras)), list(map(len, areas)))[row])


def find_row_near_point(
    tracks: TrackSnapshot, point: Sequence[float], time: float, is_fixed_frame: bool
) -> int:
    """Return the row of the track that is horizontally nearest to `point` (3,), in the frame of positions."""
    distances = {}
    for row, position in enumerate(tracks.positions):
        measurement = position.measurement
        if not np.isnan(position.get_range(time)) and measurement.is_fixed_frame == is_fixed_frame:
            distances[row] = np.linalg.norm(np.cross(measurement.point - point, measurement.up))
    if not distances:
        raise SelectionError("nobody in view has a position")
    row = min(distances, key=distances.__getitem__)
    if not distances[row] <= MAX_POINT_DISTANCE:
        raise SelectionError(
            f"nobody is within {MAX_POINT_DISTANCE:g} m of the point; the nearest is {distances[row]:.1f} m"
        )
    return row
