"""The descriptor's weights file: safetensors in half precision, with a format version in the header."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from utt_ros.files import write_atomically
from utt_ros.model.descriptor import PersonDescriptor
from utt_ros.model.file_format import read_versioned_header, validate_shapes

VERSION_KEY = "utt_descriptor"
# To rename or reshape a tensor, append a function. That raises the version; the first reads format 1.
MIGRATIONS: tuple[Callable[[dict[str, Tensor]], dict[str, Tensor]], ...] = ()


def save_descriptor(descriptor: PersonDescriptor, path: Path) -> None:
    """Replace `path` atomically. Vectors keep their type, because variances exceed float16's range."""
    tensors = {
        name: tensor.to("cpu", torch.float16 if tensor.ndim > 1 else tensor.dtype).contiguous()
        for name, tensor in descriptor.state_dict().items()
    }
    with write_atomically(path) as temporary:
        temporary.write_bytes(save(tensors, {VERSION_KEY: str(len(MIGRATIONS) + 1)}))


def load_descriptor(path: Path) -> PersonDescriptor:
    """Read a descriptor of any released version, ready for inference."""
    _, migrations = read_versioned_header(path, VERSION_KEY, "a person descriptor", MIGRATIONS)
    tensors = load_file(path)
    for migrate in migrations:
        tensors = migrate(tensors)
    descriptor = PersonDescriptor()
    validate_shapes(
        f"{path} does not fit the person descriptor",
        {name: tuple(tensor.shape) for name, tensor in tensors.items()},
        {name: tuple(tensor.shape) for name, tensor in descriptor.state_dict().items()},
    )
    descriptor.load_state_dict(tensors)
    return descriptor.eval()
