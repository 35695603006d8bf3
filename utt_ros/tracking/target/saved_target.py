"""The file of a saved person. It holds image crops and no embeddings, so that it outlives the model."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from utt_ros.boxes import Array
from utt_ros.errors import SelectionError, UttError
from utt_ros.files import write_atomically
from utt_ros.model.file_format import read_versioned_header

FORMAT_KEY = "utt_target"
MIGRATIONS: tuple[Callable[[Array], Array], ...] = ()  # of the crops; `MIGRATIONS[i]` reads format `i + 1`
MAX_FILE_BYTES, MAX_CROP_COUNT = 4 << 20, 64  # far more than is ever written
MIN_CROP_SIDE = 8  # pixels
_OWNER_ONLY = 0o600


class SavedTarget(NamedTuple):
    """A person's name, which is the stem of their file, and their crops (N, H, W, 3) in BGR."""

    name: str
    crops: Array


def write_saved_target(path: Path, crops: Array) -> None:
    """Write `crops` atomically, readable by the owner alone."""
    metadata = {FORMAT_KEY: str(len(MIGRATIONS) + 1), "sha256": _compute_digest(crops)}
    if path.is_file():
        path.chmod(_OWNER_ONLY)  # the new file inherits this mode
    with write_atomically(path, max_mode=_OWNER_ONLY) as temporary:
        temporary.write_bytes(save({"crops": crops}, metadata))


def read_saved_target(path: Path) -> SavedTarget:
    """Read a file from `write_saved_target`. Raises `SelectionError`."""
    if not path.is_file():
        raise SelectionError(f"there is no saved target {path}")
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise ValueError(f"it has {size} bytes, and the limit is {MAX_FILE_BYTES}")
        metadata, migrations = read_versioned_header(path, FORMAT_KEY, "a saved target", MIGRATIONS)
        with safe_open(path, "np") as file:
            crops = file.get_tensor("crops")
        _validate_crops(crops, metadata.get("sha256"))
    except UttError as error:
        raise SelectionError(str(error)) from error
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise SelectionError(f"{path} is damaged, or is not a saved target: {error}") from error
    for migrate_crops in migrations:
        crops = migrate_crops(crops)
    return SavedTarget(path.stem, crops)


def _validate_crops(crops: Array, digest: str | None) -> None:
    is_image_stack = crops.dtype == np.uint8 and crops.shape[3:] == (3,)
    if not (is_image_stack and 0 < len(crops) <= MAX_CROP_COUNT and min(crops.shape[1:3]) >= MIN_CROP_SIDE):
        raise ValueError(f"its crops are {crops.dtype} {crops.shape}, not 1 to {MAX_CROP_COUNT} BGR images")
    if digest != _compute_digest(crops):
        raise ValueError("its crops do not match their SHA-256")


def _compute_digest(crops: Array) -> str:
    return hashlib.sha256(crops.tobytes()).hexdigest()
