"""The only conversion of stamps to elapsed time. Stamps may repeat, arrive out of order or jump."""

from collections import deque
from statistics import median_low
from typing import NamedTuple

NOMINAL_PERIOD = 1 / 30  # seconds; assumed until two stamps give the period
PERIOD_SAMPLE_COUNT = 5  # intervals; their median ignores two outliers
MAX_REGULAR_PERIODS = 2.5  # an interval up to this long is one dropped frame, with jitter
MIN_INTERVAL = 1e-4  # seconds; a shorter one is a repeated stamp
MAX_INTERVAL = 1e4  # seconds; longer than any timeout, and short enough for the Kalman filters
MAX_REORDERING = 0.5  # seconds by which a stamp may precede the highest one without a clock jump
MAX_FRAME_INTERVAL = 1.1  # seconds that dropped frames can explain; a longer interval is a gap
ARRIVAL_JITTER, ARRIVAL_RATE_ERROR = 0.1, 0.2  # seconds, and a fraction of the interval
DISCONTINUITY_DURATION = 3.0  # seconds assigned to a gap of unknown length, so that identities are verified


class PeriodEstimator:
    """The median of the recent positive differences between consecutive stamps."""

    def __init__(self) -> None:
        self._intervals = deque[float](maxlen=PERIOD_SAMPLE_COUNT)
        self._previous_stamp: float | None = None

    def add_stamp(self, stamp: float) -> None:
        """Record `stamp` (seconds)."""
        if self._previous_stamp is not None and stamp - self._previous_stamp >= MIN_INTERVAL:
            self._intervals.append(stamp - self._previous_stamp)
        self._previous_stamp = stamp

    def get_period(self, default: float = NOMINAL_PERIOD) -> float:
        """Return the period in seconds, or `default` before the second stamp."""
        return median_low(self._intervals) if self._intervals else default


class Timing(NamedTuple):
    """The time of one frame. All values are in seconds."""

    time: float = 0.0  # strictly increasing
    time_delta: float = 0.0
    is_measured: bool = True  # `time_delta` is accurate enough for a velocity
    stamp_jump: float = 0.0  # the difference from the previous stamp, if it was not taken as elapsed time
    unverified_duration: float = 0.0  # the part of `time_delta` for which only the stamp is evidence


class Clock:
    """Distinguishes a wrong stamp from a real gap, by the arrival time and by the image."""

    def __init__(self) -> None:
        self._period_estimator = PeriodEstimator()
        self._time = 0.0
        self._highest_stamp: float | None = None  # since the last jump backwards
        self._estimated_duration = 0.0  # assigned to the frames since `_highest_stamp`
        self._arrival_time: float | None = None

    def advance_time(
        self, stamp: float, arrival_time: float | None = None, *, is_image_continuous: bool = False
    ) -> Timing:
        """Return the timing of the next frame. `arrival_time` is in seconds on a monotonic clock."""
        arrival_delta = None
        if arrival_time is not None and self._arrival_time is not None:
            arrival_delta = max(arrival_time - self._arrival_time, MIN_INTERVAL)
        if self._highest_stamp is None:
            timing, self._highest_stamp = Timing(time_delta=NOMINAL_PERIOD), stamp
        else:
            timing = self._classify_interval(stamp - self._highest_stamp, arrival_delta, is_image_continuous)
            if -MAX_REORDERING <= stamp - self._highest_stamp < MIN_INTERVAL:
                self._estimated_duration += timing.time_delta
            else:
                self._highest_stamp, self._estimated_duration = stamp, 0.0
        self._period_estimator.add_stamp(stamp)
        time_delta = min(timing.time_delta, MAX_INTERVAL)
        self._time, self._arrival_time = self._time + time_delta, arrival_time
        return timing._replace(
            time=self._time,
            time_delta=time_delta,
            unverified_duration=min(timing.unverified_duration, time_delta),
        )

    def skip_time(self) -> None:
        """Insert a gap before the next frame, whose boxes are unrelated to the previous frame's."""
        self._time += DISCONTINUITY_DURATION

    def _classify_interval(
        self, stamp_delta: float, arrival_delta: float | None, is_image_continuous: bool
    ) -> Timing:
        period, interval = self._period_estimator.get_period(), stamp_delta - self._estimated_duration
        estimate = min(period, MAX_FRAME_INTERVAL) if arrival_delta is None else arrival_delta
        if stamp_delta >= -MAX_REORDERING:
            if interval < MIN_INTERVAL:  # repeated or out of order
                return Timing(time_delta=estimate, is_measured=False)
            tolerance = ARRIVAL_JITTER + ARRIVAL_RATE_ERROR * interval
            is_confirmed = arrival_delta is not None and abs(interval - arrival_delta) <= tolerance
            is_regular = interval <= MAX_REGULAR_PERIODS * period
            if is_confirmed or (is_regular and (arrival_delta is None or interval <= MAX_FRAME_INTERVAL)):
                return Timing(time_delta=interval, is_measured=not self._estimated_duration)
            if interval <= MAX_FRAME_INTERVAL:
                return Timing(
                    time_delta=min(interval, arrival_delta or interval) if is_image_continuous else interval,
                    is_measured=False,
                )
            if arrival_delta is not None and arrival_delta > interval:  # a gap, in slowed playback
                return Timing(time_delta=interval)
        if is_image_continuous:
            return Timing(time_delta=estimate, is_measured=False, stamp_jump=stamp_delta)
        if arrival_delta is None and interval > 0:
            return Timing(time_delta=interval, is_measured=False, unverified_duration=interval)
        duration = min(interval, DISCONTINUITY_DURATION) if interval > 0 else DISCONTINUITY_DURATION
        return Timing(time_delta=max(duration, estimate), is_measured=False, stamp_jump=stamp_delta)
