"""The teacher: a DINOv2 vision transformer with the descriptor's head."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, logging

from utt_ros.errors import UttError
from utt_ros.model.backbone import InputNormalisation
from utt_ros.model.descriptor import PartDescription, PartHead
from utt_ros.model.files import HUB_WEIGHTS, fetch_pretrained_model

_PATCH_GRID = (16, 8)  # rows and columns; twice the resolution of the student's feature map
_DROP_PATH_RATE = 0.1
_LAYER_RATE_DECAY = 0.9  # of the learning rate, for each layer below the last; preserves generic features


class TeacherDescriptor(nn.Module):
    """Generalises to unseen cameras better than the student does, but is too slow for a robot's CPU."""

    def __init__(self, backbone: str, revision: str | None) -> None:
        super().__init__()
        directory = fetch_pretrained_model(backbone, revision, ("config.json", HUB_WEIGHTS))
        logging.disable_progress_bar()
        try:
            self.trunk: Any = AutoModel.from_pretrained(
                directory, dtype="float32", use_safetensors=True, drop_path_rate=_DROP_PATH_RATE
            )
        except (OSError, TypeError, ValueError) as error:
            raise UttError(f"teacher_backbone={backbone!r} is not a DINOv2 model: {error}") from error
        self.normalise = InputNormalisation()
        self.head = PartHead(self.trunk.config.hidden_size)

    def forward(self, crops: Tensor) -> PartDescription:
        """Describe BGR crops (N, 128, 64, 3) with values from 0 to 255."""
        input_size = [count * self.trunk.config.patch_size for count in _PATCH_GRID]
        pixels = functional.interpolate(self.normalise(crops), input_size, mode="bilinear")
        patches = self.trunk(pixels).last_hidden_state[:, 1:].float()
        description: PartDescription = self.head(patches.unflatten(1, _PATCH_GRID).permute(0, 3, 1, 2))
        return description

    def get_layer_rates(self, learning_rate: float) -> dict[nn.Module, float]:
        """Return the learning rate of each layer of the trunk, given that of the last."""
        layers = [self.trunk.embeddings, *self.trunk.encoder.layer, self.trunk.layernorm]
        return {layer: learning_rate * _LAYER_RATE_DECAY**depth for depth, layer in enumerate(layers[::-1])}
