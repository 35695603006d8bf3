"""Warnings about a camera's clock and images, from the tracker's results."""

from math import inf

from utt_ros.ros.statistics import CameraStatistics
from utt_ros.tracking import ImageState, Tracks

_REPEAT_TIMEOUT = 1.0  # seconds of identical images; some drivers repeat single frames to keep their rate
_MAX_STAMP_LEAD = 0.5  # seconds by which a stamp may be ahead of the node's clock, as with a slow /clock
_IMAGE_WARNINGS = {
    ImageState.BLANK: "the image is blank",
    ImageState.FROZEN: "the image is frozen: its pixels are identical while TF shows the camera moving",
}


class StreamWarnings:
    """Reports to one camera's `statistics`."""

    def __init__(self, statistics: CameraStatistics) -> None:
        self._statistics, self._last_change_time = statistics, -inf

    def check_result(self, tracks: Tracks, arrival_time: float, stamp_lead: float) -> None:
        """Warn of stamp and image faults. `stamp_lead` is the stamp minus the node's time, in seconds."""
        report_warning = self._statistics.report_warning
        if tracks.stamp_jump:
            report_warning(
                "stamp jump", f"header.stamp jumped by {tracks.stamp_jump:+.1f} s, unlike the arrival time"
            )
        if stamp_lead > _MAX_STAMP_LEAD:
            report_warning("stamp lead", f"header.stamp is {stamp_lead:.1f} s ahead of the node's clock")
        if tracks.image_state in _IMAGE_WARNINGS:
            report_warning("image", _IMAGE_WARNINGS[tracks.image_state])
        if tracks.image_state != ImageState.REPEATED:
            self._last_change_time = arrival_time
        elif (duration := arrival_time - self._last_change_time) > _REPEAT_TIMEOUT:
            report_warning(
                "image", f"the pixels have been identical for {duration:.0f} s: the camera may be frozen"
            )
