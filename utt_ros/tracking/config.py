"""All tuned values of the tracker. An ablation is a `dataclasses.replace` of this."""

from dataclasses import dataclass

from utt_ros.tracking.detection.detector import DetectorConfig
from utt_ros.tracking.mot.multi_object_tracker import MotConfig
from utt_ros.tracking.target.config import TargetConfig
from utt_ros.tracking.target.evidence import EvidenceModel


@dataclass(frozen=True)
class TrackingConfig:
    """Unlike `Options`, these are not a stable interface."""

    detector: DetectorConfig = DetectorConfig()
    mot: MotConfig = MotConfig()
    target: TargetConfig = TargetConfig()
    evidence_model: EvidenceModel | None = None  # by default, the file that accompanies the weights
