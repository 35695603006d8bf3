"""The paper's multi-object tracking, with motion and appearance to preserve identities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import (
    Array,
    clip_to_image,
    compute_iou,
    find_boxes_in_view,
    find_truncated_edges,
    get_size,
    stack_boxes,
)
from utt_ros.runtime.networks import FeatureMaps, Networks
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.detection.detector import DetectionResult, Detector
from utt_ros.tracking.detection.keyframes import Keyframe
from utt_ros.tracking.frame import Frame, compute_box_scale
from utt_ros.tracking.geometry.position_state import NO_POSITION
from utt_ros.tracking.localization import compute_position_gate, update_positions
from utt_ros.tracking.mot.association import AssociationConfig, compute_match_scores, match_detections
from utt_ros.tracking.mot.box_filter import BoxKalmanFilter, get_boxes, rescale_states
from utt_ros.tracking.mot.camera_motion import NO_MOTION, CameraMotionEstimator
from utt_ros.tracking.mot.identity_manager import IdentityConfig, IdentityManager
from utt_ros.tracking.mot.observations import ObservationConfig, Observations, compute_observations
from utt_ros.tracking.mot.snapshot import NO_TRACKS, TrackSnapshot
from utt_ros.tracking.mot.track_score import REFUTED, UNVERIFIED, VERIFIED, TrackScoreModel
from utt_ros.tracking.mot.track_table import TrackTable
from utt_ros.tracking.reid.appearance import merge_means


@dataclass(frozen=True)
class MotConfig:
    """Tuned values of the multi-object tracker."""

    compensate_camera_motion: bool = True
    nominal_score: float = 0.7  # of a detection with the filter's nominal measurement error
    neutral_score: float = 0.25  # of a detection that is no evidence of a track's existence
    occlusion_noise_scale: float = 4.0  # per unit of occlusion ratio; merged people give a box between them
    propagation_noise_scale: float = 2.0  # of a box that only the track transformer located
    min_refinement_iou: float = 0.5  # of the transformer's box with the filter's, which else replaces it
    unoccluded_visibility: float = 0.4  # from which a detection shows its object alone
    max_keyframe_occlusion: float = 0.5  # a weak detection that is more occluded requests no keyframe
    short_term_duration: float = 0.4  # seconds of clear view in the mean that follows pose changes
    box_filter: BoxKalmanFilter = BoxKalmanFilter()
    observation: ObservationConfig = ObservationConfig()
    association: AssociationConfig = AssociationConfig()
    identity: IdentityConfig = IdentityConfig()
    score: TrackScoreModel = TrackScoreModel()


class PendingUpdate(NamedTuple):
    """A frame whose backbone pass has been started. Reading its outputs waits for a GPU."""

    frame: Frame
    features: FeatureMaps
    rows: Array  # of the tracks that can match a detection
    predicted_boxes: Array  # of `rows`


class _Refinement(NamedTuple):
    """The track transformer's pass over some of `PendingUpdate.rows`."""

    mask: Array
    outputs: Sequence[Array]  # scores and boxes; reading them waits for a GPU


