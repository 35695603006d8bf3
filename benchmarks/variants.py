"""The trackers that docs/results.md compares: the models, a GPU's precisions, and the ablations."""

from dataclasses import dataclass, replace
from functools import cache
from math import inf
from typing import Any
from unittest.mock import patch

from utt_ros.runtime.backends.openvino.backend import OpenVinoBackend
from utt_ros.runtime.graph import Backend, Graph, Runner
from utt_ros.runtime.networks import Networks
from utt_ros.tracking import Options, Tracker
from utt_ros.tracking.config import TrackingConfig


@dataclass(frozen=True)
class Variant:
    """The differences from the default tracker on OpenVINO."""

    model: str = Options.model
    detector: str = Options.detector
    precision: str = ""  # if set, TensorRT's graphs run in ONNX Runtime, in "fp32" or "fp16"
    has_transformer: bool = True
    config_change: tuple[str, object] | None = None  # a dotted path in `TrackingConfig`, and its value


VARIANTS = {
    "light": Variant(),
    "fp32": Variant(precision="fp32"),
    "fp16": Variant(precision="fp16"),
    "full": Variant(model="full"),
    "Track transformer": Variant(has_transformer=False),
    "Keyframes": Variant(detector="none"),
    "Target model updates": Variant(config_change=("target.search.learning_rate", 0)),
    "Gallery updates": Variant(config_change=("target.gallery_delay", inf)),
    "Distractor gallery": Variant(config_change=("target.distractor_timeout", 0)),
    "Re-identification": Variant(config_change=("mot.identity.grouping.min_log_odds", inf)),
    "Tracklet splitting": Variant(config_change=("mot.identity.ambiguous_iou", 1)),
    "Whitening": Variant(config_change=("mot.identity.whitening.prior_duration", inf)),
    "Color histograms": Variant(config_change=("mot.observation.color_weight", 0)),
    "Camera motion": Variant(config_change=("mot.compensate_camera_motion", False)),
}


class ProposalBackend(OpenVinoBackend):
    """Replaces the track transformer by its proposals, with a score of 1."""

    def compile_graph(self, graph: Graph) -> Runner:
        from utt_ros.model.target_transformer import BoxEstimate, TargetTransformer  # imports PyTorch
        from utt_ros.runtime.backends.torch_cpu import TorchBackend

        def return_proposals(_self: Any, _targets: Any, _features: Any, proposals: Any, _mask: Any) -> Any:
            return [BoxEstimate(proposals, proposals.new_full(proposals.shape[:2], inf))]

        if graph.name not in ("locate", "search"):
            return super().compile_graph(graph)
        run_graph = TorchBackend().compile_graph(graph)
        return patch.object(TargetTransformer, "forward", return_proposals)(run_graph)


def create_backend(variant: Variant) -> Backend:
    if variant.precision:
        from onnx_backend import OnnxBackend  # imports PyTorch

        return OnnxBackend(variant.precision)
    return OpenVinoBackend() if variant.has_transformer else ProposalBackend()


@cache
def load_networks(variant: Variant) -> Networks:
    return Networks(variant.model, create_backend(variant), Options(detector=variant.detector).key_detector)


def replace_nested(config: Any, path: str, value: object) -> Any:
    """Return `config` with the field at the dotted `path` replaced."""
    name, _, remainder = path.partition(".")
    return replace(
        config, **{name: replace_nested(getattr(config, name), remainder, value) if remainder else value}
    )


def create_tracker(variant: Variant) -> Tracker:
    """Return a new tracker. Variants that differ only in `config_change` share their networks."""
    config = replace_nested(TrackingConfig(), *variant.config_change) if variant.config_change else None
    options = Options(model=variant.model, detector=variant.detector)
    return Tracker(options, networks=load_networks(replace(variant, config_change=None)), config=config)
