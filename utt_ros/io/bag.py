"""Read a recording as topics of serialized messages."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import zstandard

from utt_ros.errors import UttError
from utt_ros.io.bag_storage import (
    CORRUPTION_ERRORS,
    MAX_RECORD_BYTES,
    ROSBAG2_STORAGES,
    RecordedMessage,
    Ros1File,
    Storage,
    detect_storage,
)
from utt_ros.io.image_files import get_natural_sort_key
from utt_ros.io.read_errors import translate_read_errors
from utt_ros.io.yaml_text import read_yaml

_ZSTD_SUFFIX = ".zstd"  # added by `--compression-mode file`
_METADATA_FILE_NAME = "metadata.yaml"


def find_bag_files(path: Path) -> list[Path]:
    """Return the files of a rosbag2 directory in order, `path` if it is a bag file, or an empty list."""
    with translate_read_errors(path):
        if not path.is_dir():
            return [path] if detect_storage(path) or _is_rosbag2_name(path) else []
        files = {
            _get_uncompressed_name(file): file
            for file in sorted(path.glob("[!.]*"))
            if _is_rosbag2_name(file)
        }
    return [files[name] for name in sorted(files, key=get_natural_sort_key)]


class Bag:
    """A ROS 1 bag, a rosbag2 directory, or one file of such a directory. `files` lists its input paths."""

    def __init__(self, path: Path) -> None:
        self.path = path
        storage_files = find_bag_files(path)
        self.files = [*storage_files, storage_files[0].with_name(_METADATA_FILE_NAME)]
        self._storages = [self._open_storage(file) for file in storage_files]
        self.is_ros1 = isinstance(self._storages[0], Ros1File)
        self.topics = [
            topic for storage in self._storages for topic in storage.read_topics() if topic.message_count != 0
        ]

    def read_messages(self, topic: str) -> Iterator[RecordedMessage]:
        """Yield every readable message of `topic`, then raise `UttError` if a file is missing or corrupt."""
        error_messages = [f"{name} is missing" for name in self._find_missing_files()]
        for storage in self._storages:
            try:
                for record_time, data in storage.read_messages(topic):
                    yield record_time, data if self.is_ros1 else _decompress_message(data)
            except CORRUPTION_ERRORS as error:
                error_messages.append(f"{storage.path.name} cannot be read to its end ({error!r:.100})")
        if error_messages:
            raise UttError(f"{self.path} is truncated or corrupt: {error_messages[0]}")

    def _open_storage(self, path: Path) -> Storage:
        with translate_read_errors(path), path.open("rb") as source_file:
            if path.suffix == _ZSTD_SUFFIX:
                directory = tempfile.mkdtemp(prefix="utt-bag-")
                weakref.finalize(self, shutil.rmtree, directory)
                path = Path(directory, path.stem)
                with (
                    path.open("wb") as decompressed_file,
                    suppress(zstandard.ZstdError),
                ):  # `read_messages` reports it
                    zstandard.ZstdDecompressor().copy_stream(source_file, decompressed_file)
            return (detect_storage(path) or Ros1File)(path)

    def _find_missing_files(self) -> list[str]:
        """Return the files that the optional metadata lists but that do not exist."""
        present_names = {storage.path.name for storage in self._storages}
        with suppress(UttError, KeyError, TypeError):
            metadata = read_yaml(self.path / _METADATA_FILE_NAME)["rosbag2_bagfile_information"]
            listed_names = [_get_uncompressed_name(Path(name)) for name in metadata["relative_file_paths"]]
            return [name for name in listed_names if name not in present_names]
        return []


def _get_uncompressed_name(path: Path) -> str:
    return path.name.removesuffix(_ZSTD_SUFFIX)


def _is_rosbag2_name(path: Path) -> bool:
    return _get_uncompressed_name(path).endswith(tuple(ROSBAG2_STORAGES))


def _decompress_message(data: bytes) -> bytes:
    """Undo `--compression-mode message`. A CDR message starts with a zero byte, unlike a zstd frame."""
    if not data.startswith(zstandard.FRAME_HEADER):
        return data
    if (byte_count := zstandard.frame_content_size(data)) > MAX_RECORD_BYTES:
        raise ValueError(f"a message has {byte_count} bytes, over the limit of {MAX_RECORD_BYTES}")
    return zstandard.decompress(data, MAX_RECORD_BYTES)
