"""Decode a topic whose messages are H.264 or H.265 access units in Annex B format."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import av

_CODEC_PATTERNS = {
    "h264": re.compile(r"[hx]\.?264|\bavc", re.I),
    "hevc": re.compile(r"[hx]\.?265|hevc", re.I),
}
_START_CODE = re.compile(b"\0\0\1(.)", re.DOTALL)
_MAX_PARAMETER_BYTES = 1 << 16  # parameter sets are tens of bytes; this bounds a topic that sends only those


def find_video_codec(message_format: str) -> str | None:
    """Return FFmpeg's name for the video codec that `message_format` mentions, if any."""
    return next((name for name, pattern in _CODEC_PATTERNS.items() if pattern.search(message_format)), None)


class VideoPacketDecoder:
    """The decoder state of one topic. It needs every message, in order."""

    def __init__(self, codec: str) -> None:
        import av

        from utt_ros.io.ffmpeg import KeyframeGatedDecoder

        self.codec = codec
        context = av.CodecContext.create(codec, "r")
        assert isinstance(context, av.VideoCodecContext)
        self._decoder, self._parameter_sets = KeyframeGatedDecoder(context), b""

    @property
    def is_synchronized(self) -> bool:
        """Return whether there has been a keyframe, and no error since."""
        return self._decoder.is_synchronized

    def decode_packet(self, data: bytes, index: int = 0) -> "list[av.VideoFrame]":
        """Return the frames that `data` completes. Each one's `pts` is the `index` of its own packet."""
        from utt_ros.io.ffmpeg import create_packet

        data, self._parameter_sets = self._parameter_sets + data, b""
        if not data or (self._has_only_parameter_sets(data) and len(data) < _MAX_PARAMETER_BYTES):
            self._parameter_sets = data  # FFmpeg rejects a packet with no slice, and an empty one flushes it
            return []
        packet = create_packet(data)
        packet.pts = index
        return self._decoder.decode_packet(packet)

    def flush_frames(self) -> "list[av.VideoFrame]":
        """Return the frames that are still buffered for reordering, at the end of the stream."""
        return self._decoder.decode_packet(None)

    def _has_only_parameter_sets(self, data: bytes) -> bool:
        nal_headers = [match[1][0] for match in _START_CODE.finditer(data, 0, _MAX_PARAMETER_BYTES)]
        is_slice = (header & 31 <= 5 if self.codec == "h264" else header >> 1 < 32 for header in nal_headers)
        return bool(nal_headers) and not any(is_slice)
