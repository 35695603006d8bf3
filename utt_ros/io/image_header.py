"""Read the size of an encoded image without decoding it."""

import warnings
from typing import IO

import PIL.Image

from utt_ros.io.frame_errors import FrameError

# Callers apply their own size limits.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def read_image_size(file: IO[bytes], formats: tuple[str, ...] | None = None) -> tuple[int, int] | None:
    """Return the width and height, or None if `file` is in none of Pillow's `formats`."""
    try:
        return PIL.Image.open(file, formats=formats).size
    except PIL.Image.DecompressionBombError as error:
        raise FrameError("size", f"is larger than 8K: {str(error).partition(' exceeds')[0]}") from error
    except (OSError, ValueError):
        return None
