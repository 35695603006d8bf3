"""The paper's single-object tracking in a crop, with a target model that is updated online."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import (
    EMPTY_BOX,
    Array,
    Image,
    clip_to_size,
    compute_area,
    compute_iou,
    compute_max_iou,
    find_truncated_edges,
    from_center_size,
    get_center,
    get_size,
)
from utt_ros.runtime.networks import Networks, SearchQuery
from utt_ros.tracking.detection.detections import Detections
from utt_ros.tracking.target.config import SearchConfig

MAX_SWEEP_CROPS = 64  # along each side of the frame, however small the target
RESPONSE_IOU = 0.5  # of a proposal with a box, above which it is on that box
MIN_IN_IMAGE_FRACTION = 0.2  # of a result's area


class SearchResult(NamedTuple):
    """The best match in one crop."""

    region: Array  # the box around which the crop was taken
    box: Array  # from the target transformer's last layer
    confidence: float  # the geometric mean of that layer's score and the proposal's
    distractor_score: float  # the best score of a proposal elsewhere in the crop
    proposals: Detections
    embedding: Array  # (D,), of the appearance of `box`
    sample: Sequence[Array]  # of `box`, for the target model: a vector, a template, XᵀX and Xᵀy

    def compute_response(self, boxes: Array) -> Array:
        """Return the best score of a proposal on each of N boxes."""
        return np.asarray(
            ((compute_iou(boxes, self.proposals.boxes) > RESPONSE_IOU) * self.proposals.scores).max(1)
        )


PendingSearch = Callable[[], SearchResult]  # calling it waits for a GPU


class SingleObjectTracker:
    """Owns the target's vector, template and kernel."""

    def __init__(self, networks: Networks, image: Image, box: Array, config: SearchConfig) -> None:
        self._networks, self._config = networks, config
        self.initial_embedding, sample = _split_description(*networks.describe_target(image, box))
        self._initial_sample = self._recent_sample = sample
        self._update_count = 0
        self._fit_model()
        found_box = self.start_search(image, box)().box
        # The network's error on the selected frame, in box sizes. It persists, since it is one of framing.
        self._edge_offsets = (box - found_box) / np.tile(get_size(found_box), 2)
        self._edge_offsets *= compute_max_iou(box, found_box) >= RESPONSE_IOU

    def restore_framing(self, boxes: Array, image_size: tuple[int, int]) -> Array:
        """Move the edges of a search's `boxes` to where the selection had them. Truncated edges stay.

        The result is only for reporting. Fed back into the search, it makes the box drift.
        """
        offsets = self._edge_offsets * ~find_truncated_edges(boxes, *image_size)
        return np.asarray(boxes + offsets * np.tile(get_size(boxes), 2), np.float32)

    def start_search(
        self, image: Image, region: Array, *, prefer_center: bool = True, excluded_box: Array = EMPTY_BOX
    ) -> PendingSearch:
        """Start searching a crop around the box `region`, ignoring proposals that overlap `excluded_box`."""
        config = self._config
        crop_box = from_center_size(get_center(region), get_size(region) * config.crop_scale)
        distance_penalty = prefer_center / (2 * config.distance_sigma**2)
        coefficients = np.array([config.shape_penalty, distance_penalty, config.size_gain], np.float32)
        query = SearchQuery(region, excluded_box, coefficients)
        outputs = self._networks.search_crop(image, crop_box, self._model, query)
        height, width = image.shape[:2]  # a suspended target must not retain the image
        return cache(lambda: _create_result((width, height), region, *outputs))

    def update_model(self, result: SearchResult) -> None:
        """Learn that `result` is the target, on every `update_interval`-th call."""
        self._update_count += 1
        if self._update_count % self._config.update_interval == 0:
            pairs = zip(self._recent_sample, result.sample, strict=True)
            self._recent_sample = [old + self._config.learning_rate * (new - old) for old, new in pairs]
            self._fit_model()

    def generate_sweep(self, image_size: tuple[int, int], box: Array) -> Iterator[Array]:
        """Yield regions of the size of `box` whose crops cover the image, nearest to `box` first."""
        step = self._config.sweep_step * self._networks.config.crop_context * np.sqrt(compute_area(box))
        counts = np.clip(np.ceil(np.divide(image_size, step)), 1, MAX_SWEEP_CROPS).astype(int)
        centers = (np.array(list(itertools.product(*map(range, counts)))) + 0.5) / counts * image_size
        for index in np.argsort(((centers - get_center(box)) ** 2).sum(-1)):
            yield from_center_size(centers[index], get_size(box))

    def _fit_model(self) -> None:
        weight = self._config.initial_weight
        vector, template, gram, moment = (
            weight * initial + (1 - weight) * recent
            for initial, recent in zip(self._initial_sample, self._recent_sample, strict=True)
        )
        self._model = (vector, template, np.linalg.solve(gram, moment))


def _split_description(vectors: Array, embeddings: Array, *statistics: Array) -> tuple[Array, list[Array]]:
    """Return the embedding and the sample, as in `SearchResult`."""
    return embeddings[0], [vectors[0], *statistics]


def _create_result(
    image_size: tuple[int, int],
    region: Array,
    boxes: Array,
    scores: Array,
    peak_scores: Array,
    *description: Array,
) -> SearchResult:
    box = clip_to_size(boxes[0], *image_size)
    is_in_image = bool(compute_area(box) > MIN_IN_IMAGE_FRACTION * compute_area(boxes[0]))
    proposal_score, distractor_score = peak_scores.tolist()
    confidence = (float(scores[0]) * is_in_image * proposal_score) ** 0.5
    proposals = Detections(boxes[1:], scores[1:])
    return SearchResult(
        region, box, confidence, distractor_score, proposals, *_split_description(*description)
    )
