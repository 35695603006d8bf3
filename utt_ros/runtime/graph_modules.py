"""The model, split into the graphs that a frame runs. Shapes are static, and have no batch axis.

Boxes are in the pixels of the graph's image. Graphs with a backbone take that image as BGR bytes,
and cast it first, the only operation that TensorRT supports on uint8. Feature maps pass between
graphs with their channels last, the layout that both convolutions and RoIAlign use.
"""

from pathlib import Path

import torch
from torch import Tensor, nn

from utt_ros.model.config import TEMPLATE_BINS
from utt_ros.model.descriptor import PersonDescriptor
from utt_ros.model.descriptor_storage import load_descriptor
from utt_ros.model.detr import PretrainedDetector
from utt_ros.model.layers import flatten_positions
from utt_ros.model.proposal_selection import select_proposal
from utt_ros.model.storage import load_model
from utt_ros.model.target_decoder import extract_target_vectors
from utt_ros.model.unified import UnifiedTracker
from utt_ros.runtime.graph import Graph


def allows_fp16(graph: Graph, module: nn.Module) -> bool:
    """Test whether a GPU may run `module` in fp16, which is only for a backbone of dense convolutions.

    A depthwise backbone such as `light`'s loses about 1% of its features' precision in fp16, which flips
    decisions. The graphs without a backbone are small, and their long sums need fp32.
    """
    is_depthwise = any(isinstance(layer, nn.Conv2d) and layer.groups > 1 for layer in module.modules())
    return graph.name in ("frame", "crop", "descriptor", "detector") and not is_depthwise


def _to_channels_last(*feature_maps: Tensor) -> tuple[Tensor, ...]:
    return tuple(
        flatten_positions(feature_map).reshape(*feature_map.shape[2:], -1).contiguous()
        for feature_map in feature_maps
    )


def _to_channels_first(features: Tensor) -> Tensor:
    return features[None].permute(0, 3, 1, 2)


class _ModelGraph(nn.Module):
    def __init__(self, model: UnifiedTracker) -> None:
        super().__init__()
        self.model = model


class _FrameGraph(_ModelGraph):
    """A whole frame -> its features; the detection head's scores (Q, classes) and boxes (Q, 4)."""

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        features = self.model.backbone(image.float()[None])
        scores, boxes = self.model.detect_objects(features)
        return *_to_channels_last(features.search), scores[0], boxes[0]


class _CropGraph(_ModelGraph):
    """A crop and its target -> features, their conditioned and projected forms, scores (1, 1, P), boxes."""

    def forward(
        self, image: Tensor, vector: Tensor, template: Tensor, kernel: Tensor, last_box: Tensor
    ) -> tuple[Tensor, ...]:
        model = self.model
        search = model.backbone(image.float()[None]).search
        target_model_features = model.target_model(search)
        responses = model.target_model.compute_responses(target_model_features, template[None], kernel[None])
        (logits, boxes), search_features = model.propose_boxes(
            model.decode_targets(vector[None, None], search)[0], search, responses, last_box[None]
        )
        return (
            *_to_channels_last(search, search_features.clone(), target_model_features),
            logits[None].sigmoid(),
            boxes,
        )


class _LocateGraph(_ModelGraph):
    """The track transformer: N vectors, proposals, and 0 for padding -> its last layer's scores and boxes."""

    def forward(
        self, features: Tensor, vectors: Tensor, proposals: Tensor, valid_mask: Tensor
    ) -> tuple[Tensor, ...]:
        features = _to_channels_first(features)
        targets = self.model.decode_targets(vectors[None], features)
        *_, (boxes, logits) = self.model.target_transformer(
            targets, features, proposals[None], valid_mask[None, None]
        )
        return logits[0].sigmoid(), boxes[0]


