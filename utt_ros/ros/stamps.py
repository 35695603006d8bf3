"""Conversion between ROS stamps and the tracker's time in seconds."""

from builtin_interfaces.msg import Time

_NANOSECONDS_PER_SECOND = 10**9
_MAX_STAMP_SECONDS = 2**31 - 1  # `Time.sec` is an int32


def is_stamp_set(stamp: Time) -> bool:
    """Test whether `stamp` is nonzero."""
    return bool(stamp.sec or stamp.nanosec)


def compute_stamp_difference(start: Time, end: Time) -> float:
    """Return `end` minus `start`, in seconds."""
    return float(end.sec - start.sec + (end.nanosec - start.nanosec) / _NANOSECONDS_PER_SECOND)


def get_earlier_stamp(stamp: Time, now: Time) -> Time:
    """Limit `stamp` to `now`, because a planner would not time out on a future stamp."""
    return now if compute_stamp_difference(now, stamp) > 0 else stamp


class StampConverter:
    """Measures time from `first_stamp`, because a float cannot hold Unix time to the nanosecond."""

    def __init__(self, first_stamp: Time) -> None:
        self._origin = Time(sec=first_stamp.sec)
        # The minimum over all processed frames. A looping bag can decrease it.
        self.earliest_seconds = self.convert_to_seconds(first_stamp)

    def convert_to_seconds(self, stamp: Time) -> float:
        """Return the seconds from the origin to `stamp`."""
        return compute_stamp_difference(self._origin, stamp)

    def convert_to_stamp(self, seconds: float) -> Time:
        """Invert `convert_to_seconds`. It is exact within 20 days of the first stamp."""
        total_nanoseconds = round(float(seconds) * _NANOSECONDS_PER_SECOND)
        whole_seconds, nanoseconds = divmod(total_nanoseconds, _NANOSECONDS_PER_SECOND)
        return Time(sec=min(self._origin.sec + whole_seconds, _MAX_STAMP_SECONDS), nanosec=nanoseconds)
