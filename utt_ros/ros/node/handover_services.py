"""The services without a camera prefix, for the shared target of `enable_camera_handover`."""

from collections.abc import Mapping
from contextlib import suppress

from rclpy.node import Node

from utt_ros.ros.node.saved_target_services import SavedTargetServices
from utt_ros.ros.node.select_service import SelectService, apply_request, parse_request
from utt_ros.ros.node.tracker_handle import TrackerHandle
from utt_ros.srv import SelectTarget
from utt_ros.tracking import SelectionError
from utt_ros.tracking.selection import find_nearest_camera


class HandoverServices:
    """Passes each request to one camera, whose `HandoverTracker` applies it to all."""

    def __init__(self, node: Node, handles: Mapping[str, TrackerHandle], gallery_directory: str) -> None:
        self._handles = handles
        SelectService(node, "", self._apply_request)
        SavedTargetServices(node, "", next(iter(handles.values())), gallery_directory)

    def _apply_request(self, request: SelectTarget.Request) -> int:
        selection = parse_request(request)
        if "box" in selection:
            raise SelectionError(f"a box needs a camera: call select_target of {' or '.join(self._handles)}")
        errors = []
        for camera in self._find_nearest_camera() if request.nearest else self._handles:
            try:
                return apply_request(self._handles[camera], request)
            except SelectionError as error:
                errors.append(f"{camera}: {error}")
        raise SelectionError("; ".join(errors))

    def _find_nearest_camera(self) -> list[str]:
        """Return the live camera that sees the nearest person, or all cameras if none is live."""
        trackers = {}
        for camera, handle in self._handles.items():
            with suppress(SelectionError):
                trackers[camera] = handle.get_context().tracker
        if not trackers:
            return list(self._handles)
        people = [tracker.get_people_in_view() for tracker in trackers.values()]
        nearest_range = next(iter(trackers.values())).options.nearest_range
        return [list(trackers)[find_nearest_camera(people, nearest_range)]]
