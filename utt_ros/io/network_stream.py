"""Read the latest frame of a live RTSP or HTTP stream, and reconnect after a disconnection."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

import av
from av.container import InputContainer

from utt_ros.errors import UttError
from utt_ros.io.ffmpeg import (
    KeyframeGatedDecoder,
    convert_to_bgr,
    get_frame_rate,
    open_url,
    select_video_stream,
)
from utt_ros.io.frame_errors import FrameError
from utt_ros.io.urls import redact_url
from utt_ros.io.video_frames import VideoFrame

_RECONNECT_INTERVAL_SECONDS = 0.5
_FIRST_FRAME_TIMEOUT_SECONDS = 30.0  # longer than the keyframe interval of any camera
_CLOSE_TIMEOUT_SECONDS = 1.0  # after this, a thread blocked in a read exits at its read timeout

_logger = logging.getLogger(__name__)


class NetworkStream:
    """A `VideoSource` that never ends. A thread decodes every packet, so that no latency accumulates.

    Frames are numbered as they are read. Stamps are arrival times, which are continuous across reconnections.
    """

    def __init__(self, url: str, container: InputContainer) -> None:
        """Take ownership of `container`, which is connected to `url`."""
        self._url, self.name = url, redact_url(url)
        self.files: list[Path] = []
        self.fps = get_frame_rate(select_video_stream(container, self.name))
        self.frame_count: int | None = None
        self._condition, self._closed_event = threading.Condition(), threading.Event()
        self._latest_result: tuple[float, av.VideoFrame] | UttError | None = None
        self._start_time = time.monotonic()
        self._thread = threading.Thread(target=self._receive_frames, args=(container,), daemon=True)
        self._thread.start()

    def read_frames(self, start: int = 1, stop: int | None = None) -> Iterator[VideoFrame]:
        """Yield the latest frame at each request, waiting if there is none. Close the stream at the end."""
        try:
            for frame_number in range(1, stop + 1) if stop else count(1):
                stamp, frame = self._pop_latest_frame(
                    _FIRST_FRAME_TIMEOUT_SECONDS if frame_number == 1 else None
                )
                if frame_number >= start:
                    yield frame_number, stamp, convert_to_bgr(frame)
        finally:
            self.close()

    def close(self) -> None:
        """Disconnect, and stop reconnecting."""
        self._closed_event.set()
        self._thread.join(_CLOSE_TIMEOUT_SECONDS)

    def _pop_latest_frame(self, timeout: float | None) -> tuple[float, av.VideoFrame]:
        with self._condition:
            result, self._latest_result = self._condition.wait_for(lambda: self._latest_result, timeout), None
        if result is None:
            raise UttError(f"{self.name} sent no decodable frame within {timeout:g} s")
        if isinstance(result, UttError):
            raise result
        return result

    def _set_latest_result(self, result: tuple[float, av.VideoFrame] | UttError) -> None:
        with self._condition:
            self._latest_result = result
            self._condition.notify()

    def _receive_frames(self, container: InputContainer | None) -> None:
        try:
            while container is not None:
                with container, suppress(av.FFmpegError):
                    self._decode_until_disconnected(container)
                container = self._reconnect()
        except Exception as error:  # otherwise the reader would wait forever
            self._set_latest_result(
                error if isinstance(error, UttError) else UttError(f"{self.name}: {error!r}")
            )

    def _decode_until_disconnected(self, container: InputContainer) -> None:
        stream = select_video_stream(container, self.name)
        decoder = KeyframeGatedDecoder(stream.codec_context)
        for packet in takewhile(lambda _: not self._closed_event.is_set(), container.demux(stream)):
            try:
                for frame in decoder.decode_packet(packet):
                    self._set_latest_result((time.monotonic() - self._start_time, frame))
            except FrameError as error:
                if error.field == "size":
                    raise
                _logger.warning("%s: %s; waiting for a keyframe", self.name, error)

    def _reconnect(self) -> InputContainer | None:
        """Return a new connection, or None once the stream is closed."""
        if not self._closed_event.is_set():
            _logger.warning("%s disconnected; reconnecting", self.name)
        while not self._closed_event.wait(_RECONNECT_INTERVAL_SECONDS):
            with suppress(UttError):
                return open_url(self._url)
        return None
