"""Reading of ROS 1 and rosbag2 recordings as video."""

import shutil
import sqlite3
from itertools import islice

import cv2
import numpy as np
import pytest
from bag_fixtures import (
    create_image_message,
    create_string_message,
    create_video_message,
    write_bag,
    write_ros1_bag,
)
from mcap.reader import make_reader
from mcap.writer import Writer
from packet_fixtures import encode_video_packets
from video_fixtures import create_frame, get_frame_number, write_images

from utt_ros.errors import UttError
from utt_ros.io.sources import open_playback, open_video_source

STORAGES = ["mcap", "db3"]


def create_camera_rows(frame_count, topic="/camera"):
    return [
        (topic, number / 10, create_image_message(create_frame(number), 50 + number / 10))
        for number in range(1, frame_count + 1)
    ]


def read_frame_numbers(path, topic=None):
    """Return the number encoded in each frame, and the message of the final `UttError` or None."""
    actual = []
    try:
        actual.extend(
            get_frame_number(pixels) for _, _, pixels in open_video_source(path, topic).read_frames()
        )
    except UttError as error:
        return actual, str(error)
    return actual, None


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("compression", ["NONE", "FILE", "MESSAGE"])
def test_bag_directory_or_file_yields_frames(tmp_path, storage, compression):
    rows = sorted(
        [*create_camera_rows(5), ("/chatter", 0.25, create_string_message())], key=lambda row: row[1]
    )
    directory = write_bag(tmp_path / "bag", rows, storage, compression).rename(tmp_path / "5%20 #人?")
    initial_paths = sorted(directory.iterdir())
    for path in (directory, next(directory.glob(f"*.{storage}*"))):
        video = open_video_source(path, None)
        assert (video.fps, video.frame_count) == (pytest.approx(10), 5)
        actual = [
            (number, round(stamp, 4), get_frame_number(pixels))
            for number, stamp, pixels in video.read_frames(2, 3)
        ]
        assert actual == [(2, 0.1, 2), (3, 0.2, 3)]
    assert sorted(directory.iterdir()) == initial_paths


def test_bag_topic_is_selected_or_choices_are_listed(tmp_path):
    rear_rows = [("/rear/compressed", 1, create_image_message(create_frame(7), 1, codec="jpeg"))]
    bag = write_bag(
        tmp_path / "bag",
        [*create_camera_rows(2, "/front"), *rear_rows, ("/chatter", 2, create_string_message())],
        empty_topic="/unused",
    )
    assert read_frame_numbers(bag, "/front") == read_frame_numbers(bag, "front") == ([1, 2], None)
    assert read_frame_numbers(bag, "/rear") == read_frame_numbers(bag, "/rear/compressed") == ([7], None)
    for topic in (None, "/chatter", "/unused"):
        assert read_frame_numbers(bag, topic)[1].endswith("choose with --topic from /front, /rear/compressed")
    assert get_frame_number(next(open_playback(str(bag), topic="/rear"))[1]) == 7


def test_bag_12_bit_images_are_stretched(tmp_path):
    ramp = np.tile(np.arange(0, 4096, 64, np.uint16), (48, 1))
    bag = write_bag(tmp_path / "bag", [("/camera", 1, create_image_message(ramp, 1, "mono16"))])
    assert next(open_video_source(bag, None).read_frames())[2].max() > 245


@pytest.mark.parametrize(
    ("stamps", "expected_stamps", "expected_delays"),
    [
        ([0, 0, 0, 0, 0], [0, 0.1, 0.2, 0.3, 0.4], [0.1] * 5),
        ([7, 7, 7, 7, 7], [0, 0.1, 0.2, 0.3, 0.4], [0.1] * 5),
        ([7, 7.2, 0, 7.4, 7.4], [0, 0.2, 0.3, 0.4, 0.5], [0.1, 0.2, 0.1, 0.1, 0.1]),
        ([7, 7.1, 2, 2.1, 1e6], [0, 0.1, -5, -4.9, 1e6 - 7], [0.1] * 5),
    ],
)
def test_stalled_stamps_advance_and_playback_skips_jumps(tmp_path, stamps, expected_stamps, expected_delays):
    bag = write_bag(
        tmp_path / "bag",
        [
            ("/camera", number / 10, create_image_message(create_frame(number), stamp))
            for number, stamp in enumerate(stamps)
        ],
    )
    assert [stamp for _, stamp, _ in open_video_source(bag, None).read_frames()] == pytest.approx(
        expected_stamps
    )
    assert [frame.delay for frame in islice(open_playback(str(bag), loop=True), 10)] == pytest.approx(
        2 * expected_delays
    )


