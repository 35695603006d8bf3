"""One frame's path through commands, multi-object tracking, the target and the report."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from utt_ros.boxes import Array
from utt_ros.model.companions import EVIDENCE_FILE, get_companion_path
from utt_ros.runtime.networks import Networks
from utt_ros.tracking.commands import Command, CommandQueue
from utt_ros.tracking.config import TrackingConfig
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.detection.detector import Detector
from utt_ros.tracking.frame import Frame, compute_box_scale
from utt_ros.tracking.geometry.camera_geometry import CameraGeometry
from utt_ros.tracking.history import FrameSnapshot
from utt_ros.tracking.mot.camera_motion import NO_MOTION
from utt_ros.tracking.mot.multi_object_tracker import MultiObjectTracker
from utt_ros.tracking.mot.snapshot import NO_TRACKS, TrackSnapshot
from utt_ros.tracking.options import Options
from utt_ros.tracking.public_ids import PublicIdMap
from utt_ros.tracking.reporting import OBJECT_LABEL, PREDICTION_TIMEOUT, TrackEstimate, create_tracks
from utt_ros.tracking.results import ImageState, Mode, State, TargetState, TargetStatus, Tracks
from utt_ros.tracking.target.evidence import load_evidence_model
from utt_ros.tracking.target.protocol import Target, TargetContext
from utt_ros.tracking.target.target_tracker import TargetTracker

MAX_REPLAY_FRAMES = 8  # of the frames since the one in which a target was selected
MAX_SUSPENDED_TARGETS = 16
MAX_CONSECUTIVE_PERIODS = 1.5  # frame periods between two updates of the tracks that skip no frame
MAX_MOT_TIME_DELTA = 1.0  # seconds; bounds the weight of one observation after skipped frames
MAX_UNVERIFIED_GAPS = 16


class TrackingPipeline:
    """The state of one camera."""

    def __init__(
        self,
        networks: Networks,
        options: Options,
        config: TrackingConfig,
        *,
        live: bool,
        ids: Iterator[int] | None,
    ) -> None:
        ids = ids or count(1)
        evidence_model = config.evidence_model or load_evidence_model(
            get_companion_path(networks.weights_path, EVIDENCE_FILE)
        )
        self.detector = Detector(networks, options, config.detector, live=live)
        person_class_id = self.detector.labels.index("person") if "person" in self.detector.labels else -1
        self.target_context = TargetContext(networks, evidence_model, config.target, person_class_id)
        self.commands = CommandQueue(ids, person_class_id)
        self._mot = MultiObjectTracker(networks, self.detector, ids, config.mot)
        self._public_ids = PublicIdMap(ids)
        self._tracks, self._image_size = NO_TRACKS, (1, 1)
        self._targets: dict[int, Target] = {}  # by public ID; all but the followed one are suspended
        self.target_id = 0  # 0 when perceiving
        self._geometries: dict[bool, tuple[CameraGeometry, float]] = {}  # the last with and without a pose
        self._unverified_gaps = deque[tuple[float, float]](maxlen=MAX_UNVERIFIED_GAPS)  # end time, duration

    def process_frame(self, frame: Frame, external_detections: Detections | None) -> Tracks:
        """Apply the waiting command, track, and report. A later command changes only the report."""
        if frame.unverified_duration:
            self._unverified_gaps.append((frame.time, frame.unverified_duration))
        command, later_snapshots = self.commands.pop_command()
        if command is not None:
            self._apply_command(command, frame, later_snapshots)
        self._check_geometry(frame)
        if frame.size != self._image_size:
            self._tracks = self._tracks.rescale_boxes(compute_box_scale(self._image_size, frame.size))
            self._image_size = frame.size
        target, is_frozen = self.get_target(), frame.image_state == ImageState.FROZEN
        if is_frozen:
            if target is not None:
                self._update_target(frame, NO_TRACKS)
        elif target is None:
            self._tracks = self._mot.finish_update(self._mot.start_update(frame), external_detections)
        else:
            self._follow_target(target, frame, external_detections)
        # A picture or a false track has no public ID, and so is neither listed nor selectable.
        track_ids = self._public_ids.get_public_ids(self._tracks.identity_ids) * self._tracks.is_reportable
        snapshot = FrameSnapshot(
            frame, frame.size, self._tracks, track_ids, frame.time if is_frozen else self._mot.time
        )
        pending = self.commands.finalize_frame(
            snapshot, self._get_target_errors(frame), target.crops if target else ()
        )
        report = self._create_report(frame, track_ids, pending or Command(self.target_id))
        up = None if frame.geometry is None else tuple(frame.geometry.up_direction.tolist())
        return replace(report, image_state=frame.image_state, stamp_jump=frame.stamp_jump, up_direction=up)

    def get_target(self) -> Target | None:
        """Return the followed target, or None when perceiving."""
        return self._targets.get(self.target_id)

    def _get_timeout(self, target: Target) -> float:
        """Return `reacquire_timeout`, plus the gaps since `target` was seen that may be wrong stamps."""
        return self.detector.options.reacquire_timeout + sum(
            duration for time, duration in self._unverified_gaps if time > target.last_seen_time
        )

    def _check_geometry(self, frame: Frame) -> None:
        """Discard all positions if the odometry or the calibration jumps, or every gate would fail."""
        if (geometry := frame.geometry) is None:
            return
        if not all(
            geometry.is_continuous_with(earlier, frame.time - time)
            for earlier, time in self._geometries.values()
        ):
            self._geometries.clear()
            self._mot.reset_positions()
            for target in self._targets.values():
                target.reset_position()
        self._geometries[geometry.pose is None] = geometry._replace(depth=None), frame.time

    def _apply_command(self, command: Command, frame: Frame, later_snapshots: list[FrameSnapshot]) -> None:
        is_followed, self.target_id = command.track_id == self.target_id, command.track_id
        target = command.target or self.get_target()
        if command.box is not None and not (is_followed and target and target.state == TargetState.FOLLOWING):
            target = self._create_target(command, command.box, frame, later_snapshots)
        if target is not None:  # the last entry is evicted last
            self._targets.pop(self.target_id, None)
            suspended = dict(list(self._targets.items())[-MAX_SUSPENDED_TARGETS:])
            self._targets = suspended | {self.target_id: target}

    def _create_target(
        self, command: Command, box: Array, frame: Frame, later_snapshots: list[FrameSnapshot]
    ) -> TargetTracker:
        """Start following `box` in the frame that `command` refers to, and replay the frames since."""
        selected_frame, tracks = (
            (command.snapshot.frame, command.snapshot.tracks) if command.snapshot else (frame, NO_TRACKS)
        )
        target = TargetTracker(self.target_context, selected_frame, box)
        if command.row is None:
            target.recognize_person(selected_frame, tracks)
        else:
            target.bind_track(selected_frame, tracks, command.row)
        for snapshot in later_snapshots[:: -(len(later_snapshots) // MAX_REPLAY_FRAMES + 1)][::-1]:
            target.update(snapshot.frame, snapshot.tracks, self._get_timeout(target))
        return target

    def _update_target(self, frame: Frame, tracks: TrackSnapshot) -> Target:
        target = self._targets[self.target_id]
        target = target.update(frame, tracks, self._get_timeout(target))
        self._targets[self.target_id] = target
        return target

    def _follow_target(self, target: Target, frame: Frame, external_detections: Detections | None) -> None:
        interval = frame.time - self._mot.time
        is_consecutive = interval < MAX_CONSECUTIVE_PERIODS * frame.time_delta
        max_interval = target.get_max_track_interval(self._mot.detected_boxes)
        if interval < max_interval and not self.detector.options.people_while_following:
            if not target.is_person:
                self._update_target(frame, NO_TRACKS)
                return
            if target.propagate(frame):
                return
        frame_since_update = (
            frame
            if is_consecutive or not target.is_person
            else frame._replace(time_delta=min(interval, MAX_MOT_TIME_DELTA))
        )
        scan_lying = target.can_be_lying or self.detector.options.people_while_following
        pending = self._mot.start_update(frame_since_update)
        camera_motion = self._mot.camera_motion if is_consecutive else NO_MOTION
        target.start_update(frame, self._get_timeout(target), camera_motion)
        self._tracks = tracks = self._mot.finish_update(pending, external_detections, scan_lying=scan_lying)
        target = self._update_target(frame, tracks)
        located_ids = tracks.identity_ids[tracks.last_seen_times == frame.time]
        if identity_id := target.find_identity(frame, tracks):
            self._public_ids.bind_id(self.target_id, identity_id)
        elif self.target_id in self._public_ids.get_public_ids(located_ids):
            self._public_ids.release_id(self.target_id)

    def _get_target_errors(self, frame: Frame) -> dict[int, str]:
        """Return why each target's ID cannot be selected, or "" if it can."""
        errors = {}
        # The next command can evict the entry before these, so that one must not be selectable.
        for track_id, target in list(self._targets.items())[-MAX_SUSPENDED_TARGETS:]:
            error = target.get_selection_error(
                frame.time, self._get_timeout(target), is_followed=track_id == self.target_id
            )
            errors[track_id] = error and f"ID {track_id} {error}"
        return errors

    def _create_report(self, frame: Frame, track_ids: Array, command: Command) -> Tracks:
        """Report `frame` as `command` asks, whether or not that has been applied."""
        selected_id, tracks = command.track_id, self._tracks
        all_people = not selected_id or self.detector.options.people_while_following
        is_listed = all_people & (frame.time - tracks.last_seen_times < PREDICTION_TIMEOUT)
        rows = np.flatnonzero(is_listed & (track_ids > 0) & (track_ids != selected_id))
        estimates = [
            self._get_track_estimate(row, int(track_ids[row])) for row in rows[track_ids[rows].argsort()]
        ]
        if selected_id:
            estimates.insert(0, self._get_target_estimate(frame, track_ids, command))
        listed = tuple(
            track
            for track in create_tracks(estimates, frame)
            if track.state != State.LOST or track.id == selected_id
        )
        if not selected_id:
            return Tracks(listed)
        if selected_id == self.target_id and command.box is None:
            target = command.target or self._targets[selected_id]
            candidate_ids = self._public_ids.get_public_ids(np.array(target.candidate_identity_ids, int))
            status = TargetStatus(
                target.state, selected_id, target.probability, tuple(candidate_ids.tolist())
            )
        elif listed[0].state == State.TRACKED:
            status = TargetStatus(TargetState.FOLLOWING, selected_id, 1.0)
        else:
            status = TargetStatus(TargetState.SEARCHING, selected_id)
        status = replace(status, target_name=self.commands.get_target_name(selected_id))
        return Tracks(listed, Mode.FOLLOW, selected_id, all_people, status)

    def _get_track_estimate(self, row: int, track_id: int) -> TrackEstimate:
        tracks = self._tracks
        return TrackEstimate(
            track_id,
            self.detector.labels[tracks.class_ids[row]],
            tracks.boxes[row],
            tracks.predicted_boxes[row],
            tracks.scores[row],
            tracks.last_seen_times[row],
            float(tracks.stamps[row]),
            tracks.positions[row],
        )

    def _get_target_estimate(self, frame: Frame, track_ids: Array, command: Command) -> TrackEstimate:
        track_id = command.track_id
        if command.box is None:
            target = command.target or self._targets[track_id]
            return target.get_estimate(track_id, frame, self.detector.labels)
        if track_id in track_ids:
            return self._get_track_estimate(int((track_ids == track_id).argmax()), track_id)
        selected_frame = command.snapshot.frame if command.snapshot else frame
        box = command.box * compute_box_scale(selected_frame.size, frame.size)
        return TrackEstimate(track_id, OBJECT_LABEL, box, box, 1.0, selected_frame.time, selected_frame.stamp)
