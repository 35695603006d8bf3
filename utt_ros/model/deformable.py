"""The paper's detection head: Deformable DETR, with iterative box refinement, on the shared trunk."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.models.deformable_detr import modeling_deformable_detr as deformable_detr

from utt_ros.model.backbone import Features
from utt_ros.model.config import ModelConfig
from utt_ros.model.detr import DetectionOutput, convert_to_pixel_corners
from utt_ros.model.layers import flatten_positions

_ATTENTION_HEAD_CHANNELS = 32  # channels of each attention head
_PRIOR_LOGIT = -math.log(99)  # nearly every query is background
_PRIOR_BOX_SIZE = 0.12  # each query's initial box size, as a fraction of the image


class QueryPredictions(NamedTuple):
    """The output of one decoder layer."""

    logits: Tensor  # (B, Q, 1): person
    boxes: Tensor  # (B, Q, 4): center and size, as fractions of the image


class DeformableHead(nn.Module):
    """The `transformers` encoder and decoder. Its complete model would add a backbone and tied weights."""

    def __init__(self, config: ModelConfig, level_channels: list[int]) -> None:
        super().__init__()
        channels, layer_count = config.deformable_channels, config.deformable_layers
        detr_config = deformable_detr.DeformableDetrConfig(
            backbone_config={"model_type": "resnet"},  # never built
            d_model=channels,
            num_feature_levels=len(level_channels),
            dropout=0.0,
            attn_implementation="eager",
            **{
                f"{part}_{name}": value
                for part in ("encoder", "decoder")
                for name, value in (
                    ("layers", layer_count),
                    ("ffn_dim", 4 * channels),
                    ("attention_heads", channels // _ATTENTION_HEAD_CHANNELS),
                )
            },
        )
        self.projections = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(input_channels, channels, 1), nn.GroupNorm(_ATTENTION_HEAD_CHANNELS, channels)
            )
            for input_channels in level_channels
        )
        self.position = deformable_detr.DeformableDetrSinePositionEmbedding(channels // 2, normalize=True)
        self.level_encoding = nn.Parameter(torch.randn(len(level_channels), channels))
        self.encoder = deformable_detr.DeformableDetrEncoder(detr_config)
        self.decoder = deformable_detr.DeformableDetrDecoder(detr_config)
        self.decoder.bbox_embed = nn.ModuleList(_create_box_head(channels) for _ in range(layer_count))
        self.classifiers = nn.ModuleList(nn.Linear(channels, 1) for _ in range(layer_count))
        self.queries = nn.Parameter(
            torch.randn(2, config.deformable_queries, channels)
        )  # content and position
        centers = torch.rand(config.deformable_queries, 2)
        self.anchors = nn.Parameter(
            torch.cat([centers, torch.full_like(centers, _PRIOR_BOX_SIZE)], 1).logit(0.01)
        )

    def forward(self, features: Features) -> DetectionOutput:
        logits, boxes = self.predict_all_layers(features)[-1]
        height, width = (32 * int(side) for side in features.levels[-1].shape[2:])
        return DetectionOutput(logits.sigmoid(), convert_to_pixel_corners(boxes, height, width))

    def predict_all_layers(self, features: Features) -> list[QueryPredictions]:
        """Return every decoder layer's predictions, for the set loss. Each refines the previous boxes."""
        batch_size, layout = int(features.search.shape[0]), _create_token_layout(features.levels)
        content, position = self.queries.unsqueeze(1).expand(-1, batch_size, -1, -1).unbind()
        anchors = self.anchors.sigmoid().expand(batch_size, -1, -1)
        decoded = self.decoder(
            inputs_embeds=content,
            object_queries_position_embeddings=position,
            encoder_hidden_states=self._encode_levels(features.levels, layout),
            reference_points=anchors,
            **layout,
        )
        states = decoded.intermediate_hidden_states.unbind(1)
        reference_boxes = [anchors, *decoded.intermediate_reference_points.unbind(1)[:-1]]
        return [
            QueryPredictions(
                classify(state).float() + _PRIOR_LOGIT,
                (refine(state).float() + deformable_detr.inverse_sigmoid(reference_box)).sigmoid(),
            )
            for classify, refine, state, reference_box in zip(
                self.classifiers, self.decoder.bbox_embed, states, reference_boxes, strict=True
            )
        ]

    def _encode_levels(self, levels: list[Tensor], layout: dict[str, object]) -> Tensor:
        tokens = [
            flatten_positions(project(level)) for project, level in zip(self.projections, levels, strict=True)
        ]
        positions = [
            flatten_positions(
                self.position(torch.Size([1, 1, *map(int, level.shape[2:])]), level.device, torch.float32)
            )
            + self.level_encoding[index]
            for index, level in enumerate(levels)
        ]
        encoded: Tensor = self.encoder(
            inputs_embeds=torch.cat(tokens, 1), spatial_position_embeddings=torch.cat(positions, 1), **layout
        ).last_hidden_state
        return encoded


def _create_box_head(channels: int) -> Any:
    """Create a box refinement head whose initial output is zero, which leaves each box unchanged."""
    head = deformable_detr.DeformableDetrMLPPredictionHead(channels, channels, 4, num_layers=3)
    for parameter in head.layers[-1].parameters():
        nn.init.zeros_(parameter)
    return head


def _create_token_layout(levels: list[Tensor]) -> dict[str, object]:
    """Describe the levels' layout in the token sequence, with no masking and no host-to-device copy."""
    shapes, first_level = [(int(level.shape[2]), int(level.shape[3])) for level in levels], levels[0]
    sides = [torch.full((), side, device=first_level.device) for shape in shapes for side in shape]
    return {
        "spatial_shapes": torch.stack(sides).reshape(-1, 2),
        "spatial_shapes_list": shapes,
        "valid_ratios": torch.ones(1, len(levels), 2, device=first_level.device),
    }
