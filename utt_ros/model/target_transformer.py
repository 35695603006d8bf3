"""The target transformer: L layers that refine proposals into the reported boxes, in both modes."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from utt_ros.model.box_ops import apply_box_deltas, convert_to_center_size, convert_to_corners
from utt_ros.model.config import ModelConfig
from utt_ros.model.correlation import apply_correlation_attention
from utt_ros.model.layers import Attention, FeedForward, create_mlp
from utt_ros.model.roi_align import apply_roi_align

_MIN_WAVELENGTH, _MAX_WAVELENGTH = 8.0, 1024.0  # pixels per radian
_DELTA_SCALE = 0.1  # an untrained layer stays close to its proposal


class BoxEstimate(NamedTuple):
    """The output of one layer."""

    boxes: Tensor  # (B, N, 4) in pixels
    logits: Tensor  # (B, N): the box's expected IoU with the target, which is 0 when the target is absent


def compute_sine_encoding(boxes: Tensor, channels: int) -> Tensor:
    """Encode box coordinates: (B, N, 4) in pixels -> (B, N, C)."""
    steps = torch.arange(channels // 8, device=boxes.device) / (channels // 8)
    angles = boxes.unsqueeze(-1) / (_MIN_WAVELENGTH * (_MAX_WAVELENGTH / _MIN_WAVELENGTH) ** steps)
    return torch.cat([angles.sin(), angles.cos()], -1).flatten(2)


class TargetLayer(nn.Module):
    """One layer; `forward` is the paper's equations in order."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        channels = config.channels
        self.self_attention = Attention(channels, config.heads) if config.self_attention else None
        self.self_norm = nn.LayerNorm(channels) if config.self_attention else nn.Identity()
        if config.attention == "correlation":
            self.fc = nn.Linear(config.roi_size**2 * channels, channels)
        else:
            self.cross_attention = Attention(channels, config.heads)
            self.bin_encoding = nn.Parameter(torch.randn(config.roi_size**2, channels))
        self.norm = nn.LayerNorm(channels)
        self.feed_forward = FeedForward(channels)
        self.box_head = create_mlp(channels, channels, 4)
        self.presence_head = create_mlp(channels, channels, 1)

    def forward(
        self, targets: Tensor, search: Tensor, proposals: Tensor, mask: Tensor
    ) -> tuple[Tensor, BoxEstimate]:
        config = self.config
        center, size = convert_to_center_size(proposals / config.stride)
        region = apply_roi_align(
            search, convert_to_corners(center, size * config.roi_context), (config.roi_size,) * 2
        )  # Sroi
        if self.self_attention is not None:
            encoded_targets = targets + compute_sine_encoding(proposals, config.channels)
            targets = self.self_norm(
                targets + self.self_attention(encoded_targets, encoded_targets, targets, mask)
            )  # Fa
        targets = self.norm(targets + self._attend_to_region(targets, region))  # Fd
        targets = self.feed_forward(targets)  # Fo'
        boxes = apply_box_deltas(proposals, _DELTA_SCALE * self.box_head(targets).float())
        return targets, BoxEstimate(boxes, self.presence_head(targets).float().squeeze(-1))

    def _attend_to_region(self, targets: Tensor, region: Tensor) -> Tensor:
        """Compute `FC(CorrAtt(Fa, Sroi))` or cross-attention: (B, N, C), (B, N, K², C) -> (B, N, C)."""
        if self.config.attention == "correlation":
            attended: Tensor = self.fc(apply_correlation_attention(targets, region).flatten(2))
        else:
            bins = (region + self.bin_encoding).flatten(0, 1)
            attended = self.cross_attention(targets.flatten(0, 1).unsqueeze(1), bins, bins).reshape(
                targets.shape
            )
        return attended


class TargetTransformer(nn.Module):
    """A stack of layers. Each layer's boxes and target vectors are the next layer's input."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(TargetLayer(config) for _ in range(config.layers))

    def forward(self, targets: Tensor, search: Tensor, proposals: Tensor, mask: Tensor) -> list[BoxEstimate]:
        """Map (B, N, C), (B, C, H, W), (B, N, 4) to one estimate per layer.

        `mask` (B, N or 1, N) is 1 where one target may attend to another, and so 0 for padding.
        """
        estimates = []
        for layer in self.layers:
            targets, estimate = layer(targets, search, proposals, mask)
            estimates.append(estimate)
            proposals = estimate.boxes.detach()
        return estimates
