"""Conversion of internal track state to the exported `Track`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import (
    EMPTY_BOX,
    Array,
    clip_boxes,
    find_boxes_in_view,
    find_truncated_edges,
    get_center,
    stack_boxes,
    to_xywh,
)
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.geometry.position_state import NO_POSITION, PositionState
from utt_ros.tracking.results import Box, State, Track

PREDICTION_TIMEOUT = 0.5  # seconds for which an unobserved object is reported as PREDICTED
OBJECT_LABEL = "object"  # of a target that no detector has classified


class TrackEstimate(NamedTuple):
    """The state of one object. With the defaults, it has never been located, and is reported as `LOST`."""

    track_id: int
    label: str
    box: Array = EMPTY_BOX  # when last located
    predicted_box: Array = EMPTY_BOX
    score: float = 0.0
    last_seen_time: float = -math.inf
    stamp: float = 0.0  # the caller's stamp at `last_seen_time`
    position: PositionState = NO_POSITION


def create_tracks(estimates: Sequence[TrackEstimate], frame: Frame) -> list[Track]:
    """Return the `Track` of each estimate in `frame`."""
    predicted_boxes = stack_boxes([estimate.predicted_box for estimate in estimates])
    ages = frame.time - np.array([estimate.last_seen_time for estimate in estimates])
    is_tracked = ages == 0
    is_predicted = ~is_tracked & (ages < PREDICTION_TIMEOUT) & find_boxes_in_view(predicted_boxes, frame.size)
    boxes = np.where(
        is_predicted[:, None], predicted_boxes, stack_boxes([estimate.box for estimate in estimates])
    )
    boxes = clip_boxes(boxes, *frame.size)
    score_scales = is_tracked + is_predicted * (1 - ages / PREDICTION_TIMEOUT).clip(0) / 2
    states = np.where(is_tracked, State.TRACKED, np.where(is_predicted, State.PREDICTED, State.LOST))
    bearings = directions = np.zeros(len(boxes))
    if frame.geometry is not None:
        bearings = frame.geometry.compute_bearings(boxes)
        directions = frame.geometry.compute_directions(get_center(boxes))
    source_boxes = to_xywh(frame.rotation.to_source_boxes(boxes))
    columns = (
        states,
        score_scales,
        source_boxes,
        find_truncated_edges(boxes, *frame.size).any(1),
        bearings,
        directions,
    )

    tracks = []
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for estimate, (state, score_scale, box, is_truncated, bearing, direction) in zip(
        estimates, rows, strict=True
    ):
        fields = {}
        if frame.geometry is not None and state != State.LOST:
            fields = estimate.position.get_track_fields(
                frame.time, is_fixed_frame=frame.geometry.pose is not None, extrapolate=state != State.TRACKED
            )
            if not math.isnan(bearing):
                fields |= {"bearing": bearing, "direction": tuple(direction)}
        score = float(estimate.score) * score_scale
        tracks.append(
            Track(
                estimate.track_id,
                State(state),
                estimate.label,
                score,
                Box(*box),
                is_truncated,
                estimate.stamp,
                **fields,
            )
        )
    return tracks
