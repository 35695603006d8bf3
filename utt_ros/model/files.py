"""Locate models on disk, and read their metadata. This imports no PyTorch."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from utt_ros.errors import UttError
from utt_ros.model.config import ModelConfig
from utt_ros.model.integrity import find_corruption
from utt_ros.model.weights_format import read_weights_header

SHIPPED_WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
DETR = "facebook/detr-resnet-50"
DETR_REVISION = "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"  # the 8-bit ranges were calibrated on it
_DETR_SHA256 = "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81"  # of its weights
_DETR_BYTES = 166_587_896
HUB_WEIGHTS = BUNDLED_WEIGHTS = "model.safetensors"
DETECTOR_FILES = ("config.json", "preprocessor_config.json", HUB_WEIGHTS)
_SOFTMAX_DETECTORS = ("detr", "yolos", "table-transformer")
# Caching proxies are configured with timeouts of years, which overflow the HTTP client's call of poll().
_MAX_HUB_TIMEOUT_SECONDS = 86_400


def resolve_weights_path(model: str) -> Path:
    """Return the weights file for `model`: a shipped model's name, a path, or a `utt bundle` directory."""
    shipped_paths = {path.stem: path for path in SHIPPED_WEIGHTS_DIRECTORY.glob("*.safetensors")}
    path = shipped_paths.get(model, Path(model).expanduser())
    path = path / BUNDLED_WEIGHTS if path.is_dir() else path
    if not path.is_file():
        raise UttError(
            f"model {model!r} is neither a weights file nor one of: {', '.join(sorted(shipped_paths))}"
        )
    return path


def read_config(path: Path, *, as_stored: bool = False) -> ModelConfig:
    """Read the configuration of a weights file. Unless `as_stored`, a bundled backbone becomes its path."""
    config = read_weights_header(path).config
    return (
        config
        if as_stored
        else replace(config, backbone=resolve_pretrained_path(path, config.backbone, config.revision))
    )


def get_bundle_path(bundle_directory: Path, name: str, revision: str | None) -> Path:
    """Return a pretrained model's directory in a bundle. As in the Hub's cache, it contains the commit.

    It ends in the base name, by which timm identifies a backbone. A digest separates equal base names.
    """
    digest = hashlib.sha256(bytes(Path(name))).hexdigest()[:12]
    return (
        bundle_directory
        / "pretrained"
        / (_resolve_revision(name, revision) or "main")
        / digest
        / Path(name).name
    )


def resolve_pretrained_path(weights: Path, name: str, revision: str | None = None) -> str:
    """Return the directory of pretrained model `name` if it is bundled with `weights`, otherwise `name`."""
    path = get_bundle_path(weights.parent, name, revision)
    path_without_digest = path.parents[1] / path.name  # a bundle's layout may omit the digest
    return next((str(candidate) for candidate in (path, path_without_digest) if candidate.is_dir()), name)


def _resolve_revision(name: str, revision: str | None) -> str | None:
    return revision or (DETR_REVISION if name == DETR else None)


class LabelMap(NamedTuple):
    """The meaning of a detector's score columns."""

    labels: tuple[str, ...]  # one for each column
    softmax: bool = False  # over the labels and background, as in DETR; otherwise a sigmoid per label


def read_label_map(detector_directory: Path) -> LabelMap:
    """Read the label map of a `transformers` detector."""
    try:
        config = json.loads((detector_directory / "config.json").read_bytes())
        labels = tuple(
            str(config["id2label"].get(str(index), "")).lower() for index in range(len(config["id2label"]))
        )
        return LabelMap(labels, config["model_type"] in _SOFTMAX_DETECTORS)
    except (OSError, ValueError, KeyError) as error:
        raise UttError(
            f"{detector_directory} is not a detector: it needs a config.json with id2label"
        ) from error


def fetch_pretrained_model(
    name: str, revision: str | None = None, required_files: tuple[str, ...] = DETECTOR_FILES
) -> Path:
    """Return the directory of a pretrained model, after checking its `required_files`.

    The Hub is contacted only if they are missing from its cache, or corrupt.
    """
    if (directory := Path(name).expanduser()).is_dir():
        if problem := _find_model_corruption(directory, required_files):
            raise UttError(f"{problem}; copy it again")
        return directory
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache  # slow to import

    constants.HF_HUB_DISABLE_TELEMETRY = True  # the client would report package versions and the caller
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_HUB_TIMEOUT_SECONDS)
    revision = _resolve_revision(name, revision)
    cache_problem = None
    try:
        cached_paths = [try_to_load_from_cache(name, file, revision=revision) for file in required_files]
        if all(isinstance(path, str) for path in cached_paths):
            directory = Path(str(cached_paths[0])).parent
        else:
            directory = Path(snapshot_download(name, revision=revision, allow_patterns=list(required_files)))
        if cache_problem := _find_model_corruption(directory, required_files):
            directory = Path(
                snapshot_download(
                    name, revision=revision, allow_patterns=list(required_files), force_download=True
                )
            )
    except Exception as error:  # invalid name, connection and authorization errors share no base class
        reason = f"{cache_problem}; " if cache_problem else ""
        cause = str(error).strip().partition("\n")[0]
        raise UttError(f"{reason}cannot download the model {name!r}: {cause}") from error
    if cache_problem and (problem := _find_model_corruption(directory, required_files)):
        raise UttError(f"{problem}, even after downloading it again")
    return directory


def _find_model_corruption(directory: Path, file_names: tuple[str, ...]) -> str | None:
    """Describe the first corrupt file. A missing file is left for the model's loader to report."""
    paths = [directory / file_name for file_name in file_names if (directory / file_name).exists()]
    return next(filter(None, (find_corruption(path, _get_pinned_digest(path)) for path in paths)), None)


def _get_pinned_digest(path: Path) -> str | None:
    """Return DETR's SHA-256 if `path` is a copy of it. A bundle can hold another model under its name."""
    return _DETR_SHA256 if DETR_REVISION in path.parts and path.stat().st_size == _DETR_BYTES else None
