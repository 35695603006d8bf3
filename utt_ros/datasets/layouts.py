"""Detect the layout of a data set directory."""

import os
from collections import Counter
from pathlib import Path

from utt_ros.datasets import market, mot, sot
from utt_ros.datasets.coco import open_coco
from utt_ros.datasets.crowdhuman import open_crowdhuman
from utt_ros.datasets.dataset import Dataset
from utt_ros.datasets.sequence import Sequence
from utt_ros.datasets.table import read_names
from utt_ros.errors import UttError
from utt_ros.io.frame_sources import find_videos
from utt_ros.io.image_files import get_natural_sort_key
from utt_ros.io.read_errors import translate_read_errors

_SEQUENCE_MARKERS = (sot.LABEL_FILE, mot.LABEL_FILE, mot.INFO_FILE, "img1", "img")
_SPLIT_NAMES = ("train", "val", "valid", "test")
_ROBOFLOW_LABEL_FILE = "_annotations.coco.json"
_COCO_LABEL_FILES = ("annotations.json", "result.json", _ROBOFLOW_LABEL_FILE)  # the second is Label Studio's


def open_dataset(directory: str | Path) -> Dataset:
    """Open a split's directory, one sequence's directory, or a split's list or label file."""
    path = Path(os.path.abspath(Path(directory).expanduser()))  # noqa: PTH100 (symlinks stay unresolved)
    with translate_read_errors(path):
        path.stat()
        dataset = _open_directory(path) if path.is_dir() else _open_file(path)
    if not len(dataset):
        raise UttError(f"{path} contains no sequences in a known layout; docs/data.md lists the layouts")
    return dataset


def _open_file(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return open_coco(path)
    if suffix == ".odgt":
        return open_crowdhuman(path)
    if suffix != ".txt" or path.name in (sot.LABEL_FILE, Path(mot.LABEL_FILE).name):
        raise UttError(f"{path} is not a data set; pass the directory that contains the frames and labels")
    return Dataset(read_names(path), lambda name: _open_listed_sequence(path, name))


def _open_listed_sequence(list_path: Path, name: str) -> Sequence:
    """Open `name` beside the list file (GOT-10k), or as `CLASS/CLASS-N` (LaSOT)."""
    for directory in (list_path.parent / name, list_path.parent / name.rpartition("-")[0] / name):
        if directory.is_dir():
            return _open_sequence(directory)
    raise UttError(f"{list_path} lists {name!r}, but there is no such directory")


def _open_directory(directory: Path) -> Dataset:
    if _has_sequence_marker(directory):
        return Dataset([directory], _open_sequence)
    if label_files := _find_label_files(directory):
        _reject_multiple_splits(directory, label_files)
        return _open_file(label_files[0])
    crop_directory = directory if directory.name in market.SPLIT_NAMES else directory / market.SPLIT_NAMES[0]
    if crop_directory.is_dir():
        return market.open_market(crop_directory)
    chunks = [chunk for chunk in (directory, *sorted(directory.glob("TRAIN_*"))) if (chunk / "anno").is_dir()]
    if chunks:
        label_files = [path for chunk in chunks for path in sorted(chunk.glob("anno/[!.]*.txt"))]
        return Dataset(label_files, sot.open_trackingnet)
    return Dataset(_find_sequence_directories(directory), _open_sequence)


def _find_label_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that each label a whole split of still images."""
    split_label_file = directory.parent / "annotations" / f"instances_{directory.name}.json"
    for path in (split_label_file, *(directory / name for name in _COCO_LABEL_FILES)):
        if path.is_file():
            return [path]
    patterns = [
        "annotations/instances_*.json",
        "[!.]*.odgt",
        *(f"{split}/{_ROBOFLOW_LABEL_FILE}" for split in _SPLIT_NAMES),
    ]
    return sorted(path for pattern in patterns for path in directory.glob(pattern))


def _find_sequence_directories(directory: Path) -> list[Path]:
    """Return the sequence directories at depth 1, or at depth 2 as in LaSOT's class directories."""
    children = _list_subdirectories(directory)
    _reject_multiple_splits(directory, [child for child in children if child.name.lower() in _SPLIT_NAMES])
    sequence_directories = [
        path
        for child in children
        for path in ([child] if _is_sequence(child) else filter(_is_sequence, _list_subdirectories(child)))
    ]
    for name, count in Counter(path.name for path in sequence_directories).items():
        if count > 1:
            raise UttError(
                f"{directory} contains {count} sequences named {name}; rename one, or pass a subdirectory"
            )
    return sequence_directories


def _list_subdirectories(directory: Path) -> list[Path]:
    with os.scandir(directory) as entries:
        names = [entry.name for entry in entries if entry.is_dir() and not entry.name.startswith((".", "__"))]
    return [directory / name for name in sorted(names, key=get_natural_sort_key)]


def _reject_multiple_splits(directory: Path, split_paths: list[Path]) -> None:
    if len(split_paths) > 1:
        names = ", ".join(str(split.relative_to(directory)) for split in split_paths)
        raise UttError(f"{directory} contains several splits; pass one of {names}")


def _has_sequence_marker(directory: Path) -> bool:
    return any((directory / marker).exists() for marker in _SEQUENCE_MARKERS)


def _is_sequence(directory: Path) -> bool:
    """Return whether `directory` is a sequence. An unlabelled video counts, so that it is reported."""
    return _has_sequence_marker(directory) or any(
        video.stem.lower() == "video" for video in find_videos(directory)
    )


def _open_sequence(directory: Path) -> Sequence:
    if (directory / sot.LABEL_FILE).exists():
        return sot.open_sot(directory)
    if any((directory / marker).exists() for marker in (mot.LABEL_FILE, mot.INFO_FILE, "img1")):
        return mot.open_mot(directory)
    raise UttError(f"{directory} has neither {sot.LABEL_FILE} nor {mot.LABEL_FILE}")