@pytest.mark.parametrize("storage", STORAGES)
def test_malformed_frames_keep_numbers_and_are_reported(tmp_path, storage):
    rows = create_camera_rows(5)
    rows[1][2].step = 3
    rows[3] = ("/camera", 0.4, b"\0\1\0\0corrupt")
    video, actual = open_video_source(write_bag(tmp_path / "bag", rows, storage), None), []
    with pytest.raises(UttError, match="dropped 2 of its frames, starting at frame 2: step 3"):
        actual.extend((number, get_frame_number(pixels)) for number, _, pixels in video.read_frames())
    assert actual == [(1, 1), (3, 3), (5, 5)]


def write_chunked_bag(directory, storage):
    """Write one file with no metadata. An MCAP file gets several chunks, as with full-size images."""
    path = next(write_bag(directory, create_camera_rows(20), storage).glob(f"*.{storage}"))
    (directory / "metadata.yaml").unlink()
    if storage == "mcap":
        with path.open("rb") as file:
            messages = list(make_reader(file).iter_messages())
        writer, (schema, channel, _) = Writer(str(path), chunk_size=10_000), messages[0]
        writer.start("ros2")
        schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
        channel_id = writer.register_channel(channel.topic, "cdr", schema_id)
        for _, _, message in messages:
            writer.add_message(channel_id, message.log_time, message.data, message.publish_time)
        writer.finish()
    return path


@pytest.mark.parametrize("storage", STORAGES)
def test_truncated_bag_yields_prefix_then_raises(tmp_path, storage):
    path = write_chunked_bag(tmp_path / "bag", storage)
    content, frame_counts = path.read_bytes(), []
    assert read_frame_numbers(path.parent) == (list(range(1, 21)), None)
    for fraction in np.linspace(0, 0.98, 15):
        path.write_bytes(content[: round(fraction * len(content))])
        actual, error = read_frame_numbers(path.parent)
        assert actual == list(range(1, len(actual) + 1))
        assert "corrupt" in error
        frame_counts.append(len(actual))
    assert frame_counts[9] >= 8
    assert frame_counts[-1] >= 17


