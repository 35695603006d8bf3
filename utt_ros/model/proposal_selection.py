"""Selection of one proposal among the proposal decoder's candidates, with static shapes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_iou

from utt_ros.model.box_ops import convert_to_center_size, convert_to_corners

MAX_PROPOSALS = 100
# IoU with the best candidate: above which another shares its peak, and below which it is a distractor.
PEAK_IOU, DISTRACTOR_IOU = 0.6, 0.1


class SelectedProposal(NamedTuple):
    """The best peak of the heat map, and the K highest-scoring candidates."""

    box: Tensor  # (1, 4)
    peak_scores: Tensor  # (2,): the highest score on that peak, and on a distractor
    candidate_scores: Tensor  # (K,)
    candidate_boxes: Tensor  # (K, 4)


def select_proposal(
    scores: Tensor, boxes: Tensor, region: Tensor, excluded_box: Tensor, coefficients: Tensor
) -> SelectedProposal:
    """Average the best peak of `scores` (P,) and `boxes` (P, 4), ignoring those that overlap `excluded_box`.

    `coefficients` (3,) are the cost in log score of a log size difference from `region`, that of a squared
    distance from it in units of its area, and the fraction of the size difference that the result keeps.
    """
    shape_penalty, distance_penalty, size_gain = coefficients[0:1], coefficients[1:2], coefficients[2:3]
    scores = scores * (box_iou(excluded_box[None], boxes)[0] <= 0).float()
    scores, indices = scores.topk(min(MAX_PROPOSALS, int(scores.shape[0])))
    boxes = boxes.index_select(0, indices)
    centers, sizes = convert_to_center_size(boxes)
    region_center, region_size = convert_to_center_size(region)
    squared_distances = (centers - region_center).square().sum(-1) / (region_size[:1] * region_size[1:])
    penalties = shape_penalty * (sizes / region_size).log().abs().sum(-1)
    penalties = penalties + distance_penalty * squared_distances
    best_index = (scores * (-penalties).exp()).topk(1).indices
    overlaps = box_iou(boxes.index_select(0, best_index), boxes)
    peak_scores = (overlaps > PEAK_IOU).float() * scores
    weights = peak_scores.square() + 1e-12
    center, size = convert_to_center_size(weights @ boxes / weights.sum())
    return SelectedProposal(
        convert_to_corners(center, region_size * (size / region_size) ** size_gain),
        torch.cat([peak_scores, (overlaps < DISTRACTOR_IOU).float() * scores]).amax(1),
        scores,
        boxes,
    )
