"""The `save_target`, `load_target` and `delete_target` services."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node

from utt_ros.errors import UttError
from utt_ros.io.target_directory import TargetDirectory
from utt_ros.ros.interface import DELETE_TARGET, LOAD_TARGET, SAVE_TARGET
from utt_ros.ros.node.tracker_handle import TrackerHandle

_log = logging.getLogger(__name__)


class SavedTargetServices:
    """Responds on ROS's thread, without waiting for inference."""

    def __init__(self, node: Node, camera: str, handle: TrackerHandle, gallery_directory: str) -> None:
        self._handle, self._directory = handle, TargetDirectory(gallery_directory)
        handlers = {
            SAVE_TARGET: self._save_target,
            LOAD_TARGET: self._load_target,
            DELETE_TARGET: self._delete_target,
        }
        for endpoint, handler in handlers.items():
            node.create_service(
                endpoint.message_type, endpoint.format_name(camera), partial(_handle_request, handler)
            )

    def _save_target(self, name: str, response: Any) -> str:
        response.track_id = self._handle.get_active_tracker().save_target(self._directory.prepare_path(name))
        return f"saved {response.track_id} as {name}"

    def _load_target(self, name: str, response: Any) -> str:
        response.track_id = self._handle.get_active_tracker().load_target(self._directory.find_path(name))
        return f"following {name} as {response.track_id}, once they are seen"

    def _delete_target(self, name: str, _: Any) -> str:
        self._directory.find_path(name).unlink()
        return f"deleted {name}"


def _handle_request(handler: Callable[[str, Any], str], request: Any, response: Any) -> Any:
    try:
        response.message = handler(request.target_name, response)
    except (UttError, OSError) as error:
        response.message = str(error)
    else:
        response.success = True
        _log.info("%s", response.message)
    return response
