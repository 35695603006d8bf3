"""Pairing of images with depth, on a simulated clock."""

import pytest
from builtin_interfaces.msg import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from utt_ros.ros.inputs.frame_synchronizer import FrameSynchronizer, ReceivedFrame
from utt_ros.ros.stamps import compute_stamp_difference


def create_frame(stamp_ms, arrival_ms):
    stamp = Time(sec=100 + stamp_ms // 1000, nanosec=stamp_ms % 1000 * 10**6)
    return ReceivedFrame(Image(header=Header(stamp=stamp)), stamp, arrival_ms / 1000)


@pytest.fixture
def synchronizer():
    synchronizer = FrameSynchronizer()
    synchronizer.expects_depth = True
    return synchronizer


def test_newest_frame_is_returned_immediately_without_depth_publisher():
    synchronizer = FrameSynchronizer()
    for time in (0, 5, 10):
        synchronizer.add_image(create_frame(time, time))
    assert synchronizer.pop_frame(0.010) == create_frame(10, 10)
    assert synchronizer.pop_frame(0.010) is None
    assert (synchronizer.received_count, synchronizer.skipped_count) == (3, 2)


def test_depth_wait_times_out_after_30_ms(synchronizer):
    synchronizer.add_image(create_frame(33, 0))
    synchronizer.add_depth(create_frame(0, 1))  # belongs to the previous image
    assert (synchronizer.pop_frame(0.029), synchronizer.get_deadline()) == (None, 0.030)
    assert synchronizer.pop_frame(0.030) == create_frame(33, 0)


@pytest.mark.parametrize("lag", [-10, 5, 25])
@pytest.mark.parametrize("period", [11, 17, 33])
def test_frame_is_paired_when_its_depth_arrives(synchronizer, period, lag):
    popped_frames = []
    for now in range(-10, 500):
        if now >= 0 and now % period == 0:
            synchronizer.add_image(create_frame(now, now))
        if now >= lag and (now - lag) % period == 0:
            synchronizer.add_depth(create_frame(now - lag, now))
        if popped_frame := synchronizer.pop_frame(now / 1000):
            assert now == round(1000 * popped_frame.arrival_time) + max(lag, 0)
            popped_frames.append(popped_frame)
    assert len(popped_frames) >= 470 // period
    assert all(frame.depth.header.stamp == frame.stamp for frame in popped_frames)


def test_unsynchronized_depth_is_paired_by_nearest_stamp(synchronizer):
    for time in (92, 103, 114):
        synchronizer.add_depth(create_frame(time, time))
    synchronizer.add_image(create_frame(100, 115))
    assert synchronizer.pop_frame(0.115).depth == create_frame(103, 103).message


def test_repeated_stamp_does_not_reuse_old_depth(synchronizer):
    synchronizer.add_depth(create_frame(0, 0))
    synchronizer.add_image(create_frame(0, 1))
    assert synchronizer.pop_frame(0.001).depth
    synchronizer.add_image(create_frame(0, 100))
    assert synchronizer.pop_frame(0.130).depth is None
    synchronizer.add_depth(create_frame(0, 200))
    synchronizer.add_image(create_frame(0, 5000))
    assert synchronizer.pop_frame(5.031).depth is None


def test_unstamped_depth_is_paired_by_arrival(synchronizer):
    synchronizer.add_depth(ReceivedFrame(Image(width=1), Time(), 0.0))
    synchronizer.add_image(ReceivedFrame(Image(), Time(), 0.1))
    assert synchronizer.pop_frame(0.1) is None
    synchronizer.add_depth(ReceivedFrame(Image(width=2), Time(), 0.12))
    assert synchronizer.pop_frame(0.12).depth.width == 2


def test_queue_overflow_is_bounded_and_counted(synchronizer):
    for time in range(1000):
        synchronizer.add_image(create_frame(time, time))
    assert len(synchronizer) <= 8
    assert synchronizer.pop_frame(0.999).arrival_time > 0.99
    assert synchronizer.received_count == 1 + synchronizer.skipped_count + len(synchronizer)


@pytest.mark.parametrize(
    ("period", "depth_period", "offset", "lag"),
    [(66, 66, 15, 0), (66, 66, -30, 0), (66, 66, 30, 10), (33, 33, 0, 70), (33, 66, 0, 5), (66, 11, 4, 0)],
)
def test_offset_or_late_depth_is_paired_by_nearest_stamp(synchronizer, period, depth_period, offset, lag):
    frames, depth_stamps = [], range(offset + depth_period, 2000, depth_period)
    for now in range(1500):
        if now % period == 0:
            synchronizer.add_image(create_frame(now, now))
        if now - lag in depth_stamps:
            synchronizer.add_depth(create_frame(now - lag, now))
        if (frame := synchronizer.pop_frame(now / 1000)) and now > 400:
            frames.append(frame)
    assert len(frames) >= 1000 // period
    for frame in frames:
        expected = min(abs(stamp / 1000 - frame.arrival_time) for stamp in depth_stamps)
        assert abs(compute_stamp_difference(frame.stamp, frame.depth.header.stamp)) == pytest.approx(expected)


def test_unpaired_depth_is_explained(synchronizer):
    synchronizer.add_image(create_frame(0, 0))
    assert "no message arrives" in synchronizer.describe_missing_depth(0.1)
    synchronizer.add_depth(create_frame(5000, 10))
    assert synchronizer.pop_frame(0.1).depth is None
    assert "stamp is +5.000 s" in synchronizer.describe_missing_depth(0.1)
