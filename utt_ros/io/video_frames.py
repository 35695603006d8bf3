"""The types that every video source yields, and the handling of frames that cannot be decoded."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Protocol

from utt_ros.boxes import Image
from utt_ros.errors import UttError

DEFAULT_FPS = 30.0  # for frames that carry no rate

VideoFrame = tuple[int, float, Image]  # the frame number from 1, the stamp in seconds, the pixels
# The stamp, and either a function that decodes the frame or its decoding error. None is a valid message
# that yields no frame, such as a video packet before the first keyframe.
PendingFrame = tuple[float, Callable[[], Image] | UttError | None]


class VideoSource(Protocol):
    """A video file, a directory of frames, a topic of a recording, or a network stream."""

    name: str  # contains no credentials
    files: list[Path]  # the input paths
    fps: float
    frame_count: int | None  # an estimate, if there is one

    def read_frames(self, start: int = 1, stop: int | None = None) -> Iterator[VideoFrame]:
        """Yield frames `start` to `stop` inclusive, then raise `UttError` if any was invalid or missing."""


def decode_frame_range(
    source_name: str, pending_frames: Iterable[PendingFrame], start: int, stop: int | None
) -> Iterator[VideoFrame]:
    """Yield frames `start` to `stop` inclusive. An invalid frame keeps its number, and is reported last."""
    dropped_count, first_error = 0, ""
    for frame_number, (stamp, get_image) in enumerate(islice(pending_frames, start - 1, stop), start):
        try:
            if isinstance(get_image, UttError):
                raise get_image
            if get_image:
                yield frame_number, stamp, get_image()
        except UttError as error:
            dropped_count, first_error = dropped_count + 1, first_error or f"frame {frame_number}: {error}"
    if dropped_count:
        raise UttError(
            f"{source_name} is corrupt: dropped {dropped_count} of its frames, starting at {first_error}"
        )
