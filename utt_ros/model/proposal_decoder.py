"""The proposal decoder: a coarse box for the followed target, at any position in the search crop."""

import torch
from torch import Tensor, nn

from utt_ros.model.center_head import Candidates, CenterHead
from utt_ros.model.config import TEMPLATE_BINS, ModelConfig
from utt_ros.model.correlation import apply_correlation_attention
from utt_ros.model.layers import (
    compute_cell_centers,
    create_conv_block,
    flatten_positions,
    unflatten_positions,
)

UNSCORED_PROPOSAL_LOGIT = 10.0  # a probability near 1, for a decoder that predicts no score


def _compute_correlation_map(target: Tensor, search: Tensor) -> Tensor:
    """Compute `CorrAtt(Fo, S)` as a feature map: (B, C), (B, C, H, W) -> (B, C, H, W)."""
    return unflatten_positions(apply_correlation_attention(target, flatten_positions(search)), search)


class CornerProposalDecoder(nn.Module):
    """The paper's decoder: `H = Softmax(Conv(CorrAtt(Fo, S)))`; `P` is each corner's expected position."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.stride = config.stride
        hidden_channels = config.channels // 2
        self.conv = nn.Sequential(
            create_conv_block(config.channels, hidden_channels),
            create_conv_block(hidden_channels, hidden_channels),
            create_conv_block(hidden_channels, hidden_channels),
            nn.Conv2d(hidden_channels, 2, 1),
        )

    def forward(self, target: Tensor, search: Tensor) -> Candidates:
        """Predict one candidate from `target` (B, C) and `search` (B, C, H, W)."""
        heat_maps = self.conv(_compute_correlation_map(target, search)).flatten(2).float().softmax(-1)
        box = (heat_maps.unsqueeze(-1) * compute_cell_centers(search, self.stride)).sum(2).reshape(-1, 1, 4)
        ordered_box = torch.cat([box[..., :2], torch.maximum(box[..., 2:], box[..., :2] + 1)], -1)
        return Candidates(torch.full_like(box[..., 0], UNSCORED_PROPOSAL_LOGIT), ordered_box)


class CenterProposalDecoder(nn.Module):
    """A center head on the concatenation of `CorrAtt(Fo, S)` and the target model's responses.

    An expectation falls between two similar objects and cannot represent an absent target; a heat map can.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attended = create_conv_block(config.channels, 32, 1)
        self.appearance = create_conv_block(config.channels, 32, 1)
        self.responses = create_conv_block(1 + TEMPLATE_BINS[0] * TEMPLATE_BINS[1], 32)
        self.head = CenterHead(96, config.stride, dilations=(2, 3, 1))
        self.hint = nn.Conv2d(self.head.out.in_channels, config.channels, 1)

    def forward(self, target: Tensor, search: Tensor, responses: Tensor) -> tuple[Candidates, Tensor]:
        """Map (B, C), (B, C, H, W), (B, 17, H, W) to HW candidates, and `S` conditioned on the target.

        The conditioning encodes which part of an object was selected, for the target transformer. A single
        target vector cannot encode that.
        """
        maps = [
            self.attended(_compute_correlation_map(target, search)),
            self.appearance(search),
            self.responses(responses),
        ]
        hidden = self.head.tower(torch.cat(maps, 1))
        return self.head.predict_candidates(hidden), unflatten_positions(
            flatten_positions(search) + flatten_positions(self.hint(hidden)), search
        )
