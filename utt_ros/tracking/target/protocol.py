"""The interface through which the pipeline uses a selected target, whether or not it has been seen."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from utt_ros.boxes import Array
from utt_ros.runtime.networks import Networks
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.mot.snapshot import TrackSnapshot
from utt_ros.tracking.reporting import TrackEstimate
from utt_ros.tracking.results import TargetState
from utt_ros.tracking.target.config import TargetConfig
from utt_ros.tracking.target.evidence import EvidenceModel


class TargetContext(NamedTuple):
    """The models and settings that all the targets of one camera share."""

    networks: Networks
    evidence_model: EvidenceModel
    config: TargetConfig
    person_class_id: int


class Decision(NamedTuple):
    """The candidates of the last frame, from which the evidence weights are fitted."""

    boxes: Array  # (N, 4)
    evidence: Array  # (N, K), in the order of `Evidence`
    is_person: bool


class Target(Protocol):
    """An `AwaitedTarget` until its person is recognized, and otherwise a `TargetTracker`."""

    state: TargetState
    probability: float
    candidate_identity_ids: tuple[int, ...]
    last_seen_time: float  # from which the timeout counts
    decision: Decision | None

    @property
    def is_person(self) -> bool: ...

    @property
    def can_be_lying(self) -> bool:
        """Whether it is a person whose last box is wider than tall."""

    @property
    def crops(self) -> Sequence[Array]:
        """The crops by which a person can be saved."""

    def get_max_track_interval(self, detected_boxes: Array) -> float:
        """Return the seconds after a multi-object update in which the search alone may suffice.

        `detected_boxes` (N, 4) are that update's detections, however weak.
        """

    def reset_position(self) -> None:
        """Discard the 3D state, after the calibration or the odometry has jumped."""

    def propagate(self, frame: Frame) -> bool:
        """Locate the target without tracks. If that fails, change nothing and return False."""

    def start_update(self, frame: Frame, timeout: float, camera_motion: Array) -> None:
        """Start the part of `update` that needs no tracks, so that a GPU runs it with the whole frame."""

    def update(self, frame: Frame, tracks: TrackSnapshot, timeout: float) -> "Target":
        """Process `frame`, and return the object that represents the target from now on."""

    def find_identity(self, frame: Frame, tracks: TrackSnapshot) -> int:
        """Return the identity ID of the track that is on the target in `frame`, or 0."""

    def get_selection_error(self, time: float, timeout: float, *, is_followed: bool) -> str:
        """Return why the target's ID cannot be selected at `time`, as a predicate of that ID, or ""."""

    def get_estimate(self, track_id: int, frame: Frame, labels: Sequence[str]) -> TrackEstimate:
        """Return the state to report for `frame`. `labels` are indexed by class ID."""
