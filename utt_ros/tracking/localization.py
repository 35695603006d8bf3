"""3D measurement and gating of tracks."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from utt_ros.boxes import Array
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.geometry.gating import FIX_DTYPE, NO_FIX, find_unreachable_pairs
from utt_ros.tracking.geometry.position_state import PositionState
from utt_ros.tracking.geometry.relief import is_flat
from utt_ros.tracking.ground_localization import measure_on_ground

# Seconds. Without this limit, the gate of an undetected track would grow until it admits any detection.
MAX_ASSOCIATION_INTERVAL = 0.25


def update_positions(
    states: Collection[PositionState], boxes: Array, frame: Frame, is_person: Collection[bool]
) -> list[PositionState]:
    """Return N states, each updated with its box (N, 4). Only people use the speed limit and the ground."""
    if frame.geometry is None:
        return list(states)
    ranges = np.array([state.get_range(frame.time) for state in states])
    measurements, fixes = frame.geometry.measure_positions(boxes, frame.time, ranges)
    states, person_rows = list(states), np.flatnonzero(list(is_person)).tolist()
    if frame.geometry.depth is not None and person_rows:
        for row, relief in zip(person_rows, frame.geometry.compute_reliefs(boxes[person_rows]), strict=True):
            states[row] = replace(states[row], is_picture=is_flat(relief, was_flat=states[row].is_picture))
    if frame.geometry.ground_plane is not None:
        for row in person_rows:
            states[row], measurement = measure_on_ground(states[row], boxes[row], frame, measurements[row])
            if measurement is not measurements[row]:  # only an undisputed depth may rule out an identity
                measurements[row], fixes[row] = measurement, NO_FIX
    return [
        state.update(measurement, fix, frame.time, has_speed_limit=has_speed_limit)
        for state, measurement, fix, has_speed_limit in zip(
            states, measurements, fixes, is_person, strict=True
        )
    ]


def find_unreachable_starts(state: PositionState, others: Collection[PositionState]) -> Array:
    """Test whether each of N `others` first appeared where `state` could not have been at that time: (N,)."""
    first_fixes = np.array([other.first_fix for other in others], FIX_DTYPE)
    return np.asarray(find_unreachable_pairs(np.array([state.last_fix], FIX_DTYPE), first_fixes)[0])


def compute_position_gate(
    states: Collection[PositionState],
    boxes: Array,
    frame: Frame,
    max_interval: float = MAX_ASSOCIATION_INTERVAL,
) -> Array:
    """Test whether each of N states can reach each of M boxes in at most `max_interval` seconds: (N, M)."""
    if frame.geometry is None or frame.geometry.depth is None:
        return np.ones((len(states), len(boxes)), bool)
    last_fixes = np.array([state.last_fix for state in states], FIX_DTYPE)
    last_fixes["time"] = np.maximum(last_fixes["time"], frame.time - max(max_interval, frame.time_delta))
    return ~find_unreachable_pairs(last_fixes, frame.geometry.compute_fixes(boxes, frame.time))
