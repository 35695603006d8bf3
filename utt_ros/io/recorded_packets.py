"""Decode a recorded H.264 or H.265 topic to one frame per message, in display order."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import av

from utt_ros.errors import UttError
from utt_ros.io.ffmpeg import convert_to_bgr
from utt_ros.io.frame_errors import FrameError
from utt_ros.io.messages.video_packets import VideoPacketDecoder
from utt_ros.io.video_frames import PendingFrame


def decode_recorded_packets(messages: Iterator[tuple[float, Any]], codec: str) -> Iterator[PendingFrame]:
    """Yield one entry for each stamp and message. A malformed message is passed as its `FrameError`."""
    reorder_buffer = _ReorderBuffer(VideoPacketDecoder(codec))
    try:
        for index, (stamp, message) in enumerate(messages):
            yield from reorder_buffer.add_message(index, stamp, message)
    except UttError:
        yield from reorder_buffer.flush_frames()  # a truncated recording still yields its buffered frames
        raise
    yield from reorder_buffer.flush_frames()
    if not reorder_buffer.has_decoded_frame:
        raise UttError(f"the topic has no {codec} keyframe in Annex B format")


class _ReorderBuffer:
    """Assigns stamps to decoded frames. With B-frames, messages are in decoding order and output lags."""

    def __init__(self, decoder: VideoPacketDecoder) -> None:
        self._decoder = decoder
        self._pending_entries: dict[int, tuple[float, FrameError | None]] = {}  # by message index
        self.has_decoded_frame = False

    def add_message(self, index: int, stamp: float, message: Any) -> Iterator[PendingFrame]:
        """Decode `message`, and yield the entries that it completes."""
        frames, error = [], None
        try:
            if isinstance(message, FrameError):
                raise message
            frames = self._decoder.decode_packet(bytes(message.data), index)
        except FrameError as packet_error:
            error = packet_error
        if self.has_decoded_frame and not self._decoder.is_synchronized:
            error = error or FrameError("data", "is predicted from a corrupt frame")
        self._pending_entries[index] = stamp, error
        return self._assign_stamps(frames)

    def flush_frames(self) -> Iterator[PendingFrame]:
        """Yield the buffered frames, then the entries of the messages that produced no frame."""
        with suppress(FrameError):
            yield from self._assign_stamps(self._decoder.flush_frames())
        yield from self._pending_entries.values()

    def _assign_stamps(self, frames: list[av.VideoFrame]) -> Iterator[PendingFrame]:
        for frame in frames:
            if frame.pts not in self._pending_entries:  # a message with several frames keeps only the first
                continue
            self.has_decoded_frame = True
            if frame.key_frame:  # no earlier message can still produce a frame
                yield from map(
                    self._pending_entries.pop, [index for index in self._pending_entries if index < frame.pts]
                )
            # Publishers stamp with either capture time or encoding time. Both sort into display order.
            earliest_index = min(self._pending_entries, key=lambda index: self._pending_entries[index][0])
            stamp = self._pending_entries[earliest_index][0]
            self._pending_entries[earliest_index] = (
                self._pending_entries[frame.pts][0],
                self._pending_entries[earliest_index][1],
            )
            del self._pending_entries[frame.pts]
            yield stamp, partial(convert_to_bgr, frame)
