"""The files that accompany a model's weights. This imports no PyTorch."""

from pathlib import Path

from utt_ros.model.files import SHIPPED_WEIGHTS_DIRECTORY

DESCRIPTOR_FILE = "descriptor.safetensors"
EVIDENCE_FILE = "evidence.json"
COMPANION_FILES = (DESCRIPTOR_FILE, EVIDENCE_FILE)
SHIPPED_COMPANION_DIRECTORY = SHIPPED_WEIGHTS_DIRECTORY / "following"


def get_companion_path(weights: Path, file_name: str) -> Path:
    """Return `file_name` in the directory of the file `weights` if it exists, otherwise the shipped file."""
    path = weights.with_name(file_name)
    return path if path.exists() else SHIPPED_COMPANION_DIRECTORY / file_name
