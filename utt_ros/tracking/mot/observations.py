"""A frame's detections, with their embeddings and occlusion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array, compute_area, compute_intersection, find_truncated_edges
from utt_ros.runtime.networks import FeatureMaps, Networks
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.frame import Frame
from utt_ros.tracking.reid.appearance import create_means
from utt_ros.tracking.reid.color_histogram import compute_color_histograms


@dataclass(frozen=True)
class ObservationConfig:
    """Tuned values that weight a detection's embedding."""

    color_weight: float = 0.75  # of the color histogram, relative to the network's embedding
    plausible_score: float = 0.3  # from which a detection can occlude others or request a keyframe
    full_weight_score: float = 0.6  # weaker detections have less accurate boxes
    max_occlusion_ratio: float = 0.67  # at which an embedding mostly shows the occluder
    truncated_visibility: float = 0.3  # of a box at the left or right image edge
    min_visibility: float = 0.05  # so that a permanently occluded track still has an appearance


class Observations(NamedTuple):
    """One row per detection."""

    detections: Detections
    vectors: Array  # (N, C)
    embeddings: Array  # (N, D + 1), as means of one frame
    occlusion_ratios: Array  # the fraction of each box that another object overlaps
    visibility: Array  # 1 for a confident, untruncated and unoccluded detection


def compute_observations(
    networks: Networks,
    features: FeatureMaps,
    detections: Detections,
    frame: Frame,
    predicted_boxes: Array,
    config: ObservationConfig,
) -> Observations:
    """Describe N >= 1 detections. `predicted_boxes` (M, 4) are those of the confirmed tracks."""
    boxes = detections.boxes
    descriptions = networks.extract_embeddings(features, boxes)  # a GPU runs it until they are unpacked
    is_occluder = (detections.scores > config.plausible_score) & ~np.eye(len(boxes), dtype=bool)
    occluded_areas = (compute_intersection(boxes, boxes) * is_occluder).max(1)
    if len(predicted_boxes) > 1:  # two people can merge into one detection, which overlaps a second track
        occluded_areas = np.maximum(
            occluded_areas, np.sort(compute_intersection(boxes, predicted_boxes), 1)[:, -2]
        )
    occlusion_ratios = occluded_areas / compute_area(boxes)
    visibility = np.clip(1 - occlusion_ratios / config.max_occlusion_ratio, config.min_visibility, 1)
    visibility *= np.where(
        find_truncated_edges(boxes, *frame.size)[:, ::2].any(1), config.truncated_visibility, 1
    )
    visibility *= np.minimum(detections.scores / config.full_weight_score, 1) ** 2
    histograms = compute_color_histograms(frame.image, boxes)
    vectors, embeddings = descriptions
    embeddings = np.hstack([embeddings, config.color_weight * histograms])
    means = create_means(embeddings, visibility, frame.time_delta)
    return Observations(detections, vectors, means, occlusion_ratios, visibility)
