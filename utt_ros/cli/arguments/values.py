"""Parsers of flag values, for argparse's `type`."""

import argparse
import math

from utt_ros.tracking import Box
from utt_ros.tracking.inputs import MAX_IMAGE_SIDE, MIN_IMAGE_SIDE

_MAX_VALUE = 2**32 - 1  # the largest track ID (uint32), which is also within float32's range


def parse_box(text: str) -> Box:
    """Parse X,Y,W,H."""
    try:
        box = Box(*map(float, text.split(",")))
    except (TypeError, ValueError):
        raise argparse.ArgumentTypeError(f"a box is four numbers, X,Y,W,H, not {text!r}") from None
    if not all(abs(number) <= _MAX_VALUE for number in box) or min(box.width, box.height) <= 0:
        raise argparse.ArgumentTypeError(f"a box needs a finite position and a positive size, not {text!r}")
    return box


def parse_size(text: str) -> tuple[int, int]:
    """Parse WxH."""
    width, _, height = text.lower().partition("x")
    if not all(
        side.isdecimal() and MIN_IMAGE_SIDE <= int(side) <= MAX_IMAGE_SIDE for side in (width, height)
    ):
        raise argparse.ArgumentTypeError(
            f"a size is WxH, each from {MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE}, not {text!r}"
        )
    return int(width), int(height)


def parse_count(text: str) -> int:
    """Parse a frame number or an ID."""
    if not text.isdecimal() or not 1 <= int(text) <= _MAX_VALUE:
        raise argparse.ArgumentTypeError(f"must be an integer from 1 to {_MAX_VALUE}, not {text!r}")
    return int(text)


def parse_positive_float(text: str) -> float:
    """Parse a rate or a duration."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, not {text!r}")
    return float(text)