@pytest.mark.parametrize("storage", STORAGES)
def test_corrupt_bag_yields_frames_or_raises(tmp_path, storage):
    path, rng = write_chunked_bag(tmp_path / "bag", storage), np.random.default_rng(0)
    content = np.fromfile(path, np.uint8)
    for _ in range(25):
        corrupt_content = content.copy()
        corrupt_content[rng.integers(len(content), size=len(content) // 2000)] = rng.integers(256)
        corrupt_content.tofile(path)
        actual, error = read_frame_numbers(path)
        assert actual or str(path) in error


def test_sqlite_write_ahead_log_is_read(tmp_path):
    path = write_chunked_bag(tmp_path / "bag", "db3")
    recorder_connection = sqlite3.connect(path)
    recorder_connection.executescript(
        "PRAGMA journal_mode = WAL;"
        "INSERT INTO messages (topic_id, timestamp, data) SELECT topic_id, timestamp, data FROM messages"
    )
    copy = shutil.copytree(path.parent, tmp_path / "copy")
    recorder_connection.close()
    assert read_frame_numbers(copy) == (2 * list(range(1, 21)), None)


def test_split_bag_is_read_in_order_and_missing_file_is_reported(tmp_path):
    directory = write_bag(tmp_path / "bag", create_camera_rows(1))
    for file_number, rows in ((2, create_camera_rows(2)), (10, create_camera_rows(3))):
        (write_bag(tmp_path / f"{file_number}", rows) / f"{file_number}.mcap").rename(
            directory / f"bag_{file_number}.mcap"
        )
    cv2.imwrite(str(directory / "snapshot.png"), create_frame(9))
    assert read_frame_numbers(directory) == ([1, 1, 2, 1, 2, 3], None)
    (directory / "bag.mcap").unlink()
    assert read_frame_numbers(directory) == (
        [1, 2, 1, 2, 3],
        f"{directory} is truncated or corrupt: bag.mcap is missing",
    )


def test_source_without_images_is_rejected(tmp_path):
    assert (
        "no image topics, only /chatter"
        in read_frame_numbers(write_bag(tmp_path / "bag", [("/chatter", 1, create_string_message())]))[1]
    )
    assert "No such file" in read_frame_numbers(tmp_path / "absent.db3")[1]
    assert "is not one" in read_frame_numbers(write_images(tmp_path / "frames", 1), "/camera")[1]


@pytest.mark.parametrize(("name", "compression"), [("a.bag", None), ("a.BAG", "BZ2"), ("a.bag.1", "LZ4")])
def test_ros1_bag_yields_one_camera(tmp_path, name, compression):
    rows = [
        (topic, number / 10, create_image_message(create_frame(number + offset), number / 10, codec="jpeg"))
        for number in (1, 2, 3)
        for topic, offset in (("/front/compressed", 0), ("rear/compressed", 10))
    ]
    path = write_ros1_bag(tmp_path / name, rows, compression)
    assert read_frame_numbers(path)[1].endswith("--topic from /front/compressed, rear/compressed")
    assert read_frame_numbers(path, "/front") == ([1, 2, 3], None)
    assert read_frame_numbers(path, "/rear") == ([11, 12, 13], None)
    assert open_video_source(path, "/front").fps == pytest.approx(10)
    path.write_bytes(path.read_bytes()[:-200])
    assert "run `rosbag reindex`" in read_frame_numbers(path, "/front")[1]


def create_video_rows(message_type, codec="h264", b_frame_count=0):
    images = [create_frame(number) for number in range(1, 13)]
    return [
        ("/camera", index / 10, create_video_message(message_type, codec, packet, 50 + index / 10))
        for index, packet in enumerate(encode_video_packets(images, codec, b_frame_count=b_frame_count))
    ]


def read_video_topic(path):
    frames = open_video_source(path, None).read_frames()
    return [(number, round(10 * stamp), get_frame_number(image)) for number, stamp, image in frames]


@pytest.mark.parametrize(
    ("message_type", "codec", "b_frame_count"),
    [
        ("CompressedVideo", "h264", 0),
        ("CompressedVideo", "h265", 2),
        ("CompressedImage", "h264", 2),
        ("FFMPEGPacket", "h265", 0),
    ],
)
def test_video_topic_yields_every_frame_in_display_order(tmp_path, message_type, codec, b_frame_count):
    path = write_bag(tmp_path / "bag", create_video_rows(message_type, codec, b_frame_count))
    assert read_video_topic(path) == [(number, number - 1, number) for number in range(1, 13)]


def test_video_topic_that_starts_midstream_begins_at_keyframe(tmp_path):
    rows = create_video_rows("CompressedVideo")
    path = write_ros1_bag(tmp_path / "a.bag", rows[2:])
    assert read_video_topic(path) == [(number - 2, number - 3, number) for number in range(6, 13)]
    assert "no h264 keyframe" in read_frame_numbers(write_bag(tmp_path / "bag", rows[1:5]))[1]


def test_corrupt_video_packet_drops_frames_until_keyframe(tmp_path):
    rows = create_video_rows("CompressedVideo")
    rows[2][2].data = np.full(20, 7, np.uint8)
    actual, error = read_frame_numbers(write_bag(tmp_path / "bag", rows))
    assert actual == [1, 2, *range(6, 13)]
    assert "dropped 3 of its frames, starting at frame 3: data is a corrupt h264 packet" in error


@pytest.mark.parametrize("compression", ["MESSAGE", "STORAGE"])
def test_oversized_record_is_rejected_before_decompression(tmp_path, monkeypatch, compression):
    path = write_bag(tmp_path / "bag", create_camera_rows(2), compression=compression)
    for module in ("bag", "bag_storage"):
        monkeypatch.setattr(f"utt_ros.io.{module}.MAX_RECORD_BYTES", 5000)
    actual, error = read_frame_numbers(path)
    assert not actual
    assert "bytes, over the limit of 5000" in error