class _DescribeGraph(_ModelGraph):
    """N boxes -> their target vectors and appearance embeddings."""

    def forward(self, features: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
        features = _to_channels_first(features)
        vectors = extract_target_vectors(features, boxes[None], self.model.config.stride)
        return vectors[0].float(), self.model.appearance(features, boxes[None])[0]


class _SampleGraph(_ModelGraph):
    """One box of a crop -> the target model's training sample."""

    def forward(self, target_model_features: Tensor, box: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            output[0]
            for output in self.model.target_model.compute_sample(
                _to_channels_first(target_model_features), box[None]
            )
        )


class _SearchGraph(_ModelGraph):
    """The outputs of `_CropGraph` -> those of `Networks.search_crop`, with no round trip to the host."""

    def __init__(self, model: UnifiedTracker) -> None:
        super().__init__(model)
        self.locate, self.describe, self.sample = (
            _LocateGraph(model),
            _DescribeGraph(model),
            _SampleGraph(model),
        )

    def forward(
        self,
        features: Tensor,
        conditioned_features: Tensor,
        target_model_features: Tensor,
        scores: Tensor,
        boxes: Tensor,
        vector: Tensor,
        regions: Tensor,
        coefficients: Tensor,
    ) -> tuple[Tensor, ...]:
        region, excluded_box, image_box = regions[0], regions[1], regions[2]
        proposal = select_proposal(scores[0, 0], boxes[0], region, excluded_box, coefficients)
        presence, box = self.locate(
            conditioned_features, vector[None], proposal.box, torch.ones_like(vector[:1])
        )
        visible_box = box.reshape(2, 2).maximum(image_box[:2]).minimum(image_box[2:]).reshape(1, 4)
        return (
            torch.cat([box, proposal.candidate_boxes]),
            torch.cat([presence, proposal.candidate_scores]),
            proposal.peak_scores,
            *self.describe(features, visible_box),
            *self.sample(target_model_features, visible_box[0]),
        )


class _DetectorGraph(nn.Module):
    """A whole frame -> a separate detector's scores (Q, classes) and boxes (Q, 4)."""

    def __init__(self, detector: PretrainedDetector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(output[0] for output in self.detector(image.float()[None]))


class _DescriptorGraph(nn.Module):
    """One person crop -> its part embeddings (P, D) and visible fractions (P,)."""

    def __init__(self, descriptor: PersonDescriptor) -> None:
        super().__init__()
        self.descriptor = descriptor

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        embeddings, visible_fractions, _ = self.descriptor(image.float()[None])
        return embeddings[0], visible_fractions[0]


class GraphModuleFactory:
    """Creates each graph's module, loading each source once."""

    def __init__(self) -> None:
        self._models: dict[Path, UnifiedTracker] = {}
        self._detectors: dict[Path, PretrainedDetector] = {}

    def create_module(self, graph: Graph) -> tuple[nn.Module, tuple[Tensor, ...]]:
        """Return the graph's module, and example inputs with its shapes and types."""
        image = torch.zeros(graph.height, graph.width, 3, dtype=torch.uint8)
        if graph.name == "descriptor":
            return _DescriptorGraph(load_descriptor(graph.source)).eval(), (image,)
        if graph.name == "detector":
            if graph.source not in self._detectors:
                self._detectors[graph.source] = PretrainedDetector(str(graph.source))
            return _DetectorGraph(self._detectors[graph.source]).eval(), (image,)
        if graph.source not in self._models:
            self._models[graph.source] = load_model(graph.source)
        model = self._models[graph.source]
        channels, stride, count = model.config.channels, model.config.stride, graph.target_count
        features = torch.zeros(graph.height // stride, graph.width // stride, channels)
        boxes, vectors = torch.tensor([[0.0, 0, 32, 32]] * count), torch.zeros(count, channels)
        template = torch.zeros(TEMPLATE_BINS[0] * TEMPLATE_BINS[1], channels)
        proposal_count = features[..., 0].numel() if model.config.proposal_decoder == "centre" else 1
        candidates = torch.zeros(1, 1, proposal_count), boxes[0].repeat(1, proposal_count, 1)
        query = vectors[0], boxes[0].repeat(3, 1), torch.zeros(3)
        module_type, inputs = {
            "frame": (_FrameGraph, (image,)),
            "crop": (_CropGraph, (image, torch.zeros(channels), template, torch.zeros(channels), boxes[0])),
            "search": (_SearchGraph, (features, features.clone(), features.clone(), *candidates, *query)),
            "locate": (_LocateGraph, (features, vectors, boxes, torch.ones(count))),
            "describe": (_DescribeGraph, (features, boxes)),
            "sample": (_SampleGraph, (features, boxes[0])),
        }[graph.name]
        return module_type(model).eval(), inputs
