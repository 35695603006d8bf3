"""The person descriptor: one embedding and one visible fraction for each of four body parts."""

from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from utt_ros.model.backbone import InputNormalisation
from utt_ros.model.files import HUB_WEIGHTS, fetch_pretrained_model

PART_BOUNDARIES = (0.2, 0.5, 0.75)  # fractions of body height between head, torso, thighs and lower legs
PART_COUNT = len(PART_BOUNDARIES) + 1
EMBEDDING_SIZE = 128

_ARCHITECTURE = "mobilenetv3_large_100"
_FEATURE_CHANNELS = 4 * 3 + 24 + 4 * 40 + 80 + 112  # the log colors, then each stage
_HIDDEN_CHANNELS = 384
_BLACK_LEVEL = 8.0  # intensity levels added before the logarithm, which would amplify sensor noise
_POOLING_EPSILON = 1e-3  # bounds the pooled features of a part that has no assigned position
_NORM_EPSILON = 1e-6
_OVERLAP_EPSILON = 0.02  # shrinks the similarity of crops with almost no common part towards 0


class PartDescription(NamedTuple):
    """The output for N crops, with P parts of D dimensions."""

    embeddings: Tensor  # (N, P, D), unit length
    visible_fractions: Tensor  # (N, P): the fraction of the crop's area that each part covers
    part_logits: Tensor  # (N, P + 1, H, W); the last class is an occluder


class PartHead(nn.Module):
    """Assign each feature position to a body part or to an occluder, and pool each part's features."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.assignment = nn.Conv2d(channels, PART_COUNT + 1, 1)
        self.attention = nn.Conv2d(channels, 1, 1)
        self.projection = nn.Parameter(torch.randn(PART_COUNT, channels, EMBEDDING_SIZE) * channels**-0.5)
        self.norm = nn.BatchNorm1d(PART_COUNT * EMBEDDING_SIZE)

    def forward(self, features: Tensor) -> PartDescription:
        """Describe feature maps (N, C, H, W)."""
        part_logits = self.assignment(features).float()
        assignment = part_logits.softmax(1)[:, :PART_COUNT].flatten(2)
        weights = assignment * self.attention(features).float().sigmoid().flatten(2)
        weights = weights / (weights.sum(-1, keepdim=True) + _POOLING_EPSILON)
        pooled = weights @ features.flatten(2).transpose(1, 2)
        projected = (pooled.transpose(0, 1) @ self.projection).transpose(0, 1)
        embeddings = self.norm(projected.flatten(1).float()).reshape(-1, PART_COUNT, EMBEDDING_SIZE)
        lengths = ((embeddings * embeddings).sum(-1, keepdim=True) + _NORM_EPSILON).sqrt()
        return PartDescription(embeddings / lengths, assignment.mean(-1), part_logits)


class PersonDescriptor(nn.Module):
    """MobileNetV3-Large up to stride 16, with the stages and the log colors stacked at that stride.

    The early stages keep the color and texture that a classifier's last layers discard.
    """

    def __init__(self, backbone: str | None = None, revision: str | None = None) -> None:
        """Initialise the trunk from `backbone`, a Hub model or a directory, or randomly if it is None."""
        super().__init__()
        source = (
            {"file": fetch_pretrained_model(backbone, revision, (HUB_WEIGHTS,)) / HUB_WEIGHTS}
            if backbone
            else {}
        )
        classifier: Any = timm.create_model(_ARCHITECTURE, bool(backbone), pretrained_cfg_overlay=source)
        self.normalise = InputNormalisation()
        stem = nn.Sequential(classifier.conv_stem, classifier.bn1, *classifier.blocks[:2])
        self.trunk = nn.ModuleList([stem, *classifier.blocks[2:5]])
        self.head = nn.Sequential(
            nn.BatchNorm2d(_FEATURE_CHANNELS),
            nn.Conv2d(_FEATURE_CHANNELS, _HIDDEN_CHANNELS, 1),
            nn.ReLU(),
            PartHead(_HIDDEN_CHANNELS),
        )

    def extract_features(self, crops: Tensor) -> Tensor:
        """Map BGR crops (N, 128, 64, 3) with values from 0 to 255 to the head's input (N, C, 8, 4)."""
        features = self.normalise(crops)
        stride4, stride8, *stride16 = [features := stage(features) for stage in self.trunk]
        log_colors = functional.avg_pool2d((crops.float().permute(0, 3, 1, 2) + _BLACK_LEVEL).log(), 8)
        levels = (
            functional.pixel_unshuffle(log_colors, 2),
            functional.avg_pool2d(stride4, 4),
            functional.pixel_unshuffle(stride8, 2),
        )
        return torch.cat([*levels, *stride16], 1)

    def forward(self, crops: Tensor) -> PartDescription:
        """Describe BGR crops (N, 128, 64, 3) with values from 0 to 255."""
        description: PartDescription = self.head(self.extract_features(crops))
        return description


def compute_part_overlap(first_fractions: Tensor, second_fractions: Tensor) -> Tensor:
    """Return the fraction of each part that is visible in both crops: (N, P), (M, P) -> (N, M, P)."""
    return torch.minimum(first_fractions[:, None], second_fractions[None])


def compute_similarity(first_embeddings: Tensor, second_embeddings: Tensor, overlap: Tensor) -> Tensor:
    """Average the parts' cosines, weighted by `overlap`: (N, P, D), (M, P, D), (N, M, P) -> (N, M)."""
    cosines = torch.einsum("npd,mpd->nmp", first_embeddings, second_embeddings)
    return (cosines * overlap).sum(-1) / (overlap.sum(-1) + _OVERLAP_EPSILON)
