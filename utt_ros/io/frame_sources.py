"""Frame sources of a labelled sequence: image files, a zip archive of them, or a video."""

import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from zipfile import ZipFile

import cv2

from utt_ros.boxes import Image
from utt_ros.errors import UttError
from utt_ros.files import get_cache_directory, populate_directory_once
from utt_ros.io.image_files import decode_image, filter_image_names, list_images, read_image, read_image_bytes
from utt_ros.io.read_errors import translate_read_errors
from utt_ros.io.video import Video
from utt_ros.io.video_frames import DEFAULT_FPS

_VIDEO_SUFFIXES = (".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg")
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 92)


class FrameSource(ABC):
    """Frames indexed from 0. No source keeps a file open, so forked workers can share one."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read_frame(self, index: int) -> Image:
        """Return frame `index` by random access."""

    @property
    def fps(self) -> float:
        """Return the frame rate in Hz."""
        return DEFAULT_FPS

    def iterate_frames(self, start: int, stop: int) -> Iterator[Image]:
        """Iterate over the frames in `range(start, stop)`, bypassing any cache."""
        return map(self.read_frame, range(start, stop))

    def warm_caches(self) -> None:
        """Do the one-time indexing or extraction that `read_frame` needs."""
        len(self)


class ImageFileSource(FrameSource):
    """The images `names` of a directory, or all of its images."""

    def __init__(self, path: Path, names: list[str] | None = None) -> None:
        super().__init__(path)
        self._explicit_names = names

    @cached_property
    def _names(self) -> list[str]:
        return self._explicit_names or list_images(self.path)

    def __len__(self) -> int:
        return len(self._names)

    def read_frame(self, index: int) -> Image:
        return read_image(self.path / self._names[index])


class ZipArchiveSource(ImageFileSource):
    """The images of a zip archive."""

    @cached_property
    def _names(self) -> list[str]:
        with translate_read_errors(self.path), ZipFile(self.path) as archive:
            return filter_image_names(archive.namelist(), self.path)

    def read_frame(self, index: int) -> Image:
        with translate_read_errors(self.path), ZipFile(self.path) as archive:
            image_path = self.path / self._names[index]
            with archive.open(self._names[index]) as file:
                return decode_image(read_image_bytes(file, image_path), image_path)


class CachedVideoSource(FrameSource):
    """A video file. Seeking is slow, so `read_frame` reads frames extracted to the user's cache."""

    def __len__(self) -> int:
        return self._frame_count

    @property
    def fps(self) -> float:
        return self._video.fps

    def read_frame(self, index: int) -> Image:
        self.warm_caches()
        return read_image(self._cache_directory / f"{index}.jpg")

    def iterate_frames(self, start: int, stop: int) -> Iterator[Image]:
        for expected_number, (frame_number, _, image) in enumerate(
            self._video.read_frames(start + 1, stop), start + 1
        ):
            if (
                frame_number != expected_number
            ):  # skipping it would pair each later frame with another frame's labels
                raise UttError(f"{self.path} is corrupt: frame {expected_number} cannot be decoded")
            yield image

    def warm_caches(self) -> None:
        if self._cache_directory.is_dir():
            return
        try:
            populate_directory_once(self._cache_directory, self._extract_frames)
        except OSError as error:
            if not self._cache_directory.is_dir():  # otherwise another worker finished first
                raise UttError(
                    f"cannot extract the frames of {self.path} to {self._cache_directory}: {error.strerror}"
                ) from error

    def _extract_frames(self, directory: Path) -> None:
        """Write each frame to `directory`, and delete the cached frames of earlier versions of this file."""
        path_hash = self._cache_directory.name.partition("-")[0]
        for stale_directory in set(directory.parent.glob(f"{path_hash}-*")) - {
            directory,
            self._cache_directory,
        }:
            shutil.rmtree(stale_directory, ignore_errors=True)
        for index, (_, _, image) in enumerate(self._video.read_frames()):
            frame_path = directory / f"{index}.jpg"
            frame_path.touch(0o600)
            frame_path.write_bytes(cv2.imencode(".jpg", image, _JPEG_OPTIONS)[1].tobytes())

    @cached_property
    def _video(self) -> Video:
        return Video(self.path)

    @cached_property
    def _frame_count(self) -> int:
        return (
            len(list_images(self._cache_directory))
            if self._cache_directory.is_dir()
            else self._video.count_frames()
        )

    @cached_property
    def _cache_directory(self) -> Path:
        with translate_read_errors(self.path):
            status = self.path.stat()
        path_hash = hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:24]
        return get_cache_directory() / "frames" / f"{path_hash}-{status.st_size}-{status.st_mtime_ns}"


def find_videos(directory: Path) -> list[Path]:
    """Return the video files in `directory`."""
    with translate_read_errors(directory):
        return sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in _VIDEO_SUFFIXES)


def find_frame_source(directory: Path, subdirectory_name: str) -> FrameSource:
    """Return the first source in `directory`: `subdirectory_name`, its only video, or its own images."""
    if (directory / subdirectory_name).is_dir():
        return ImageFileSource(directory / subdirectory_name)
    video_paths = find_videos(directory)
    video_paths = [path for path in video_paths if path.stem.lower() == "video"] or video_paths
    if len(video_paths) > 1:
        expected_name = f"video{video_paths[0].suffix}"
        raise UttError(
            f"{directory} contains {len(video_paths)} videos; rename the labelled one {expected_name}"
        )
    return CachedVideoSource(video_paths[0]) if video_paths else ImageFileSource(directory)
