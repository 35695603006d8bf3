from builtin_interfaces.msg import Time
from hypothesis import given, settings
from hypothesis import strategies as st

from utt_ros.ros.stamps import StampConverter

MAX_OFFSET_SECONDS = 20 * 24 * 3600


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(-MAX_OFFSET_SECONDS, MAX_OFFSET_SECONDS), st.integers(0, 999_999_999))
def test_stamp_round_trips_to_the_nanosecond(offset, nanosec):
    converter = StampConverter(Time(sec=1_700_000_000))
    stamp = Time(sec=1_700_000_000 + offset, nanosec=nanosec)
    assert converter.convert_to_stamp(converter.convert_to_seconds(stamp)) == stamp
