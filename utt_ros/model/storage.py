"""Weights files: safetensors in half precision, with the model's configuration in their header."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from utt_ros.errors import UttError
from utt_ros.files import write_atomically
from utt_ros.model.file_format import validate_shapes
from utt_ros.model.files import read_config
from utt_ros.model.unified import UnifiedTracker
from utt_ros.model.weights_format import create_weights_metadata, read_weights_header


def get_trainable_state_dict(model: UnifiedTracker) -> dict[str, Tensor]:
    """Return the model's tensors except the frozen ones, which are loaded from the Hub."""
    frozen_trunk = ("backbone.trunk.",) if model.config.frozen_backbone else ()
    frozen_head = ("detection_head.",) if model.config.detection_head == "detr" else ()
    return {
        key: value
        for key, value in model.state_dict().items()
        if not key.startswith(frozen_trunk + frozen_head)
    }


def save_model(model: UnifiedTracker, path: Path) -> None:
    """Write a self-contained weights file for `load_model`, and therefore for the node."""
    # Vectors keep their type: variances exceed float16's range, and vectors are a small part of the file.
    tensors = {
        key: value.to("cpu", torch.float16 if value.ndim > 1 else value.dtype, copy=True).contiguous()
        for key, value in get_trainable_state_dict(model).items()
    }
    with write_atomically(path) as temporary:
        temporary.write_bytes(save(tensors, create_weights_metadata(model.config)))


def load_model(path: Path) -> UnifiedTracker:
    """Load the model in a weights file, ready for inference."""
    model = UnifiedTracker(read_config(path), pretrained=False)
    load_weights(model, path)
    return model.eval()


def load_weights(model: UnifiedTracker, path: Path) -> None:
    """Load the file `path` into `model`. Their backbones and tensor shapes must match."""
    header = read_weights_header(path)
    stored_config, config = header.config, model.config
    if (
        config.backbone not in (stored_config.backbone, read_config(path).backbone)
        or stored_config.revision != config.revision
    ):
        raise UttError(
            f"{path} is for {stored_config.backbone}@{stored_config.revision}, "
            f"not {config.backbone}@{config.revision}"
        )
    if stored_config.classes != config.classes:
        raise UttError(
            f"{path} has classes {', '.join(stored_config.classes)}, not {', '.join(config.classes)}; "
            "train the tracking model first, and add classes last"
        )
    tensors = {header.migrate_tensor_name(name): tensor for name, tensor in load_file(path).items()}
    load_trainable_state_dict(model, tensors, path)


def load_trainable_state_dict(model: UnifiedTracker, tensors: dict[str, Tensor], path: Path) -> None:
    """Load `tensors`, read from `path`. Their names and shapes must match the trainable state dict."""
    validate_shapes(
        f"{path} does not fit this model's configuration",
        {name: tuple(tensor.shape) for name, tensor in tensors.items()},
        {name: tuple(tensor.shape) for name, tensor in get_trainable_state_dict(model).items()},
    )
    model.load_state_dict(model.state_dict() | tensors)
