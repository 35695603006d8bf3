"""Decode any image message to 8-bit BGR, and any depth message to an array."""

import cv2

from utt_ros.boxes import Array, Image
from utt_ros.io.frame_errors import NoFrameError
from utt_ros.io.messages.compressed import CompressedMessage, decompress_image
from utt_ros.io.messages.compressed_depth import decompress_depth
from utt_ros.io.messages.contrast_stretch import ContrastStretch
from utt_ros.io.messages.raw import RawMessage, unpack_depth, unpack_image
from utt_ros.io.messages.video_packets import VideoPacketDecoder, find_video_codec

Message = RawMessage | CompressedMessage

_FULL_RANGE = (0, 65535)


def decode(message: Message) -> Image:
    """Return BGR equal to cv_bridge's, possibly as a view of `message.data`. Raises `FrameError`."""
    return _convert_to_bgr8(_read_pixels(message), _FULL_RANGE)


def decode_depth(message: Message) -> Array:
    """Return (H, W) uint16 millimetres or float32 metres, from a raw or `compressedDepth` message.

    The result may share the message's memory. Raises `FrameError`.
    """
    return decompress_depth(message) if isinstance(message, CompressedMessage) else unpack_depth(message)


def is_video_packet(message: object) -> bool:
    """Return whether `message` is H.264 or H.265, whose `Decoder` needs every message, in order."""
    return isinstance(message, CompressedMessage) and find_video_codec(message.format) is not None


class Decoder:
    """A stateful `decode` for one camera, with a contrast stretch for 16-bit images and a video decoder."""

    def __init__(self) -> None:
        self._contrast_stretch = ContrastStretch()
        self._video_decoder: VideoPacketDecoder | None = None

    def __call__(self, message: Message) -> Image:
        """Return the image. Raises `FrameError`, or its subclass `NoFrameError` until a video keyframe."""
        if isinstance(message, CompressedMessage) and (codec := find_video_codec(message.format)):
            return self._decode_video_packet(codec, bytes(message.data))
        pixels = _read_pixels(message)
        return _convert_to_bgr8(
            pixels, self._contrast_stretch.update_levels(pixels) if pixels.itemsize > 1 else _FULL_RANGE
        )

    def _decode_video_packet(self, codec: str, data: bytes) -> Image:
        from utt_ros.io.ffmpeg import convert_to_bgr

        if self._video_decoder is None or self._video_decoder.codec != codec:
            self._video_decoder = VideoPacketDecoder(codec)
        if not (frames := self._video_decoder.decode_packet(data)):
            raise NoFrameError("data", f"completes no {codec} frame; waiting for an Annex B keyframe")
        return convert_to_bgr(frames[-1])


def _read_pixels(message: Message) -> Array:
    return decompress_image(message) if isinstance(message, CompressedMessage) else unpack_image(message)


def _convert_to_bgr8(pixels: Array, levels: tuple[int, int]) -> Image:
    """Convert grey to BGR, and map the black and white `levels` of 16-bit `pixels` to 0 and 255."""
    if pixels.itemsize > 1:
        black, white = levels
        pixels = cv2.addWeighted(pixels, 1, pixels, 0, -black) if black else pixels  # saturates at 0
        pixels = cv2.convertScaleAbs(pixels, alpha=255 / (white - black))
    return pixels if pixels.shape[2:] == (3,) else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
