"""Read a video file, or a directory of frames, in order."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from utt_ros.io.image_files import list_images, read_frame_image
from utt_ros.io.video_frames import DEFAULT_FPS, PendingFrame, VideoFrame, decode_frame_range


class Video:
    """A `VideoSource` for a local path."""

    def __init__(self, path: str | Path) -> None:
        self.path, self.name = Path(path), str(path)
        self.fps: float = DEFAULT_FPS
        self.frame_count: int | None
        if self.path.is_dir():
            self.files = [self.path / name for name in list_images(self.path)]
            self.frame_count, self._read_pending_frames = len(self.files), self._read_image_files
        else:
            from utt_ros.io.video_file import VideoFile  # still images must not need PyAV

            video_file = VideoFile(self.path)
            self.files, self.fps, self.frame_count = [self.path], video_file.fps, video_file.frame_count
            self._read_pending_frames = video_file.read_pending_frames

    def read_frames(self, start: int = 1, stop: int | None = None) -> Iterator[VideoFrame]:
        """Yield frames `start` to `stop` inclusive, then raise `UttError` if any was invalid or missing."""
        return decode_frame_range(self.name, self._read_pending_frames(), start, stop)

    def count_frames(self) -> int:
        """Return the exact number of frames, by decoding a file to its end."""
        return sum(1 for _ in self._read_pending_frames())

    def _read_image_files(self) -> Iterator[PendingFrame]:
        return ((index / self.fps, partial(read_frame_image, path)) for index, path in enumerate(self.files))
