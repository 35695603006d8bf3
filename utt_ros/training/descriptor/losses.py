"""The loss terms of the teacher and of the student."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from utt_ros.model.descriptor import PartDescription, compute_part_overlap, compute_similarity

_TEMPERATURE = 0.07
_MIN_GENUINE_OVERLAP = 0.2  # a pair with less common visible area cannot be matched
_MASKED_LOGIT = -1e4
_COSFACE_SCALE, _COSFACE_MARGIN = 24.0, 0.1
_LABEL_SMOOTHING = 0.05


def compute_contrastive_loss(description: PartDescription, identities: Tensor) -> Tensor:
    """Rank each genuine pair above its own impostors and the batch's, so that one threshold fits everyone."""
    fractions = description.visible_fractions.detach()
    overlap = compute_part_overlap(fractions, fractions)
    logits = compute_similarity(description.embeddings, description.embeddings, overlap) / _TEMPERATURE
    is_same_identity = identities[:, None] == identities
    is_diagonal = torch.eye(len(identities), dtype=torch.bool, device=identities.device)
    is_genuine = is_same_identity & ~is_diagonal & (overlap.sum(-1) > _MIN_GENUINE_OVERLAP)
    row_impostors = logits.masked_fill(is_same_identity, _MASKED_LOGIT).logsumexp(1, keepdim=True)
    batch_impostors = row_impostors.logsumexp(0) - math.log(len(identities))
    losses = functional.softplus(row_impostors - logits) + functional.softplus(batch_impostors - logits)
    return (losses * is_genuine).sum() / (2 * is_genuine.sum().clamp(min=1))


def compute_identity_loss(description: PartDescription, identities: Tensor, prototypes: Tensor) -> Tensor:
    """Compute CosFace (Wang et al., 2018) over the visible parts, with `prototypes` (identities, P, D)."""
    part_weights = functional.normalize(description.visible_fractions.detach(), p=1)
    weighted = (description.embeddings * part_weights[..., None]).flatten(1)
    cosines = weighted @ functional.normalize(prototypes, dim=-1).flatten(1).T
    is_target = identities[:, None] == torch.arange(len(prototypes), device=identities.device)
    logits = _COSFACE_SCALE * (cosines - _COSFACE_MARGIN * is_target)
    return functional.cross_entropy(logits, is_target.float(), label_smoothing=_LABEL_SMOOTHING)


def compute_part_loss(part_logits: Tensor, expected_probabilities: Tensor) -> Tensor:
    """Compute the cross entropy against part probabilities (N, P + 1, H, W) of a higher resolution."""
    stride = expected_probabilities.shape[2] // part_logits.shape[2]
    return functional.cross_entropy(part_logits, functional.avg_pool2d(expected_probabilities, stride))


def compute_distillation_loss(description: PartDescription, expected: PartDescription) -> Tensor:
    """Compute the mean cosine distance to the teacher's embeddings, weighted by their visible fractions."""
    distances = 1 - (description.embeddings * expected.embeddings).sum(-1)
    return (distances * expected.visible_fractions).sum() / expected.visible_fractions.sum()
