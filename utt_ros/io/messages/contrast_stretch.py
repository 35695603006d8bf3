"""Estimate the part of the 16-bit range that a sensor uses: 10, 12 or 14 bits, or a thermal band."""

import numpy as np

from utt_ros.boxes import Array

_SAMPLE_GRID_SIZE = 48  # samples along the shorter side: enough for percentiles, in microseconds
_OUTLIER_FRACTION = 0.01  # the fraction of samples at each end that may clip: hot pixels, highlights
_MIN_SPAN = 255  # counts; stretching a smaller span only amplifies noise
_NARROW_RANGE_FRACTION = 0.5  # an image that spans less of its bit depth is stretched to its own range
_MARGIN_FRACTION = 0.1  # of the span: the headroom of a stretched range, and the deadband for drift
_MAX_SLEW_FRACTION = 0.01  # of the span: the maximum change of the black or white level per frame
_MAX_SPAN_RATIO = 8  # above this ratio of current to ideal span, too few intensities remain for tracking


class ContrastStretch:
    """The black and white levels of one camera.

    The levels are constant while they fit the image, and otherwise slew-limited, because re-identification
    depends on appearance. They step only when the image would be clipped or lose its contrast.
    """

    def __init__(self) -> None:
        self._levels = self._target_levels = np.full(2, -1.0)  # forces a reset on the first image

    def update_levels(self, pixels: Array) -> tuple[int, int]:
        """Update the black and white levels from `pixels`, and return them."""
        low, median, high = _compute_percentiles(pixels)
        ideal_levels = _compute_ideal_levels(low, high)
        span = np.ptp(self._levels)
        if not self._levels[0] <= median <= self._levels[1] or span > _MAX_SPAN_RATIO * np.ptp(ideal_levels):
            self._levels = self._target_levels = ideal_levels
        elif np.abs(ideal_levels - self._target_levels).max() > _MARGIN_FRACTION * span:
            self._target_levels = ideal_levels
        self._levels = self._levels + np.clip(
            self._target_levels - self._levels, -_MAX_SLEW_FRACTION * span, _MAX_SLEW_FRACTION * span
        )
        return round(self._levels[0]), round(self._levels[1])


def _compute_percentiles(pixels: Array) -> tuple[int, int, int]:
    """Return the low, median and high values, excluding outliers and zeros (borders, dead pixels)."""
    stride = max(1, min(pixels.shape[:2]) // _SAMPLE_GRID_SIZE)
    samples = pixels[stride // 2 :: stride, stride // 2 :: stride]
    values = np.sort(samples[samples > 0], kind="stable")  # a radix sort
    if not len(values):
        return 0, 0, 0
    outlier_count = int(_OUTLIER_FRACTION * len(values))
    return int(values[outlier_count]), int(values[len(values) // 2]), int(values[-1 - outlier_count])


def _compute_ideal_levels(low: int, high: int) -> Array:
    """Return the full bit depth, which preserves colors, unless `low` to `high` is a narrow range."""
    max_level = max(2 ** high.bit_length() - 1, _MIN_SPAN)
    if high - low >= _NARROW_RANGE_FRACTION * max_level or max_level == _MIN_SPAN:
        return np.array([0.0, max_level])
    span = max((high - low) * (1 + 2 * _MARGIN_FRACTION), _MIN_SPAN)
    black = max((low + high - span) / 2, 0)
    return np.array([black, black + span])
