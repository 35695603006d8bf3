"""Decode a video file with PyAV, and detect truncation and corruption.

The frame count cannot detect them: a trimmed MP4 counts the frames that it hides, Matroska's duration
includes the audio, and a file that was written as a stream has neither.
"""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from utt_ros.errors import UttError
from utt_ros.io.ffmpeg import (
    SIZE_LIMIT_OPTIONS,
    convert_to_bgr,
    get_frame_rate,
    open_input,
    open_url,
    select_video_stream,
)
from utt_ros.io.frame_errors import FrameError
from utt_ros.io.read_errors import translate_read_errors
from utt_ros.io.urls import redact_url
from utt_ros.io.video_frames import PendingFrame, VideoFrame, decode_frame_range

# The Matroska and MP4 demuxers report truncation only in the log, and then signal a normal end of file.
_TRUNCATION_LOG_PATTERN = re.compile("File ended prematurely|partial file")
_LOG_LOCK = threading.Lock()  # FFmpeg's log callback is global


class VideoFile:
    """A `VideoSource` for a file on disk or on an HTTP server. Each iteration reopens the file."""

    def __init__(self, location: Path | str) -> None:
        self._location = location
        self.name = str(location) if isinstance(location, Path) else redact_url(location)
        self.files = [location] if isinstance(location, Path) else []
        with self._open_container([]) as container:
            stream = select_video_stream(container, self.name)
            self.fps = get_frame_rate(stream)
            self.frame_count = (
                stream.frames or round((container.duration or 0) / av.time_base * self.fps) or None
            )

    def read_frames(self, start: int = 1, stop: int | None = None) -> Iterator[VideoFrame]:
        """Yield frames `start` to `stop` inclusive, then raise `UttError` if any was invalid or missing."""
        return decode_frame_range(self.name, self.read_pending_frames(), start, stop)

    def read_pending_frames(self) -> Iterator[PendingFrame]:
        """Yield every frame with an increasing stamp, then raise `UttError` if the file is incomplete."""
        error_messages: list[str] = []
        frame_count, stamp, is_valid = 0, -1 / self.fps, True
        with self._open_container(error_messages) as container:
            stream = select_video_stream(container, self.name)
            for frame in _decode_packets(stream, _demux_packets(container, stream, error_messages)):
                stored_stamp = _get_stamp(frame, stream) if frame else -math.inf
                stamp = stored_stamp if stored_stamp > stamp else stamp + 1 / self.fps
                frame_count += 1
                is_valid = frame is not None and not frame.is_corrupt and (is_valid or frame.key_frame)
                if frame and is_valid:
                    yield stamp, partial(convert_to_bgr, frame)
                else:
                    yield stamp, FrameError("data", "is corrupt, or is predicted from a corrupt frame")
        if not frame_count:
            raise UttError(f"{self.name} has no decodable frame")
        if error_messages:
            raise UttError(
                f"{self.name} is truncated or corrupt, and has {frame_count} frames: {error_messages[0]}"
            )

    def _open_container(self, error_messages: list[str]) -> InputContainer:
        if isinstance(self._location, str):
            return open_url(self._location)
        with translate_read_errors(self._location):
            self._location.open("rb").close()
        # The `file:` prefix stops a name from parsing as a URL. The whitelist blocks URLs in a playlist.
        options = {**SIZE_LIMIT_OPTIONS, "protocol_whitelist": "file"}
        try:
            with _capture_errors() as logs:
                container = open_input(f"file:{self._location}", options)
        except av.FFmpegError as error:
            if any("moov atom not found" in text for _, _, text in logs):
                raise UttError(f"{self.name} is truncated, or is not a video: it has no MP4 index") from error
            raise UttError(f"{self.name} is not a video that FFmpeg can decode, or is corrupt") from error
        error_messages.extend(text.strip() for _, _, text in logs if _TRUNCATION_LOG_PATTERN.search(text))
        return container


@contextmanager
def _capture_errors() -> Iterator[list[tuple[int, str, str]]]:
    """Yield a list that receives the level, component and text of FFmpeg's errors during the block."""
    with _LOG_LOCK, av.logging.Capture(local=False) as logs:
        previous_level = av.logging.get_level()
        av.logging.set_skip_repeated(False)
        av.logging.set_level(av.logging.ERROR)
        try:
            yield logs
        finally:
            av.logging.set_level(previous_level)


def _demux_packets(
    container: InputContainer, stream: av.VideoStream, error_messages: list[str]
) -> "Iterator[av.Packet[Any]]":
    """Yield the packets of `stream`, and append a description of each data loss to `error_messages`."""
    packets, packet_count = container.demux(), 0
    while True:
        try:
            with _capture_errors() as logs:
                packet = next(packets)
        except av.FFmpegError as error:
            error_messages.append(str(error.strerror))
            break
        except StopIteration:
            break
        # An error that no packet follows is usually a trailer that a camera appended, not data loss.
        demuxer_errors = [text.strip() for _, component, text in logs if component == container.format.name]
        error_messages.extend(
            text for text in demuxer_errors if packet.size or _TRUNCATION_LOG_PATTERN.search(text)
        )
        if packet.is_corrupt:
            error_messages.append("a packet is incomplete")
        if packet.size and packet.stream_index == stream.index:
            packet_count += 1
            yield packet
    if packet_count < len(stream.index_entries):
        error_messages.append(
            f"its index lists {len(stream.index_entries)} packets, and {packet_count} exist"
        )


def _decode_packets(
    stream: av.VideoStream, packets: "Iterator[av.Packet[Any]]"
) -> Iterator[av.VideoFrame | None]:
    """Yield each frame in display order, and None for each packet that fails after the first keyframe."""
    context, has_keyframe = stream.codec_context, False
    context.options, context.thread_type = dict(SIZE_LIMIT_OPTIONS), "AUTO"
    try:
        for packet in chain(packets, [None]):
            has_keyframe = has_keyframe or bool(packet is not None and packet.is_keyframe)
            try:
                yield from context.decode(packet)
            except av.FFmpegError:
                if has_keyframe:
                    yield None
    finally:
        context.flush_buffers()  # waits for the threads, which would deadlock if they logged during cleanup


def _get_stamp(frame: av.VideoFrame, stream: av.VideoStream) -> float:
    """Return the seconds from the start of `stream`, or minus infinity if the container stores none."""
    ticks = frame.dts if stream.container.format.name == "avi" else frame.pts  # AVI stores no display times
    if ticks is None or not stream.time_base:
        return -math.inf
    return float((ticks - (stream.start_time or 0)) * stream.time_base)
