"""Selection by a click in `rqt_image_view` or RViz."""

import logging

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PointStamped
from rclpy.node import Node

from utt_ros.errors import InputError, SelectionError
from utt_ros.ros.inputs.transforms import TransformResolver, is_same_frame
from utt_ros.ros.interface import MOUSE_CLICK, SELECT_POINT
from utt_ros.ros.node.tracker_handle import TrackerHandle

_log = logging.getLogger(__name__)


class ClickSubscriber:
    """Selects the clicked track. A refused click is logged, and leaves the selection unchanged."""

    def __init__(
        self, node: Node, camera: str, handle: TrackerHandle, transforms: TransformResolver | None
    ) -> None:
        self._handle, self._transforms = handle, transforms
        for endpoint in (MOUSE_CLICK, SELECT_POINT):
            node.create_subscription(endpoint.message_type, endpoint.format_name(camera), self._on_click, 1)

    def _on_click(self, message: Point | PointStamped) -> None:
        try:
            tracker, _, position_frame = self._handle.get_context()
            if isinstance(message, Point):
                track_id = tracker.follow_pixel(message.x, message.y)
            else:
                track_id = tracker.follow_point(*self._transform_point(message, position_frame))
        except InputError as error:
            _log.warning("ignored a click: %s", error)
        else:
            _log.info("following %d", track_id)

    def _transform_point(self, message: PointStamped, position_frame: str) -> list[float]:
        """Transform the point with the latest TF data, because the click's stamp is usually ahead of TF."""
        point, frame_id = [message.point.x, message.point.y, message.point.z], message.header.frame_id
        if not frame_id or is_same_frame(frame_id, position_frame):
            return point
        if self._transforms is None:
            raise SelectionError(
                f"the point is in {frame_id!r} and positions are in {position_frame!r}; set fixed_frame"
            )
        return list(self._transforms.lookup_pose(position_frame, frame_id, Time())[:3] @ [*point, 1.0])
