"""Write frames to a video file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2

from utt_ros.boxes import Image
from utt_ros.errors import UttError
from utt_ros.files import write_atomically

_CONTAINER_FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".avi": "avi"}
_ENCODER_OPTIONS = {"qmin": "3", "qmax": "3"}  # a constant quantizer, which keeps captions legible
_MAX_TIME_BASE_DENOMINATOR = 65535  # of MPEG-4 Part 2


@contextmanager
def open_video_writer(
    path: Path, fps: float, *, keep_partial: bool = False
) -> Iterator[Callable[[Image], None]]:
    """Yield a function that appends a frame at the size of the first frame.

    `keep_partial` is passed to `write_atomically`.
    """
    if path.suffix.lower() not in _CONTAINER_FORMATS:
        raise UttError(f"cannot write {path}: the suffix must be one of {', '.join(_CONTAINER_FORMATS)}")
    period = Fraction(1 / fps).limit_denominator(_MAX_TIME_BASE_DENOMINATOR)
    frame_count = 0

    def write_frame(image: Image) -> None:
        nonlocal frame_count
        if not frame_count:  # chroma subsampling needs even dimensions
            context.height, context.width = (max(side - side % 2, 2) for side in image.shape[:2])
        pixels: Image = cv2.resize(image, (context.width, context.height))
        frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
        frame.pts, frame_count = frame_count, frame_count + 1
        container.mux(stream.encode(frame))

    with write_atomically(path, keep_partial=keep_partial) as temporary_path:
        try:
            container = av.open(f"file:{temporary_path}", "w", _CONTAINER_FORMATS[path.suffix.lower()])
            stream = container.add_stream("mpeg4", 1 / period, _ENCODER_OPTIONS)
            context = stream.codec_context
            try:
                yield write_frame
            finally:
                container.close()  # writes the index. Without B-frames, the encoder needs no flush
        except av.FFmpegError as error:
            raise UttError(f"cannot write {path}: {error.strerror}") from error
