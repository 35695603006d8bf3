"""The errors for a frame that cannot be decoded, and the frame size limit."""

from utt_ros.errors import InputError

MAX_SIZE = (8192, 4320)  # pixels: 8K, in either orientation


class FrameError(InputError):
    """One frame cannot be decoded, because of the message field `field`. Later frames may be valid."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(f"{field} {reason}")
        self.field = field


class NoFrameError(FrameError):
    """A valid video packet yields no frame, for example because it precedes the first keyframe."""


def validate_size(width: int, height: int) -> None:
    """Raise `FrameError` for an empty image, or for one over `MAX_SIZE`."""
    if not width or not height:
        raise FrameError("height" if width else "width", "is 0")
    if max(width, height) > max(MAX_SIZE) or min(width, height) > min(MAX_SIZE):
        raise FrameError("size", f"{width}x{height} is larger than 8K ({MAX_SIZE[0]}x{MAX_SIZE[1]})")
