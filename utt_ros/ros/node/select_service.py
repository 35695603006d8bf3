"""The `select_target` service."""

import logging
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from utt_ros.ros.interface import SELECT_TARGET
from utt_ros.ros.node.tracker_handle import TrackerHandle
from utt_ros.ros.stamps import is_stamp_set
from utt_ros.srv import SelectTarget
from utt_ros.tracking import SelectionError

_log = logging.getLogger(__name__)


class SelectService:
    """Responds on ROS's thread, without waiting for inference."""

    def __init__(self, node: Node, camera: str, select_target: Callable[[SelectTarget.Request], int]) -> None:
        self._select_target = select_target
        node.create_service(SELECT_TARGET.message_type, SELECT_TARGET.format_name(camera), self._on_request)

    def _on_request(
        self, request: SelectTarget.Request, response: SelectTarget.Response
    ) -> SelectTarget.Response:
        try:
            response.track_id = self._select_target(request)
        except SelectionError as error:
            response.message = str(error)
        else:
            response.success = True
            response.message = f"following {response.track_id}" if response.track_id else "tracking everyone"
            _log.info("%s", response.message)
        return response


def parse_request(request: SelectTarget.Request) -> dict[str, Any]:
    """Return the name and the value of the one selection in `request`. Raises `SelectionError`."""
    box = (request.box.x, request.box.y, request.box.width, request.box.height)
    fields = {
        "track_id": request.track_id,
        "box": any(box) and box,
        "nearest": request.nearest,
        "perceive": request.perceive,
    }
    set_fields = {name: value for name, value in fields.items() if value}
    if len(set_fields) != 1:
        raise SelectionError(
            f"set exactly one of {', '.join(fields)}; this request has {' and '.join(set_fields) or 'none'}"
        )
    return set_fields


def apply_request(handle: TrackerHandle, request: SelectTarget.Request) -> int:
    """Return the ID that is followed after `request`, or 0 for everyone. Raises `SelectionError`."""
    tracker, stamp_converter, _ = handle.get_context(needs_live_camera=not request.perceive)
    selection = parse_request(request)
    if request.perceive:
        tracker.perceive()
        return 0
    stamp = stamp_converter.convert_to_seconds(request.stamp) if is_stamp_set(request.stamp) else None
    if stamp is not None and stamp < stamp_converter.earliest_seconds:
        raise SelectionError(
            f"stamp is {stamp_converter.earliest_seconds - stamp:.3f} s before the node started tracking"
        )
    return int(tracker.follow(**selection, stamp=stamp))
