"""Access to one camera's tracker for the request handlers on ROS's thread."""

from collections.abc import Callable
from typing import NamedTuple

from utt_ros.ros.interface import TOPIC_TIMEOUT
from utt_ros.ros.stamps import StampConverter
from utt_ros.tracking import SelectionError, Tracker


class TrackerContext(NamedTuple):
    """A tracker that has processed an image, with the time base and TF frame of its results."""

    tracker: Tracker
    stamp_converter: StampConverter
    position_frame: str  # of its last result


class TrackerHandle:
    """Written by the tracker's thread. `get_image_age` returns the seconds since the last usable image."""

    def __init__(self, get_image_age: Callable[[], float]) -> None:
        self._get_image_age = get_image_age
        self._active_tracker: Tracker | None = None
        self._context: TrackerContext | None = None

    def set_active_tracker(self, tracker: Tracker | None) -> None:
        """Record the tracker of a node that has just become active, or None if it is no longer active."""
        self._context, self._active_tracker = None, tracker

    def set_context(self, context: TrackerContext) -> None:
        """Record the context of the latest result."""
        self._context = context

    def get_active_tracker(self) -> Tracker:
        """Return the tracker, for a request that needs no image, or raise `SelectionError`."""
        if (tracker := self._active_tracker) is None:
            raise SelectionError("the node is not active")
        return tracker

    def get_context(self, *, needs_live_camera: bool = True) -> TrackerContext:
        """Return the latest context, or raise `SelectionError` with the reason for refusing a request."""
        self.get_active_tracker()
        if (context := self._context) is None:
            raise SelectionError("no image has been processed yet")
        if needs_live_camera and (age := self._get_image_age()) > TOPIC_TIMEOUT:
            raise SelectionError(
                f"the camera is silent: last usable image is {age:.1f} s old (timeout {TOPIC_TIMEOUT:g} s)"
            )
        return context
