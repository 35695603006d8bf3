"""The loss of each model output. All boxes are in pixels, and all arithmetic is in single precision."""

import torch
from torch import Tensor
from torch.nn import functional

from utt_ros.model.box_ops import convert_to_center_size
from utt_ros.model.center_head import Candidates
from utt_ros.model.target_transformer import BoxEstimate
from utt_ros.training.distributed import compute_loss_normalizer, compute_weighted_mean, gather_rows

L1_WEIGHT, GIOU_WEIGHT = 5.0, 2.0  # the paper's
_MIN_PROPOSAL_IOU = 0.1  # a proposal with less IoU with the target gets no box loss
_POSITIVES_PER_BOX = 10  # heat map positions assigned to each box
_MIN_BOX_SIDE = 12  # pixels; smaller boxes are clamped to it, so that some position is near their center
_CENTER_RADIUS = 0.5  # the maximum distance of an assigned position from the center, in box sizes
_MIN_TARGET_SCORE = 0.1  # for a box's best position, however low its IoU is so far
_BACKGROUND_THRESHOLD = 0.05  # a Gaussian label below this is background
_TEMPERATURE = 0.07  # divides the embeddings' cosines; the standard value in contrastive learning


def compute_iou_and_giou(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return the IoU and the generalised IoU, broadcast over the leading axes."""
    intersection = _compute_area(
        torch.maximum(first[..., :2], second[..., :2]), torch.minimum(first[..., 2:], second[..., 2:])
    )
    hull = (
        _compute_area(
            torch.minimum(first[..., :2], second[..., :2]), torch.maximum(first[..., 2:], second[..., 2:])
        )
        + 1e-6
    )
    union = (
        _compute_area(first[..., :2], first[..., 2:])
        + _compute_area(second[..., :2], second[..., 2:])
        - intersection
        + 1e-6
    )
    return intersection / union, intersection / union - (hull - union) / hull


def _compute_area(low: Tensor, high: Tensor) -> Tensor:
    extent = (high - low).clamp(min=0)
    return extent[..., 0] * extent[..., 1]


def compute_box_loss(boxes: Tensor, ground_truth: Tensor, image_size: int) -> Tensor:
    """Return `λ_GIoU·GIoU + λ_L1·L1` for each box, with L1 as a fraction of `image_size`."""
    return (
        GIOU_WEIGHT * (1 - compute_iou_and_giou(boxes, ground_truth)[1])
        + L1_WEIGHT * (boxes - ground_truth).abs().mean(-1) / image_size
    )


def compute_transformer_losses(
    estimates: list[BoxEstimate],
    proposals: Tensor,
    ground_truth: Tensor,
    is_present: Tensor,
    is_valid: Tensor,
    image_size: int,
) -> dict[str, Tensor]:
    """Return the box and presence losses, summed over layers. `is_valid` (B, N) is false for padding."""
    is_regressed = (
        is_valid & is_present & (compute_iou_and_giou(proposals, ground_truth)[0] > _MIN_PROPOSAL_IOU)
    )
    box_losses = [
        compute_weighted_mean(compute_box_loss(estimate.boxes, ground_truth, image_size), is_regressed)
        for estimate in estimates
    ]
    presence_losses = [
        compute_weighted_mean(
            _compute_cross_entropy(
                logits, compute_iou_and_giou(predicted_boxes.detach(), ground_truth)[0] * is_present
            ),
            is_valid,
        )
        for predicted_boxes, logits in estimates
    ]
    return {"box": torch.stack(box_losses).sum(), "presence": torch.stack(presence_losses).sum()}


def _compute_cross_entropy(logits: Tensor, target_scores: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target_scores, reduction="none")


def compute_heat_map_losses(
    candidates: Candidates,
    centers: Tensor,
    ground_truth: Tensor,
    is_present: Tensor,
    is_labelled: Tensor,
    image_size: int,
) -> tuple[Tensor, Tensor]:
    """Return a center head's score and box losses for `ground_truth` (B, N, 4).

    An unassigned position counts as background only where `is_labelled` (B, P) is true.
    """
    target_scores, box_indices = assign_positions(
        candidates.logits.unsqueeze(1), candidates.boxes, centers, ground_truth, is_present
    )
    boxes = ground_truth.gather(1, box_indices.unsqueeze(-1).expand(-1, -1, 4))
    score = (
        _compute_cross_entropy(candidates.logits, target_scores) * (is_labelled | (target_scores > 0))
    ).sum() / compute_loss_normalizer(target_scores)
    return score, compute_weighted_mean(compute_box_loss(candidates.boxes, boxes, image_size), target_scores)


@torch.no_grad()
def assign_positions(
    logits: Tensor, boxes: Tensor, centers: Tensor, ground_truth: Tensor, is_present: Tensor
) -> tuple[Tensor, Tensor]:
    """Assign each box to the best-aligned positions near its center; return scores and box indices (B, P).

    `logits` (B, N or 1, P) are those of each box's class, and `boxes` (B, P, 4) are the predictions.
    The best position's target score is its IoU, so that a score estimates the box's quality.
    """
    center, size = convert_to_center_size(ground_truth.unsqueeze(2))
    offsets = ((centers - center) / size.clamp(min=_MIN_BOX_SIDE)).square().sum(-1)  # (B, N, P)
    iou = compute_iou_and_giou(boxes.unsqueeze(1), ground_truth.unsqueeze(2))[0]
    alignment = logits.sigmoid().sqrt() * (iou + 0.05) ** 4 * torch.exp(-8 * offsets)
    alignment = alignment * (offsets < _CENTER_RADIUS**2) * is_present.unsqueeze(-1)
    alignment = alignment * (alignment >= alignment.topk(_POSITIVES_PER_BOX).values[..., -1:])
    best_iou = (iou * (alignment > 0)).amax(-1, keepdim=True).clamp(min=_MIN_TARGET_SCORE)
    target_scores, box_indices = (
        alignment / alignment.amax(-1, keepdim=True).clamp(min=1e-20) * best_iou
    ).max(1)
    return target_scores, box_indices


def compute_response_loss(response: Tensor, label: Tensor) -> Tensor:
    """Return the squared error of the ridge `response` (B, P). Negative background is not penalized."""
    error = torch.where(label > _BACKGROUND_THRESHOLD, response, response.clamp(min=0)) - label
    return error.square().sum() / compute_loss_normalizer(label.square())


def compute_identity_loss(reference: Tensor, search: Tensor, identity: Tensor, weight: Tensor) -> Tensor:
    """Return the contrastive loss of matching each view (M, D) to its identity in the global batch."""
    reference, search, identity, weight = map(gather_rows, (reference, search, identity, weight))
    is_same_identity, is_used = identity.unsqueeze(0) == identity.unsqueeze(1), weight > 0
    logits = (reference @ search.T / _TEMPERATURE).masked_fill(
        ~(is_used.unsqueeze(0) & is_used.unsqueeze(1)), -1e4
    )
    positive_logits = logits.masked_fill(~is_same_identity, -1e4)
    losses = torch.stack([logits.logsumexp(axis) - positive_logits.logsumexp(axis) for axis in (0, 1)]).mean(
        0
    )
    return (losses * weight).sum() / weight.sum().clamp(min=1)
