"""Conversion of tracks to RViz markers: a sphere and an ID at each position, and velocity arrows."""

from collections.abc import Iterator

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from utt_ros.msg import TrackedObject, TrackedObjectArray

_LIFETIME = Duration(sec=1)  # markers expire when the results stop
_SPHERE_SCALE = Vector3(x=0.4, y=0.4, z=0.4)  # meters
_TEXT_SCALE = Vector3(z=0.25)
_ARROW_SCALE = Vector3(x=0.04, y=0.1)  # shaft and head diameters; the length is one second's displacement
_TARGET_COLOR, _OTHER_COLOR = (0.1, 0.9, 0.2), (0.2, 0.5, 1.0)  # green, blue
_TRACKED_ALPHA, _PREDICTED_ALPHA = 0.7, 0.25  # opacity
_WHITE = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)


def create_markers_message(result: TrackedObjectArray) -> MarkerArray:
    """Create an array that replaces all earlier markers."""
    header = Header(stamp=result.header.stamp, frame_id=result.position_frame)
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for track in result.objects:
        rgb = _TARGET_COLOR if track.id == result.selected_id else _OTHER_COLOR
        for marker in _create_markers(track, rgb):
            marker.header, marker.id, marker.lifetime = header, track.id, _LIFETIME
            markers.append(marker)
    return MarkerArray(markers=markers)


def _create_markers(track: TrackedObject, rgb: tuple[float, float, float]) -> Iterator[Marker]:
    red, green, blue = rgb
    alpha = _TRACKED_ALPHA if track.state == TrackedObject.TRACKED else _PREDICTED_ALPHA
    color = ColorRGBA(r=red, g=green, b=blue, a=alpha)
    pose, velocity = Pose(position=track.position), track.velocity
    if track.has_position:
        yield Marker(ns="position", type=Marker.SPHERE, pose=pose, scale=_SPHERE_SCALE, color=color)
        yield Marker(
            ns="id",
            type=Marker.TEXT_VIEW_FACING,
            pose=pose,
            scale=_TEXT_SCALE,
            color=_WHITE,
            text=str(track.id),
        )
    if track.has_position and track.has_velocity:
        points = [Point(), Point(x=velocity.x, y=velocity.y, z=velocity.z)]
        yield Marker(
            ns="velocity", type=Marker.ARROW, pose=pose, scale=_ARROW_SCALE, color=color, points=points
        )
