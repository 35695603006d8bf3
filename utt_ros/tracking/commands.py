"""Commands to follow or perceive: validated at once on any thread, and applied between frames."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, compute_area, compute_iou, find_smallest_box_at
from utt_ros.errors import SelectionError
from utt_ros.rotation import ImageRotation
from utt_ros.tracking.frame import compute_box_scale
from utt_ros.tracking.history import FrameHistory, FrameSnapshot
from utt_ros.tracking.selection import (
    PeopleInView,
    find_nearest_row,
    find_row_near_point,
    parse_box,
    validate_box,
)
from utt_ros.tracking.target.protocol import Target

SAME_TRACK_IOU = 0.5  # from which a selected box means an existing track


class Command(NamedTuple):
    """Follow `track_id`, or perceive if it is 0. Without `box` or `target`, it resumes an earlier one."""

    track_id: int
    box: Array | None = None  # in the pixels of `snapshot`, or of the first frame if there is none yet
    snapshot: FrameSnapshot | None = None
    row: int | None = None  # of `snapshot.tracks`, if a track was selected
    target: Target | None = None  # given whole, with no selection in an image


class CommandQueue:
    """Holds the newest command and the recent frames. It has the tracker's only lock."""

    def __init__(self, ids: Iterator[int], person_class_id: int) -> None:
        self._ids, self._person_class_id = ids, person_class_id
        self._lock = threading.Lock()
        self._command: Command | None = None
        self._history = FrameHistory()
        self._target_errors: dict[int, str] = {}
        self._has_depth = self._is_fixed_frame = False
        self._selected_id = 0  # by the last command that was popped
        self._target_names: dict[int, str] = {}
        self._target_crops: tuple[int, Sequence[Array]] = 0, ()  # with the ID, of the last frame's target

    def request_perceive(self) -> None:
        with self._lock:
            self._command = Command(0)

    def request_follow(
        self,
        track_id: int | None,
        box: Sequence[float] | None,
        nearest: bool,
        stamp: float | None,
        max_range: float,
    ) -> int:
        """Queue a selection, and return the ID to be followed. `max_range` (meters) limits `nearest`."""
        if (track_id is not None) + (box is not None) + nearest != 1:
            raise SelectionError("give exactly one of track_id, box and nearest")
        with self._lock:
            snapshot = self._history.find_snapshot(stamp)
            if box is not None:
                self._command = self._select_box(parse_box(box), snapshot)
            elif track_id is not None:
                self._command = self._select_id(track_id)
            else:
                self._command = self._select_nearest(snapshot, max_range)
            return self._command.track_id

    def request_target(self, target: Target, name: str, track_id: int = 0) -> int:
        """Queue `target` under `track_id`, by default a new ID, and return that."""
        with self._lock:
            self._command = Command(track_id or next(self._ids), target=target)
            self._target_names[self._command.track_id] = name
            return self._command.track_id

    def get_target_crops(self) -> tuple[int, Array]:
        """Return the ID and the crops (N, H, W, 3) of the followed person. Raises `SelectionError`."""
        with self._lock:
            (track_id, crops), selected_id = self._target_crops, self._selected_id
            if self._command is not None:
                selected_id = self._command.track_id
        if not selected_id:
            raise SelectionError("nobody is selected")
        if selected_id != track_id or not crops:
            raise SelectionError(
                f"ID {selected_id} has not been seen as a person, clear of others, for about a second"
            )
        return track_id, np.stack(crops)

    def set_target_name(self, track_id: int, name: str) -> None:
        with self._lock:
            self._target_names[track_id] = name

    def get_target_name(self, track_id: int) -> str:
        with self._lock:
            return self._target_names.get(track_id, "")

    def find_id_at_pixel(self, x: float, y: float) -> int:
        """Return the ID of the smallest track that is at that source pixel in the newest frame."""
        snapshot, rows = self._get_located_rows()
        boxes = snapshot.frame.rotation.to_source_boxes(snapshot.tracks.boxes[rows])
        if (index := find_smallest_box_at(boxes, (x, y))) is None:
            raise SelectionError(f"nobody is at pixel {x:g}, {y:g}")
        return int(snapshot.track_ids[rows[index]])

    def find_id_near_point(self, point: Sequence[float]) -> int:
        """Return the ID of the track that is nearest to `point` in the newest frame."""
        snapshot, rows = self._get_located_rows()
        tracks = snapshot.tracks.select_rows(rows)
        index = find_row_near_point(tracks, point, snapshot.frame.time, self._is_fixed_frame)
        return int(snapshot.track_ids[rows[index]])

    def get_people_in_view(self) -> PeopleInView:
        """Return the sizes and ranges of the people in the newest frame."""
        return self._find_people(self._get_located_rows()[0])[1]

    def validate_initial_box(self, rotation: ImageRotation) -> None:
        """Validate a box that was selected before any frame. A refused box is discarded."""
        with self._lock:
            command = self._command
            if command is not None and command.box is not None and command.snapshot is None:
                self._command = None
                box = rotation.to_upright_boxes(validate_box(command.box, rotation.source_size))
                self._command = command._replace(box=box)

    def pop_command(self) -> tuple[Command | None, list[FrameSnapshot]]:
        """Remove and return the waiting command, with the snapshots that follow the one it refers to."""
        with self._lock:
            command, self._command = self._command, None
            if command is not None:
                self._selected_id = command.track_id
            if command is not None and command.track_id:
                self._target_errors[command.track_id] = ""
            if command is None or command.snapshot is None:
                return command, []
            time = command.snapshot.frame.time
            return command, [snapshot for snapshot in self._history.snapshots if snapshot.frame.time > time]

    def finalize_frame(
        self, snapshot: FrameSnapshot, target_errors: Mapping[int, str], target_crops: Sequence[Array]
    ) -> Command | None:
        """Store a processed frame, and return any command that arrived during it, which stays queued.

        `target_errors` maps the ID of each current or suspended target to why it cannot be selected, or "".
        """
        geometry = snapshot.frame.geometry
        with self._lock:
            self._history.add_snapshot(snapshot)
            self._target_errors, self._target_crops = dict(target_errors), (self._selected_id, target_crops)
            live_ids = {*target_errors, self._command and self._command.track_id}
            self._target_names = {key: name for key, name in self._target_names.items() if key in live_ids}
            self._has_depth = geometry is not None and geometry.depth is not None
            self._is_fixed_frame = geometry is not None and geometry.pose is not None
            return self._command

    def _get_located_rows(self) -> tuple[FrameSnapshot, Array]:
        """Return the newest snapshot, and its rows that have an ID and were located in the last update."""
        with self._lock:
            snapshot = self._history.find_snapshot(None)
        if snapshot is None:
            raise SelectionError("no image has been processed yet")
        return snapshot, np.flatnonzero(snapshot.is_located)

    def _select_id(self, track_id: int) -> Command:
        if self._command is not None and 0 < self._command.track_id == track_id:
            return self._command
        error = self._target_errors.get(track_id)
        newest = self._history.find_snapshot(None)
        if track_id and newest is not None and track_id in newest.track_ids:
            is_in_view = newest.tracks.last_seen_times[newest.track_ids == track_id][0] == newest.tracks_time
            if (is_in_view or error is None) and (command := self._select_track(track_id, newest)):
                return command
        if error is None:
            raise SelectionError(f"no track in view has the ID {track_id}")
        if error:
            raise SelectionError(error)
        return Command(track_id)

    def _select_track(self, track_id: int, snapshot: FrameSnapshot) -> Command | None:
        """Select a track of `snapshot` in the frame in which it was last located, if that is still stored."""
        (row,) = np.flatnonzero(snapshot.track_ids == track_id)
        key, time = snapshot.tracks.keys[row], snapshot.tracks.last_seen_times[row]
        for stored in self._history.snapshots:
            if stored.frame.time == time:
                for stored_row in np.flatnonzero(
                    (stored.tracks.keys == key) & (stored.tracks.last_seen_times == time)
                ):
                    return Command(track_id, stored.tracks.boxes[stored_row], stored, int(stored_row))
        return None

    def _find_people(self, snapshot: FrameSnapshot) -> tuple[Array, PeopleInView]:
        """Return the rows of the people who are located in `snapshot`, and their sizes and ranges."""
        tracks, frame = snapshot.tracks, snapshot.frame
        rows = np.flatnonzero(snapshot.is_located & (tracks.class_ids == self._person_class_id))
        ranges = np.array([position.get_range(frame.time) for position in tracks.positions[rows]])
        return rows, PeopleInView(
            compute_area(tracks.boxes[rows]) / np.prod(frame.size), ranges, self._has_depth
        )

    def _select_nearest(self, snapshot: FrameSnapshot | None, max_range: float) -> Command:
        if snapshot is None:
            raise SelectionError("there is no person in view to be the nearest")
        rows, people = self._find_people(snapshot)
        track_id = int(snapshot.track_ids[rows[find_nearest_row(people, max_range)]])
        return self._select_track(track_id, snapshot) or self._select_id(track_id)

    def _select_box(self, box: Array, snapshot: FrameSnapshot | None) -> Command:
        if snapshot is None:
            return Command(next(self._ids), box)
        rotation = snapshot.frame.rotation
        box = rotation.to_upright_boxes(validate_box(box, rotation.source_size))
        box = box * compute_box_scale(snapshot.full_size, snapshot.frame.size)
        overlaps = compute_iou(box[None], snapshot.tracks.boxes)[0] * snapshot.is_located
        if overlaps.max(initial=0) >= SAME_TRACK_IOU:
            track_id = int(snapshot.track_ids[overlaps.argmax()])
            if command := self._select_track(track_id, snapshot):
                return command
        return Command(next(self._ids), box, snapshot)
