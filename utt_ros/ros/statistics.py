"""The counters, recent results and recent warnings of one camera."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from math import inf
from time import monotonic
from typing import NamedTuple

from utt_ros.errors import InputError

_log = logging.getLogger(__name__)

WINDOW_DURATION = 5.0  # seconds of history, and the minimum interval between log lines with one cause
_MAX_RESULT_COUNT = 2000  # `WINDOW_DURATION` at 400 Hz
_MAX_WARNING_LENGTH = 400  # characters, since a warning may quote a field of any length


class WarningCause(Enum):
    """The causes of warning that `utt doctor` assigns to its checks. Any other cause is a string."""

    MULTIPLE_CAMERAS = auto()
    MULTIPLE_PUBLISHERS = auto()
    NO_KEYFRAME = auto()
    TRANSPORT_LOSS = auto()
    INVALID_CALIBRATION = auto()
    INVALID_DEPTH = auto()
    DEPTH_OUT_OF_RANGE = auto()
    NO_FIXED_FRAME_POSE = auto()
    NO_GROUND_PLANE = auto()
    BODY_FRAME_AXES = auto()
    BODY_FRAME_NAME = auto()


class ResultRecord(NamedTuple):
    """One published result."""

    time: float  # on the monotonic clock
    latency: float  # seconds since the image arrived
    was_paired: bool  # whether the image had a depth message
    had_depth: bool  # whether that message was valid


class CameraStatistics:
    """Only the tracker's thread writes the counters. Any thread may report a warning, or read."""

    def __init__(self, log_prefix: str) -> None:
        self.processed_count = 0
        self.unusable_count = 0  # frames that could not be decoded or tracked
        self.stale_count = 0  # results withheld for their latency
        self.processing_start_time = inf  # of the current frame, or infinity while idle
        self._log_prefix = log_prefix
        self._results = deque[ResultRecord](maxlen=_MAX_RESULT_COUNT)
        self._warnings: dict[WarningCause | str, tuple[float, str]] = {}
        self._log_times: dict[WarningCause | str, float] = {}

    def record_result(self, arrival_time: float, *, was_paired: bool, had_depth: bool) -> None:
        """Count a published result, whose image arrived at the monotonic time `arrival_time`."""
        now = monotonic()
        self.processed_count += 1
        self._results.append(ResultRecord(now, now - arrival_time, was_paired, had_depth))

    def report_warning(self, cause: WarningCause | str, text: str) -> None:
        """Store a warning for the diagnostics, and log it unless that `cause` was logged recently."""
        now, text = monotonic(), text[:_MAX_WARNING_LENGTH]
        self._warnings[cause] = now, text
        if now - self._log_times.get(cause, -inf) > WINDOW_DURATION:
            self._log_times[cause] = now
            _log.warning("%s%s", self._log_prefix, text)

    @contextmanager
    def warn_on_error(self, cause: WarningCause, consequence: str) -> Iterator[None]:
        """Convert an `InputError` to a warning that starts with `consequence`."""
        try:
            yield
        except InputError as error:
            self.report_warning(cause, f"{consequence}: {error}")

    def get_recent_results(self) -> list[ResultRecord]:
        """Return the results within `WINDOW_DURATION`, oldest first."""
        start_time = monotonic() - WINDOW_DURATION
        return [result for result in self._results.copy() if result.time > start_time]

    def get_recent_warnings(self) -> list[str]:
        """Return the last warning of each cause within `WINDOW_DURATION`, newest first."""
        start_time, warnings = monotonic() - WINDOW_DURATION, self._warnings.copy().values()
        return [text for time, text in sorted(warnings, reverse=True) if time > start_time]
