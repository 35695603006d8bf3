"""Map the names of saved targets to files in the node's `gallery_directory`."""

import os
import re
from pathlib import Path

from utt_ros.errors import SelectionError

_NAME_PATTERN = re.compile(r"\w[\w -]{0,63}")  # no separator and no dot, so a name is never a path
_SUFFIX = ".safetensors"
_OWNER_ONLY_MODE = 0o700


class TargetDirectory:
    """A directory that is created on the first save. An empty `path` means `$ROS_HOME/utt_gallery`."""

    def __init__(self, path: str) -> None:
        default_path = Path(os.environ.get("ROS_HOME") or "~/.ros", "utt_gallery")
        self._path = Path(path or default_path).expanduser()

    def prepare_path(self, name: str) -> Path:
        """Create the directory, and return the file to which `name` is saved."""
        path = self._get_path(name)
        self._path.mkdir(_OWNER_ONLY_MODE, parents=True, exist_ok=True)
        return path

    def find_path(self, name: str) -> Path:
        """Return the existing file of `name`, or raise `SelectionError` with the known names."""
        if (path := self._get_path(name)).is_file():
            return path
        saved_names = sorted(
            filter(_NAME_PATTERN.fullmatch, (file.stem for file in self._path.glob(f"*{_SUFFIX}")))
        )
        raise SelectionError(
            f"no target is saved as {name!r}; the saved names are: {', '.join(saved_names) or 'none'}"
        )

    def _get_path(self, name: str) -> Path:
        if not _NAME_PATTERN.fullmatch(name):
            raise SelectionError(
                f"target_name must be 1 to 64 letters, digits, spaces, _ and -, not {name!r:.80}"
            )
        return self._path / f"{name}{_SUFFIX}"
