"""The complete model: one backbone, one detection head, and one track transformer for both modes."""

import torch
from torch import Tensor, nn

from utt_ros.model.appearance import AppearanceHead
from utt_ros.model.backbone import Backbone, Features, create_timm_trunk
from utt_ros.model.center_head import Candidates, CenterHead
from utt_ros.model.class_head import ClassHead
from utt_ros.model.config import PERSON, ModelConfig
from utt_ros.model.detr import DetectionOutput, DetrHead, load_pretrained_detector
from utt_ros.model.files import fetch_pretrained_model
from utt_ros.model.proposal_decoder import (
    UNSCORED_PROPOSAL_LOGIT,
    CenterProposalDecoder,
    CornerProposalDecoder,
)
from utt_ros.model.target_decoder import TargetDecoder
from utt_ros.model.target_model import TargetModel
from utt_ros.model.target_transformer import TargetTransformer


class UnifiedTracker(nn.Module):
    """The container of all submodules. Training and the exported graphs call the same methods."""

    def __init__(self, config: ModelConfig, *, pretrained: bool) -> None:
        """Load the trunk's ImageNet weights if `pretrained`. A frozen trunk is always pretrained."""
        super().__init__()
        self.config = config
        self.detection_head: nn.Module
        if config.detection_head == "detr":
            detr = load_pretrained_detector(str(fetch_pretrained_model(config.backbone, config.revision)))
            self.backbone = Backbone(config, detr.model.backbone.model)
            self.detection_head = DetrHead(detr)
        else:
            self.backbone = Backbone(config, create_timm_trunk(config, pretrained or config.frozen_backbone))
            self.detection_head = _create_trainable_head(config, self.backbone.level_channels)
        self.target_decoder = TargetDecoder(config) if config.target_decoder else None
        self.target_model = TargetModel(config)
        decoders = {"centre": CenterProposalDecoder, "corners": CornerProposalDecoder}
        self.proposal_decoder = (
            decoders[config.proposal_decoder](config) if config.proposal_decoder != "none" else None
        )
        self.target_transformer = TargetTransformer(config)
        self.appearance = AppearanceHead(config)
        self.class_head = ClassHead(config, self.backbone.level_channels) if config.custom_classes else None

    def decode_targets(self, vectors: Tensor, search: Tensor) -> Tensor:
        """Compute `Fo` from `F`: (B, N, C), (B, C, H, W) -> (B, N, C)."""
        return vectors if self.target_decoder is None else self.target_decoder(vectors, search)

    def propose_boxes(
        self, target: Tensor, search: Tensor, responses: Tensor, previous_box: Tensor
    ) -> tuple[Candidates, Tensor]:
        """Return candidates for the followed target `Fo` (B, C), and the feature map for refining them.

        Without a proposal decoder, the only candidate is `previous_box` (B, 4).
        """
        if self.proposal_decoder is None:
            return Candidates(
                torch.full_like(previous_box[:, :1], UNSCORED_PROPOSAL_LOGIT), previous_box.unsqueeze(1)
            ), search
        if isinstance(self.proposal_decoder, CornerProposalDecoder):
            return self.proposal_decoder(target, search), search
        proposals: tuple[Candidates, Tensor] = self.proposal_decoder(target, search, responses)
        return proposals

    def detect_objects(self, features: Features) -> DetectionOutput:
        """Return all candidates of the detection head. A center head's columns are `config.classes`."""
        if not isinstance(self.detection_head, CenterHead):
            detections: DetectionOutput = self.detection_head(features)
            return detections
        if self.class_head is None:
            return self._detect_people(features)
        logits, boxes = self.class_head(features)
        scores = logits.sigmoid()
        if PERSON not in self.config.classes:
            return DetectionOutput(scores, boxes)
        # Each branch has its own boxes, so its rows score 0 in the other's columns.
        people = self._detect_people(features)
        rows = (
            torch.cat([people.scores, torch.zeros_like(scores)], -1),
            torch.cat([torch.zeros_like(people.scores), scores], -1),
        )
        return DetectionOutput(torch.cat(rows, 1), torch.cat([people.boxes, boxes], 1))

    def _detect_people(self, features: Features) -> DetectionOutput:
        logits, boxes = self.detection_head(features.search)
        return DetectionOutput(logits.sigmoid().unsqueeze(-1), boxes)


def _create_trainable_head(config: ModelConfig, level_channels: list[int]) -> nn.Module:
    if config.detection_head == "centre":
        return CenterHead(config.channels, config.stride, dilations=(2,))
    from utt_ros.model.deformable import DeformableHead  # imports transformers

    return DeformableHead(config, level_channels)
