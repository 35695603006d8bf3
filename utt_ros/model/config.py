"""The model's architecture. It is stored in the weights file, so loading needs only a path.

Adding, renaming or removing a field needs a migration in `weights_format.py`.
"""

from dataclasses import dataclass
from typing import Literal

PERSON = "person"
PADDING_INTENSITY = 114  # the grey level of a crop's pixels outside the image
TEMPLATE_BINS = (4, 4)  # rows and columns of the followed target's template
# Format 1 files split this architecture's blocks at strides 16, 32 and 32. They load, but cannot be run.
LEGACY_LAYOUT_ARCHITECTURE = "mobilenetv3_small_050"


def parse_architecture(backbone: str) -> str:
    """Return the timm architecture of a Hub name or a directory: `timm/resnet18.a1_in1k` -> `resnet18`."""
    return backbone.rpartition("/")[2].partition(".")[0]


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The defaults are the `light` model's. Capital letters are the paper's symbols."""

    # A timm ResNet or MobileNetV3 on the Hub, or a directory of the same name with its model.safetensors.
    # With the `detr` head, that DETR.
    backbone: str = "timm/mobilenetv3_large_100.ra_in1k"
    revision: str = "96f46a1c52932f27492dff66c72378eb99b443a7"  # the backbone's commit on the Hub
    frozen_backbone: bool = False  # if true, the weights file omits it, and it is loaded from the Hub
    # A small person head; the pretrained head of a frozen DETR `backbone`; or the paper's, whose graph uses
    # `GridSample` and is untested in TensorRT.
    detection_head: Literal["centre", "detr", "deformable"] = "centre"
    classes: tuple[str, ...] = (PERSON,)  # the center head's score columns; `person`, if present, is first
    stride: Literal[8, 16] = 8  # of the tracking features, in pixels
    channels: int = 96  # C; a multiple of 8 and of `heads`
    heads: int = 4  # of each attention layer
    roi_size: int = 7  # K
    layers: int = 2  # L
    roi_context: float = 1.5  # RoI size as a multiple of the proposal's, to include edges outside it
    frame_size: int = 512  # a whole frame is scaled to the area of a square with this side
    crop_size: int = 256  # side in pixels of the search crop around the followed target
    crop_context: float = 4.0  # the search crop's side, as a multiple of the target's size
    target_decoder: bool = True  # false omits it
    # A heat map; the paper's expectation of corners; or the previous box.
    proposal_decoder: Literal["centre", "corners", "none"] = "centre"
    attention: Literal["correlation", "cross"] = "correlation"  # the paper's, or cross-attention
    self_attention: bool = True  # across targets
    deformable_channels: int = 256  # the `deformable_*` defaults are those of Deformable DETR
    deformable_layers: int = 6  # in its encoder, and in its decoder
    deformable_queries: int = 300  # object queries

    @property
    def custom_classes(self) -> tuple[str, ...]:
        """The classes of the class head: all but `person`."""
        return tuple(name for name in self.classes if name != PERSON)
