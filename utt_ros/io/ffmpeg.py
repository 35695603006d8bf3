"""The FFmpeg settings and conversions that video files, streams and video messages share.

This module imports PyAV, so modules that also serve still images must import it lazily.
"""

import math
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from utt_ros.boxes import Image
from utt_ros.errors import UttError
from utt_ros.io.frame_errors import MAX_SIZE, FrameError, validate_size
from utt_ros.io.urls import redact_url
from utt_ros.io.video_frames import DEFAULT_FPS

# FFmpeg compares this with the padded size in the bitstream's header, before it allocates a frame.
_MAX_PADDED_PIXELS = math.prod(side + 64 for side in MAX_SIZE)
SIZE_LIMIT_OPTIONS = {"max_pixels": str(_MAX_PADDED_PIXELS)}
_STRICT_DECODER_OPTIONS = {**SIZE_LIMIT_OPTIONS, "err_detect": "explode"}  # raise instead of concealing
# PyAV 17, used on Python 3.10, raises by default on non-UTF-8 metadata. PyAV 19 has no such argument.
_METADATA_ARGUMENTS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}
_URL_SCHEMES = ("rtsp", "rtsps", "http", "https")
_NETWORK_OPTIONS = {
    **SIZE_LIMIT_OPTIONS,
    "protocol_whitelist": "http,https,rtp,tcp,tls,udp",  # a server cannot redirect to a local file
    "rtsp_flags": "prefer_tcp",  # UDP loses packets under load
    "analyzeduration": "500000",  # microseconds; the default delays the first frame by 5 s
}
_CONNECT_TIMEOUT_SECONDS, _READ_TIMEOUT_SECONDS = 10.0, 5.0


def open_input(
    location: str, options: dict[str, str], timeouts: tuple[float, float] | None = None
) -> InputContainer:
    """Open a container for reading. `timeouts` are for opening and for each read, in seconds."""
    container: InputContainer = av.open(
        location, "r", options=options, timeout=timeouts, **_METADATA_ARGUMENTS
    )
    return container


def open_url(url: str) -> InputContainer:
    """Connect to `url`. The `UttError` that it raises contains no credentials."""
    scheme, _, remainder = url.partition("://")
    if scheme.lower() not in _URL_SCHEMES:
        raise UttError(f"cannot open {redact_url(url)}: the scheme must be one of {', '.join(_URL_SCHEMES)}")
    timeouts = _CONNECT_TIMEOUT_SECONDS, _READ_TIMEOUT_SECONDS
    try:
        return open_input(f"{scheme.lower()}://{remainder}", _NETWORK_OPTIONS, timeouts)
    except av.FFmpegError as error:
        cause = f"no video within {timeouts[0]:g} s" if isinstance(error, av.ExitError) else error.strerror
    raise UttError(f"cannot open {redact_url(url)}: {cause}")  # not chained: PyAV's error contains the URL


def select_video_stream(container: InputContainer, name: str) -> av.VideoStream:
    """Return the main video stream. Raises `UttError`, naming `name`, if there is none or it is oversized."""
    stream = container.streams.best("video")
    # FFmpeg's `ansi` codec renders any text file as a video of terminal output.
    if (
        not isinstance(stream, av.VideoStream)
        or not stream.codec_context
        or stream.codec_context.name == "ansi"
    ):
        raise UttError(f"{name} is not a video that FFmpeg can decode, or is truncated")
    try:
        validate_size(stream.codec_context.width or 1, stream.codec_context.height or 1)  # 0 if not yet known
    except FrameError as error:
        raise UttError(f"{name}: {error}") from error
    return stream


def get_frame_rate(stream: av.VideoStream) -> float:
    """Return the mean frame rate in Hz, or a default if the container declares none."""
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)


def create_packet(data: bytes) -> "av.Packet[Any]":
    """Copy `data` to a packet that has the padding which FFmpeg's bitstream readers require."""
    packet = av.Packet(len(data))
    packet.update(data)
    return packet


def convert_to_bgr(frame: av.VideoFrame) -> Image:
    """Convert `frame` to contiguous 8-bit BGR, rotated upright according to its display matrix."""
    validate_size(frame.width, frame.height)
    # One thread, because PyAV caches its thread pool, which does not survive a fork.
    pixels = frame.to_ndarray(format="bgr24", threads=1)
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


class KeyframeGatedDecoder:
    """Decodes a stream that may start anywhere or lose packets.

    Frames predicted from a missing or corrupt reference have artifacts, so after an error no frame is
    returned until the next keyframe.
    """

    def __init__(self, context: av.VideoCodecContext) -> None:
        context.options = dict(_STRICT_DECODER_OPTIONS)
        context.thread_type = "SLICE"  # frame threads would add one frame of latency per thread
        self._context = context
        self.is_synchronized = False

    def decode_packet(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        """Return the valid frames that `packet` completes, in display order. None flushes the decoder.

        Raises `FrameError` for the packet that breaks synchronization, and for an oversized frame.
        """
        try:
            frames = self._context.decode(packet)
        except av.FFmpegError as error:
            was_synchronized, self.is_synchronized = self.is_synchronized, False
            validate_size(self._context.width or 1, self._context.height or 1)  # 0 before the first header
            if was_synchronized:
                raise FrameError("data", f"is a corrupt {self._context.name} packet") from error
            return []
        valid_frames = []
        for frame in frames:
            self.is_synchronized = (self.is_synchronized or frame.key_frame) and not frame.is_corrupt
            if self.is_synchronized:
                valid_frames.append(frame)
        return valid_frames
