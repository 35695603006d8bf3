"""Find, sort and decode image files."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from utt_ros.boxes import Image
from utt_ros.errors import UttError
from utt_ros.io.frame_errors import FrameError, validate_size
from utt_ros.io.image_header import read_image_size
from utt_ros.io.jpeg import JPEG_SIGNATURE, decode_jpeg
from utt_ros.io.read_errors import translate_read_errors

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
_MAX_PIXELS = 120_000_000  # of a training image: the largest phone sensors in common use have 108 million
# Bytes beyond these are not read, so a zip entry cannot expand without limit.
_MAX_BYTES_PER_PIXEL, _MAX_METADATA_BYTES = 16, 16 << 20
_NUMBER_PATTERN = re.compile(r"(\d+)")


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a sort key that puts `2.jpg` before `10.jpg`."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(_NUMBER_PATTERN.split(name.lower()))
    ]


def filter_image_names(names: Iterable[str], source_path: Path) -> list[str]:
    """Return the non-hidden image names in natural order. An error names `source_path`."""
    image_names = [
        name for name in names if name.lower().endswith(_IMAGE_SUFFIXES) and "/." not in f"/{name}"
    ]
    if not image_names:
        raise UttError(f"{source_path} contains no images")
    return sorted(image_names, key=get_natural_sort_key)


def list_images(directory: Path) -> list[str]:
    """Return the names of the images in `directory`, in natural order."""
    with translate_read_errors(directory), os.scandir(directory) as entries:  # much faster than Path.iterdir
        return filter_image_names((entry.name for entry in entries if not entry.is_dir()), directory)


def read_image(path: Path) -> Image:
    """Read an image file as BGR."""
    with translate_read_errors(path), path.open("rb") as file:
        return decode_image(read_image_bytes(file, path), path)


def read_frame_image(path: Path) -> Image:
    """Read an image file for tracking. Unlike `read_image`, reject a size over 8K or a corrupt JPEG."""
    try:
        with translate_read_errors(path), path.open("rb") as file:
            data = read_image_bytes(file, path, validate_size)
        if data.startswith(JPEG_SIGNATURE):
            decode_jpeg(data, min_side=1)
    except FrameError as error:
        raise UttError(f"{path}: {error}") from error
    return decode_image(data, path)


def _validate_pixel_count(width: int, height: int) -> None:
    if width * height > _MAX_PIXELS:
        raise FrameError("size", f"{width}x{height} is over the limit of {_MAX_PIXELS} pixels")


def read_image_bytes(
    file: IO[bytes],
    source_path: Path,
    validate_dimensions: Callable[[int, int], None] = _validate_pixel_count,
) -> bytes:
    """Return the content of `file`, if `validate_dimensions` accepts the size in its header."""
    try:
        size = read_image_size(file)
        if size is None:
            raise UttError(f"{source_path} is not an image, or its header is corrupt")
        validate_dimensions(*size)
    except FrameError as error:
        raise UttError(f"{source_path}: {error}") from error
    file.seek(0)
    return file.read(_MAX_BYTES_PER_PIXEL * size[0] * size[1] + _MAX_METADATA_BYTES)


def decode_image(data: bytes, source_path: Path) -> Image:
    """Decode the bytes of an image file to BGR. `source_path` is for the error message."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise UttError(f"{source_path} is not an image that OpenCV can decode")
    return image
