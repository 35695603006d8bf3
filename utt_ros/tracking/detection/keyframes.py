"""Scheduling of the keyframe detector, and propagation of its asynchronous results."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, Image, clip_to_image, transform_boxes
from utt_ros.runtime.networks import FeatureMaps, Networks
from utt_ros.tracking.detection.detections import Detections

REQUESTED_INTERVAL_FRACTION = 1 / 3  # of `key_interval`, when a keyframe is requested


class EncodedImage(NamedTuple):
    """The current frame, and the result of its backbone pass."""

    image: Image
    features: FeatureMaps
    time: float


class Keyframe(NamedTuple):
    """The keyframe detector's result, with the boxes propagated to the current frame."""

    detections: Detections
    time: float  # of the frame that the detector saw


@dataclass
class _PendingKeyframe:
    """A keyframe that is running on the detector's thread."""

    source: EncodedImage
    future: Future[Sequence[Array]]
    camera_motion: Array = field(default_factory=lambda: np.eye(2, 3))  # from `source` to the newest frame


class KeyframeRunner:
    """Runs the keyframe detector on one image at a time, at `scale` times the frame size.

    `decode` converts its scores and boxes. A propagated detection needs a transformer score of `min_score`.
    """

    def __init__(
        self,
        networks: Networks,
        decode: Callable[[Image, Array, Array], Detections],
        scale: float,
        min_score: float,
        *,
        live: bool,
    ) -> None:
        self._networks, self._decode, self._scale, self._min_score = networks, decode, scale, min_score
        self._is_async = live and networks.can_detect_async
        self._pending: _PendingKeyframe | None = None

    @property
    def is_idle(self) -> bool:
        return self._pending is None

    def apply_camera_motion(self, camera_motion: Array) -> None:
        """Accumulate the (2, 3) transform from the previous frame to this one."""
        if self._pending is not None:
            self._pending.camera_motion = camera_motion @ np.vstack([self._pending.camera_motion, [0, 0, 1]])

    def close(self) -> None:
        """Wait for the pending keyframe, if any."""
        if self._pending is not None:
            wait([self._pending.future])

    def start_keyframe(self, current: EncodedImage, quarter_turns: int = 0) -> Keyframe | None:
        """Run the detector, and return its result unless it runs asynchronously. Requires `is_idle`."""
        arguments = (current.image, self._scale, quarter_turns)
        if self._is_async:
            self._pending = _PendingKeyframe(current, self._networks.detect_async(*arguments))
            return None
        return Keyframe(self._decode(current.image, *self._networks.detect_objects(*arguments)), current.time)

    def poll_keyframe(self, current: EncodedImage) -> Keyframe | None:
        """Return the asynchronous result, if it has arrived since the last call."""
        pending = self._pending
        if pending is None or not pending.future.done():
            return None
        self._pending = None
        if pending.source.image.shape != current.image.shape:
            return None
        return Keyframe(self._propagate_detections(pending, current), pending.source.time)

    def _propagate_detections(self, keyframe: _PendingKeyframe, current: EncodedImage) -> Detections:
        """Locate the keyframe's detections in the current frame with the track transformer."""
        image = current.image
        detections = self._decode(image, *keyframe.future.result())
        if not len(detections):
            return detections
        vectors, _ = self._networks.extract_embeddings(keyframe.source.features, detections.boxes)
        proposals = clip_to_image(transform_boxes(detections.boxes, keyframe.camera_motion), image)
        scores, boxes = self._networks.refine_boxes(current.features, vectors, proposals)
        return Detections(clip_to_image(boxes, image), detections.scores, detections.class_ids)[
            scores >= self._min_score
        ]


class KeyframeScheduler:
    """Decides which frames are keyframes."""

    def __init__(self, runner: KeyframeRunner) -> None:
        self._runner = runner
        self._frames_since_keyframe = inf
        self._is_requested = False

    def request_keyframe(self) -> None:
        """Make the next frame a keyframe, unless the last one is too recent."""
        self._is_requested = True

    def poll_keyframe(self, current: EncodedImage, interval: int) -> Keyframe | None:
        """Start a keyframe if one is due, and return any result that is available for this frame."""
        min_interval = interval * (REQUESTED_INTERVAL_FRACTION if self._is_requested else 1)
        is_due = self._runner.is_idle and self._frames_since_keyframe >= min_interval
        self._frames_since_keyframe = 1 if is_due else self._frames_since_keyframe + 1
        self._is_requested = False
        return self._runner.start_keyframe(current) if is_due else self._runner.poll_keyframe(current)