class MultiObjectTracker:
    """Owns the `TrackTable`. It may skip frames."""

    def __init__(self, networks: Networks, detector: Detector, ids: Iterator[int], config: MotConfig) -> None:
        self._networks, self._detector, self._config = networks, detector, config
        self._identities = IdentityManager(ids, config.box_filter, config.identity)
        self._camera = CameraMotionEstimator()
        self._table = TrackTable.create_empty()
        self._image_size = (1, 1)
        self.time = -np.inf  # of the last update
        self.camera_motion = NO_MOTION  # (2, 3), between the last two updates
        self.detected_boxes = stack_boxes([])  # in the last update, whether or not they have a track

    def start_update(self, frame: Frame) -> PendingUpdate:
        """Start the backbone on `frame`, and predict the tracks while a GPU runs it."""
        features, rows = self._networks.encode_frame(frame.image), self._predict_tracks(frame)
        boxes = clip_to_image(get_boxes(self._table.filter_states[rows]), frame.image)
        return PendingUpdate(frame, features, rows, boxes)

    def finish_update(
        self, pending: PendingUpdate, external_detections: Detections | None, *, scan_lying: bool = True
    ) -> TrackSnapshot:
        """Match the tracks to the frame's detections, and start tracks from the remaining detections."""
        frame, features, rows, table = pending.frame, pending.features, pending.rows, self._table
        detections, max_missed_frames, keyframe = (
            self._detector.detect_objects(frame.image, features, frame.time, scan_lying=scan_lying)
            if external_detections is None
            else DetectionResult(external_detections, np.zeros(len(external_detections), int))
        )
        self.detected_boxes, observations = detections.boxes, None
        refinement = self._start_refinement(pending, detections)
        if len(detections):
            predicted_boxes = get_boxes(table.filter_states[rows[table.identity_ids[rows] > 0]])
            observations = compute_observations(
                self._networks, features, detections, frame, predicted_boxes, self._config.observation
            )
        located, matched_columns = self._continue_tracks(pending, refinement, observations, max_missed_frames)
        uncertain_boxes = table.boxes[self._find_newly_missed_rows(rows)]
        if observations is not None:
            is_new, is_uncertain = self._classify_unmatched(observations, matched_columns, located)
            uncertain_boxes = np.concatenate([uncertain_boxes, detections.boxes[is_uncertain]])
            if is_new.any():
                new_tracks = self._create_tracks(frame, observations, is_new, max_missed_frames[is_new])
                located = np.concatenate([located, self._identities.start_tracks(table, new_tracks, frame)])
        if self._detector.find_close_boxes(uncertain_boxes, frame.image).any():
            self._detector.keyframes.request_keyframe()
        if len(located):
            table.last_seen_times[located], table.stamps[located] = frame.time, frame.stamp
            is_person = [self._detector.labels[index] == "person" for index in table.class_ids[located]]
            table.positions[located] = update_positions(
                table.positions[located], table.boxes[located], frame, is_person
            )
            if keyframe is not None:
                self._update_verdicts(frame, located, keyframe)
            if self._find_doubtful_rows(frame, located).any():
                self._detector.keyframes.request_keyframe()
        self._table = self._identities.finalize_frame(table, located, frame.time)
        return self._create_snapshot()

    def reset_positions(self) -> None:
        """Discard all 3D state, after the calibration or the odometry has jumped."""
        self._table.positions = np.full(len(self._table), NO_POSITION)

    def _predict_tracks(self, frame: Frame) -> Array:
        """Advance every filter to `frame`, and return the rows that can match a detection."""
        table, config = self._table, self._config
        if config.compensate_camera_motion:
            foreground_boxes = table.boxes[table.last_seen_times == self.time]
            self.camera_motion = self._camera.estimate_motion(frame.image, foreground_boxes)
            self._detector.apply_camera_motion(self.camera_motion)
        if len(table):
            if frame.size != self._image_size:
                scale = compute_box_scale(self._image_size, frame.size)
                table.boxes, table.heights = table.boxes * scale, table.heights * scale[1]
                table.filter_states = rescale_states(table.filter_states, scale)
            table.filter_states = config.box_filter.predict(
                table.filter_states,
                table.last_seen_times < self.time,
                frame.time - self.time,
                self.camera_motion,
            )
        self.time, self._image_size = frame.time, frame.size
        rows = self._find_recent_heads()
        return np.asarray(rows[find_boxes_in_view(get_boxes(table.filter_states[rows]), frame.size)])

    def _find_recent_heads(self) -> Array:
        ages = self.time - self._table.last_seen_times
        return np.flatnonzero(self._table.is_head & (ages <= self._config.identity.association_timeout))

    def _start_refinement(self, pending: PendingUpdate, detections: Detections) -> _Refinement:
        """Start the track transformer before association, so that a GPU runs it with the embeddings.

        A track's proposal is its prediction, corrected by the detection that overlaps it most. An object that
        only keyframes detect keeps its prediction, since such a detection is usually of a neighbor.
        """
        (frame, features, rows, predicted_boxes), table, config = pending, self._table, self._config
        states, mask = table.filter_states[rows], table.max_missed_frames[rows] > 0
        if len(detections):
            is_same_class = table.class_ids[rows, None] == detections.class_ids
            overlaps = compute_iou(predicted_boxes, detections.boxes) * is_same_class
            is_detected = ~mask & (overlaps.max(1) > config.association.neutral_iou)
            columns = (overlaps * detections.scores).argmax(1)[is_detected]
            states[is_detected] = config.box_filter.update(
                states[is_detected],
                detections.boxes[columns],
                config.nominal_score / detections.scores[columns],
            )
            mask |= is_detected
        if not mask.any():
            return _Refinement(mask, (np.zeros(0), predicted_boxes[:0]))
        proposals = clip_to_image(get_boxes(states[mask]), frame.image)
        return _Refinement(mask, self._networks.refine_boxes(features, table.vectors[rows[mask]], proposals))

    def _continue_tracks(
        self,
        pending: PendingUpdate,
        refinement: _Refinement,
        observations: Observations | None,
        max_missed_frames: Array,
    ) -> tuple[Array, Array]:
        """Return the rows located in the frame, and the indices of the detections matched to them."""
        (frame, _, rows, predicted_boxes), (is_refined, outputs) = pending, refinement
        if not len(rows):
            return rows, rows
        table, config, detector_config = self._table, self._config, self._detector.config
        scores, refined_boxes = np.zeros(len(rows)), predicted_boxes.copy()
        scores[is_refined], refined_boxes[is_refined] = outputs[0], clip_to_image(outputs[1], frame.image)
        # The track transformer propagates the objects that only keyframes detect.
        boxes, limits = refined_boxes.copy(), table.max_missed_frames[rows]
        can_propagate = limits > 0
        if can_propagate.any():
            can_propagate &= (scores >= detector_config.strong_score) & (table.identity_ids[rows] > 0)
            can_propagate &= table.missed_frame_counts[rows] < limits
            can_propagate &= compute_position_gate(table.positions[rows], boxes, frame).diagonal()
        matches: dict[int, int] = {}
        if observations is not None:
            detections = observations.detections
            overlaps = np.maximum(
                (scores * (limits > 0))[:, None] * compute_iou(boxes, detections.boxes),
                compute_iou(predicted_boxes, detections.boxes),
            )
            match_scores = compute_match_scores(
                table,
                rows,
                observations,
                overlaps,
                frame.time,
                self._identities.whitening,
                config.association,
            )
            match_scores *= compute_position_gate(table.positions[rows], detections.boxes, frame)
            is_strong = detections.scores >= detector_config.strong_score
            matches = match_detections(match_scores, overlaps, is_strong, config.association)
            boxes[list(matches)] = detections.boxes[list(matches.values())]
        indices, columns = list(matches), np.array(list(matches.values()), int)
        for index in np.flatnonzero(can_propagate).tolist():
            if index not in matches and not self._find_covered_boxes(boxes[index, None], boxes[indices])[0]:
                indices.append(index)
        table.missed_frame_counts[rows] += 1
        located = self._identities.extend_tracklets(table, rows[indices], boxes[indices], frame)
        matched, propagated = located[: len(matches)], located[len(matches) :]
        if observations is not None and matches:
            self._apply_detections(frame, matched, observations, columns)
            table.max_missed_frames[matched] = max_missed_frames[columns]
        if len(propagated):
            table.filter_states[propagated] = config.box_filter.update(
                table.filter_states[propagated],
                boxes[indices[len(matches) :]],
                config.propagation_noise_scale,
            )
        estimates = clip_to_image(get_boxes(table.filter_states[located]), frame.image)
        agreement = compute_iou(estimates, refined_boxes[indices]).diagonal() * is_refined[indices]
        is_agreed = agreement[:, None] > config.min_refinement_iou
        table.boxes[located] = np.where(is_agreed, refined_boxes[indices], estimates)
        # A propagated track keeps its mean, since no detector that can see it has run.
        self._update_mean_scores(np.concatenate([matched, np.delete(rows, indices)]), frame.time_delta)
        return located, columns

    def _update_verdicts(self, frame: Frame, rows: Array, keyframe: Keyframe) -> None:
        """Verify the tracks that `keyframe` shows. Refute the unverified ones that it should have shown."""
        table, detections = self._table, keyframe.detections
        boxes, class_ids = table.boxes[rows], table.class_ids[rows]
        is_shown = compute_iou(boxes, detections.boxes) >= self._config.identity.duplicate_iou
        is_refutable = self._find_refutable_rows(frame, rows) & (table.start_times[rows] <= keyframe.time)
        table.verdicts[rows[is_refutable & (table.verdicts[rows] != VERIFIED)]] = REFUTED
        table.verdicts[rows[(is_shown & (class_ids[:, None] == detections.class_ids)).any(1)]] = VERIFIED

    def _find_refutable_rows(self, frame: Frame, rows: Array) -> Array:
        table = self._table
        is_refutable = self._detector.find_refutable_boxes(
            table.boxes[rows], table.class_ids[rows], frame.image
        )
        return np.asarray(is_refutable & ~table.is_ambiguous[rows])

    def _find_doubtful_rows(self, frame: Frame, rows: Array) -> Array:
        """Test whether each of `rows` has no verdict, and would not be reported if a keyframe refuted it."""
        table, score_model, refuted = self._table, self._config.score, np.full(len(rows), REFUTED)
        scores = score_model.compute_scores(table.mean_detection_scores[rows], refuted)
        is_doubtful = score_model.find_false_tracks(scores, refuted) & (table.verdicts[rows] == UNVERIFIED)
        return np.asarray(is_doubtful & self._find_refutable_rows(frame, rows))

    def _update_mean_scores(self, rows: Array, elapsed: float) -> None:
        table = self._table
        table.mean_detection_scores[rows] = self._config.score.update_means(
            table.mean_detection_scores[rows], self._get_detection_scores(rows), elapsed
        )

    def _get_detection_scores(self, rows: Array) -> Array:
        """Return the score of each row's detection in the last update, or 0 if it had none."""
        return np.asarray(self._table.detection_scores[rows] * (self._table.missed_frame_counts[rows] == 0))

    def _apply_detections(
        self, frame: Frame, rows: Array, observations: Observations, columns: Array
    ) -> None:
        table, config = self._table, self._config
        scores, visibility = observations.detections.scores[columns], observations.visibility[columns]
        states = table.filter_states[rows]
        boxes = restore_truncated_widths(
            observations.detections.boxes[columns], get_boxes(states), frame.size
        )
        noise_scales = config.nominal_score / scores
        noise_scales *= 1 + config.occlusion_noise_scale * observations.occlusion_ratios[columns]
        table.filter_states[rows] = config.box_filter.update(states, boxes, noise_scales)
        table.last_embeddings[rows] = embeddings = observations.embeddings[columns]
        table.short_term_means[rows] = merge_means(
            table.short_term_means[rows], embeddings, config.short_term_duration
        )
        table.long_term_means[rows] = merge_means(
            table.long_term_means[rows], embeddings, config.identity.long_term_duration
        )
        table.existence_scores[rows] += scores - config.neutral_score
        table.detection_scores[rows], table.missed_frame_counts[rows] = scores, 0
        unoccluded = rows[visibility > config.unoccluded_visibility]
        table.last_unoccluded_times[unoccluded] = frame.time
        table.heights[unoccluded] = get_size(get_boxes(table.filter_states[unoccluded]))[:, 1]
        is_usable = visibility > config.unoccluded_visibility / 2
        table.vectors[rows[is_usable]] = observations.vectors[columns[is_usable]]

    def _find_newly_missed_rows(self, rows: Array) -> Array:
        """Return the confirmed, unoccluded rows that the detection head has just started to miss."""
        table = self._table
        is_missed = (table.missed_frame_counts[rows] == 1) & (table.max_missed_frames[rows] == 0)
        return np.asarray(rows[is_missed & (table.identity_ids[rows] > 0) & (table.is_ambiguous[rows] == 0)])

    def _classify_unmatched(
        self, observations: Observations, matched_columns: Array, located: Array
    ) -> tuple[Array, Array]:
        """Return masks of the detections that start a track, and of those that need a keyframe."""
        table, detections = self._table, observations.detections
        propagated = located[table.missed_frame_counts[located] > 0]
        is_unmatched = ~self._find_covered_boxes(detections.boxes, get_boxes(table.filter_states[propagated]))
        is_unmatched[matched_columns] = False
        is_new = is_unmatched & (detections.scores >= self._detector.options.new_track_score)
        is_uncertain = (
            is_unmatched & ~is_new & (detections.scores >= self._config.observation.plausible_score)
        )
        return is_new, is_uncertain & (observations.occlusion_ratios < self._config.max_keyframe_occlusion)

    def _find_covered_boxes(self, boxes: Array, other_boxes: Array) -> Array:
        return np.asarray(
            compute_iou(boxes, other_boxes).max(1, initial=0) >= self._detector.config.same_object_iou
        )

    def _create_tracks(
        self, frame: Frame, observations: Observations, is_new: Array, max_missed_frames: Array
    ) -> TrackTable:
        detections, embeddings = observations.detections[is_new], observations.embeddings[is_new]
        count, scores = len(detections), detections.scores.astype(float)
        tracklet_means = embeddings.copy()
        tracklet_means[:, -1] = 0
        return TrackTable(
            keys=np.zeros(count, int),
            identity_ids=np.zeros(count, int),
            class_ids=detections.class_ids,
            is_head=np.ones(count, bool),
            is_ambiguous=np.zeros(count, bool),
            boxes=stack_boxes(list(detections.boxes)),
            stamps=np.full(count, frame.stamp),
            filter_states=self._config.box_filter.create_states(detections.boxes),
            positions=np.full(count, NO_POSITION),
            vectors=observations.vectors[is_new],
            last_embeddings=embeddings,
            short_term_means=embeddings.copy(),
            long_term_means=embeddings.copy(),
            tracklet_means=tracklet_means,
            start_times=np.full(count, frame.time),
            last_seen_times=np.full(count, frame.time),
            last_unoccluded_times=np.full(count, frame.time),
            heights=get_size(detections.boxes)[:, 1].astype(float),
            # An object that only keyframes detect has no second detection to confirm it.
            existence_scores=np.where(max_missed_frames > 0, np.inf, scores),
            detection_scores=scores,
            mean_detection_scores=scores.copy(),
            verdicts=np.full(count, UNVERIFIED),
            missed_frame_counts=np.zeros(count, int),
            max_missed_frames=max_missed_frames,
            link_log_odds=np.full((count, count), np.nan),
            is_duplicate=np.zeros((count, count), bool),
        )

    def _create_snapshot(self) -> TrackSnapshot:
        table, rows = self._table, self._find_recent_heads()
        if not len(rows):
            return NO_TRACKS
        score_model, verdicts = self._config.score, table.verdicts[rows]
        scores = score_model.compute_scores(table.mean_detection_scores[rows], verdicts)
        return TrackSnapshot(
            keys=table.keys[rows],
            identity_ids=table.identity_ids[rows],
            class_ids=table.class_ids[rows],
            boxes=table.boxes[rows],
            predicted_boxes=get_boxes(table.filter_states[rows]),
            scores=scores,
            is_false=score_model.find_false_tracks(scores, verdicts),
            detection_scores=self._get_detection_scores(rows),
            last_seen_times=table.last_seen_times[rows],
            stamps=table.stamps[rows],
            positions=table.positions[rows],
        )


def restore_truncated_widths(boxes: Array, predicted_boxes: Array, image_size: tuple[int, int]) -> Array:
    """Extend boxes past the left or right image edge to their predicted width, preserving the velocity."""
    (at_left, at_right), restored = find_truncated_edges(boxes, *image_size)[:, ::2].T, boxes.copy()
    missing_widths = np.maximum(get_size(predicted_boxes) - get_size(boxes), 0)[:, 0]
    restored[:, 0] -= missing_widths * (at_left & ~at_right)
    restored[:, 2] += missing_widths * (at_right & ~at_left)
    return restored
