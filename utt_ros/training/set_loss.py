"""Deformable DETR's set loss: the library's matcher and losses, on every decoder layer."""

import torch
from torch import Tensor
from transformers.loss.loss_deformable_detr import DeformableDetrHungarianMatcher, DeformableDetrImageLoss

from utt_ros.model.box_ops import convert_to_center_size
from utt_ros.model.deformable import QueryPredictions
from utt_ros.training.distributed import compute_loss_normalizer
from utt_ros.training.losses import GIOU_WEIGHT, L1_WEIGHT

_LOSS_WEIGHTS = {"loss_ce": 2.0, "loss_bbox": L1_WEIGHT, "loss_giou": GIOU_WEIGHT}  # Deformable DETR's
_MATCHER = DeformableDetrHungarianMatcher(*_LOSS_WEIGHTS.values())
_LOSS = DeformableDetrImageLoss(_MATCHER, num_classes=1, focal_alpha=0.25, losses=[])
_IGNORED_LOGIT = -100.0  # its background loss is zero


def compute_set_loss(
    layers: list[QueryPredictions],
    ground_truth: Tensor,
    is_person: Tensor,
    unlabelled: Tensor,
    image_size: int,
) -> Tensor:
    """Compute the loss for the `ground_truth` boxes (B, N, 4), in pixels, where `is_person` (B, N).

    An unmatched query is not penalized if its center is where `unlabelled` (B, H, W) is true.
    """
    normalized_boxes = torch.cat(convert_to_center_size(ground_truth.float() / image_size), -1)
    targets = [
        {"boxes": boxes[is_target], "class_labels": torch.zeros_like(is_target, dtype=torch.long)[is_target]}
        for boxes, is_target in zip(normalized_boxes, is_person, strict=True)
    ]
    box_count = compute_loss_normalizer(is_person)  # the library counts only one process's boxes
    return torch.stack([_compute_layer_loss(layer, targets, unlabelled, box_count) for layer in layers]).sum()


def _compute_layer_loss(
    layer: QueryPredictions, targets: list[dict[str, Tensor]], unlabelled: Tensor, box_count: Tensor
) -> Tensor:
    # The library raises on a NaN box; a diverged run should reach the loop's own check.
    outputs = {"logits": layer.logits, "pred_boxes": layer.boxes.nan_to_num()}
    matches = _MATCHER(outputs, targets)
    is_ignored = _sample_mask_at_centers(unlabelled, layer.boxes)
    for image_index, (query_indices, _) in enumerate(matches):
        is_ignored[image_index, query_indices] = False
    outputs["logits"] = layer.logits.masked_fill(is_ignored.unsqueeze(-1), _IGNORED_LOGIT)
    terms = _LOSS.loss_labels(outputs, targets, matches, box_count) | _LOSS.loss_boxes(
        outputs, targets, matches, box_count
    )
    return torch.stack([weight * terms[name] for name, weight in _LOSS_WEIGHTS.items()]).sum()


def _sample_mask_at_centers(mask: Tensor, boxes: Tensor) -> Tensor:
    """Return the value of a square `mask` (B, S, S) at the center of each box (B, Q, 4): -> (B, Q)."""
    cell_count = mask.shape[-1]
    x, y = (boxes[..., :2] * cell_count).long().clamp(0, cell_count - 1).unbind(-1)
    return mask.flatten(1).gather(1, y * cell_count + x)
