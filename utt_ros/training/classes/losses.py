"""The class head's losses."""

import torch
from torch import Tensor
from torch.nn import functional

from utt_ros.model.class_head import ClassCandidates
from utt_ros.training.classes.feature_cache import ClassTargets
from utt_ros.training.distributed import compute_loss_normalizer, compute_weighted_mean
from utt_ros.training.losses import assign_positions, compute_box_loss


def compute_class_losses(
    candidates: ClassCandidates, centers: Tensor, targets: ClassTargets, image_size: int
) -> dict[str, Tensor]:
    """Return the score and box losses of the positions whose centers are `centers` (P, 2).

    An unassigned position is background for a class only if its data set labels that class, and it is outside
    the boxes of that class that are not instances.
    """
    logits, boxes = candidates
    box_classes = functional.one_hot(targets.class_ids, logits.shape[-1]).float()  # (B, N, classes)
    position_scores, box_indices = assign_positions(
        box_classes @ logits.detach().transpose(1, 2), boxes, centers, targets.boxes, targets.is_instance
    )
    batch_indices = torch.arange(len(boxes), device=boxes.device).unsqueeze(1)
    target_scores = position_scores.unsqueeze(-1) * box_classes[batch_indices, box_indices]
    corners = targets.boxes.unsqueeze(1)
    is_inside = ((centers[:, None] > corners[..., :2]) & (centers[:, None] < corners[..., 2:])).all(-1)
    is_ignored = (is_inside & ~targets.is_instance.unsqueeze(1)).float() @ box_classes > 0
    is_supervised = (targets.is_class_labelled.unsqueeze(1) & ~is_ignored) | (target_scores > 0)
    score_losses = functional.binary_cross_entropy_with_logits(logits, target_scores, reduction="none")
    box_losses = compute_box_loss(boxes, targets.boxes[batch_indices, box_indices], image_size)
    return {
        "heat": (score_losses * is_supervised).sum() / compute_loss_normalizer(target_scores),
        "box": compute_weighted_mean(box_losses, position_scores),
    }
