"""Draw boxes, IDs, trails and the tracker's status on an image."""

import colorsys
import math
from collections import deque

import cv2
import numpy as np

from utt_ros.boxes import Image
from utt_ros.tracking import Mode, State, TargetState, Track, Tracks

Color = tuple[int, int, int]  # BGR
Point = tuple[int, int]

WHITE: Color = (255, 255, 255)
_BLACK: Color = (0, 0, 0)
_LOST_TRACK_COLOR: Color = (170, 170, 170)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TRAIL_SECONDS = 2.0
_MAX_TRAIL_POINTS = 120  # limits memory when the stamps do not advance
_HUE_STEP = 0.618034  # the golden ratio gives consecutive IDs distinct hues
_NOMINAL_IMAGE_SIZE = 720  # pixels on the longer side, up to which the drawing scale is 1


class TrackAnnotator:
    """Annotates the consecutive frames of one stream, and stores each track's trail."""

    def __init__(self) -> None:
        self._trails: dict[int, deque[tuple[float, Point]]] = {}

    def draw(self, image: Image, tracks: Tracks, stamp: float) -> Image:
        """Return an annotated copy of `image`."""
        canvas = image.copy()
        self._trails = {
            track.id: self._trails.get(track.id, deque(maxlen=_MAX_TRAIL_POINTS)) for track in tracks
        }
        for track in tracks:
            self._draw_trail(canvas, track, stamp)
        for track in tracks:
            _draw_box(canvas, track, is_selected=track.id == tracks.selected_id)
        draw_caption(canvas, format_status(tracks), (0, 0))
        return canvas

    def _draw_trail(self, canvas: Image, track: Track, stamp: float) -> None:
        trail, box = self._trails[track.id], track.box
        if track.state is State.TRACKED:
            trail.append((stamp, (round(box.x + box.width / 2), round(box.y + box.height))))
        points = np.array([point for time, point in trail if 0 <= stamp - time <= _TRAIL_SECONDS], np.int32)
        if len(points):
            cv2.polylines(
                canvas,
                [points],
                False,
                _get_track_color(track),
                round(2 * _get_drawing_scale(canvas)),
                cv2.LINE_AA,
            )


def draw_caption(canvas: Image, text: str, corner: Point, background_color: Color = _BLACK) -> None:
    """Draw `text` on a rectangle whose bottom-left corner is `corner`, clamped to the image."""
    scale = _get_drawing_scale(canvas)
    font_scale, thickness, margin = 0.5 * scale, round(scale), round(4 * scale)
    width, height = (side + 2 * margin for side in cv2.getTextSize(text, _FONT, font_scale, thickness)[0])
    left = max(0, min(corner[0], canvas.shape[1] - width))
    bottom = max(height, min(corner[1], canvas.shape[0]))
    text_color = WHITE if background_color == _BLACK else _BLACK
    cv2.rectangle(canvas, (left, bottom - height), (left + width, bottom), background_color, cv2.FILLED)
    cv2.putText(
        canvas, text, (left + margin, bottom - margin), _FONT, font_scale, text_color, thickness, cv2.LINE_AA
    )


def _draw_box(canvas: Image, track: Track, *, is_selected: bool) -> None:
    x, y, width, height = map(round, track.box)
    is_tracked = track.state is State.TRACKED
    thickness = round((1 + is_tracked + is_selected) * _get_drawing_scale(canvas))
    cv2.rectangle(canvas, (x, y), (x + width, y + height), _get_track_color(track), thickness)
    draw_caption(canvas, format_track_caption(track), (x, y), _get_track_color(track))
    if caption := format_motion_caption(track):
        draw_caption(canvas, caption, (x, y + height))


def format_motion_caption(track: Track) -> str:
    """Return the distance from the camera and the speed, where they are known."""
    distance = "" if track.distance is None else f"{track.distance:.1f} m"
    return distance if track.velocity is None else f"{distance}, {math.hypot(*track.velocity):.1f} m/s"


def format_track_caption(track: Track) -> str:
    """Return the ID, then the class unless it is a person, then the state unless it is `TRACKED`."""
    label = "" if track.label == "person" else track.label
    state = "" if track.state is State.TRACKED else track.state.name.lower()
    return " ".join(filter(None, (str(track.id), label, state)))


def format_status(tracks: Tracks) -> str:
    """Return the caption: the number of tracks, or the target's status."""
    if tracks.mode is Mode.PERCEIVE:
        return f"PERCEIVE: {sum(track.state is State.TRACKED for track in tracks)} tracked"
    status = tracks.target_status
    parts = [status.target_name or track.label for track in tracks if track.id == tracks.selected_id]
    parts.append(status.state.name.lower().replace("_", " "))
    if status.state in (TargetState.FOLLOWING, TargetState.AMBIGUOUS):
        parts.append(f"p={status.probability:.2f}")
    if status.candidate_ids:
        parts.append(f"could be {' or '.join(map(str, status.candidate_ids))}")
    return f"FOLLOW {tracks.selected_id}: {', '.join(parts)}"


def _get_track_color(track: Track) -> Color:
    if track.state is State.LOST:
        return _LOST_TRACK_COLOR
    red, green, blue = colorsys.hsv_to_rgb(track.id * _HUE_STEP % 1, 0.65, 255)
    return round(blue), round(green), round(red)


def _get_drawing_scale(canvas: Image) -> float:
    return max(1.0, int(max(canvas.shape[:2])) / _NOMINAL_IMAGE_SIZE)
