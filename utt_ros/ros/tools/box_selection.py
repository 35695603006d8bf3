"""Conversion of a mouse click or drag to a `select_target` request."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from utt_ros.boxes import find_smallest_box_at, from_xywh
from utt_ros.drawing import Point
from utt_ros.ros.stamps import is_stamp_set
from utt_ros.ros.tools.result_subscriber import DebugView

_MIN_DRAG_DISTANCE = 6  # pixels; a shorter drag is a click
_HISTORY_DURATION = 1.0  # seconds for which the node is certain to buffer a frame
_NOISE_THRESHOLD = 4.0  # intensity levels; a smaller mean difference is sensor noise


@dataclass
class BoxSelection:
    """A drag in progress. The displayed image is frozen, and the request carries its stamp."""

    view: DebugView  # displayed when the mouse button was pressed
    start: Point
    end: Point

    def get_displayed_view(self, newest_view: DebugView) -> DebugView:
        """Return the view to draw on. An unstamped one cannot be requested later, so it is not frozen."""
        return self.view if is_stamp_set(self.view.stamp) else newest_view

    def create_request(self, newest_view: DebugView) -> dict[str, Any]:
        """Return the fields for the dragged box or the smallest clicked track, or no fields."""
        view, (x0, y0), (x, y) = self.get_displayed_view(newest_view), self.start, self.end
        if math.dist(self.start, self.end) >= _MIN_DRAG_DISTANCE:
            box = min(x0, x), min(y0, y), abs(x - x0), abs(y - y0)
            # The node evicts old frames, but an unchanged region can be selected in the newest.
            may_be_evicted = newest_view.compute_elapsed_time(view) > _HISTORY_DURATION
            use_newest = may_be_evicted and _is_region_unchanged(box, view, newest_view)
            return {"box": box, "stamp": (newest_view if use_newest else view).stamp}
        index = find_smallest_box_at(from_xywh(np.reshape(list(view.boxes.values()), (-1, 4))), self.end)
        return {} if index is None else {"track_id": list(view.boxes)[index], "stamp": view.stamp}


def _is_region_unchanged(box: tuple[int, int, int, int], earlier: DebugView, later: DebugView) -> bool:
    x, y, width, height = box
    region = np.s_[max(y, 0) : y + height, max(x, 0) : x + width]
    earlier_region, later_region = earlier.image[region], later.image[region]
    if earlier_region.shape != later_region.shape or not earlier_region.size:
        return False
    return cv2.norm(earlier_region, later_region, cv2.NORM_L1) / earlier_region.size < _NOISE_THRESHOLD
