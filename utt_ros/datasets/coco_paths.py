"""Resolve a COCO `file_name` to an image path, for the export layouts of common labelling tools."""

import re
from collections import defaultdict
from functools import cached_property
from os.path import isfile
from pathlib import Path

from utt_ros.errors import UttError


class ImageLocator:
    """Resolves the `file_name` values of one label file.

    Tools store names relative to the image directory or to the export, or as paths of the exporting machine,
    with either separator. The longest path suffix that exists in an image directory is the match.
    """

    def __init__(self, label_path: Path, file_names: list[str]) -> None:
        self._label_path, self._file_names = label_path, file_names
        root = label_path.parent.parent if label_path.parent.name == "annotations" else label_path.parent
        # The split name follows the task name, as in `instances_val2017` or CVAT's `instances_my_subset`.
        splits = dict.fromkeys((label_path.stem.partition("_")[2], label_path.stem.rpartition("_")[2]))
        candidates = [parent / split for split in splits if split for parent in (root, root / "images")]
        self._directories = [path for path in (*candidates, root / "images", root) if path.is_dir()]

    def find_image(self, index: int) -> Path:
        """Return the path of image `index`. If there is no such file, return its expected path."""
        parts = _split_name(self._file_names[index])
        for start in range(len(parts)):
            for directory in self._directories:
                if isfile(path := directory.joinpath(*parts[start:])):  # noqa: PTH113 (false for any OSError)
                    if start:
                        self._validate_unique_suffix(parts, start)
                    return path
        return self._directories[0].joinpath(*parts[-1:])

    def _validate_unique_suffix(self, parts: tuple[str, ...], start: int) -> None:
        """Raise `UttError` if `parts[start:]` is also a path suffix of another image's name."""
        for other_parts in self._parts_by_base_name[parts[-1]]:
            if other_parts != parts and other_parts[start - len(parts) :] == parts[start:]:
                names = f"{'/'.join(parts)} and {'/'.join(other_parts)}"
                raise UttError(f"{self._label_path}: {names} both match one image; restore their directories")

    @cached_property
    def _parts_by_base_name(self) -> dict[str, list[tuple[str, ...]]]:
        parts_by_base_name = defaultdict(list)
        for parts in filter(None, map(_split_name, self._file_names)):
            parts_by_base_name[parts[-1]].append(parts)
        return parts_by_base_name


def _split_name(file_name: str) -> tuple[str, ...]:
    """Split at either separator and at Label Studio's `?d=`. An absolute path keeps `/` as its first part."""
    parts = tuple(filter(None, re.split(r"[/\\]|\?d=", file_name)))
    return ("/", *parts) if file_name.startswith("/") else parts
