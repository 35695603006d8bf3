"""Reading of a video file or an image directory through `Video`."""

import struct

import cv2
import pytest
from video_fixtures import create_frame, get_frame_number, write_images, write_jpeg_with_size, write_video

from utt_ros.errors import UttError
from utt_ros.io.video import Video


def test_frame_range_has_numbers_and_stamps(tmp_path):
    video = Video(write_video(tmp_path / "clip.avi", 12))
    assert (video.fps, video.frame_count) == (10, 12)
    actual = [
        (number, round(stamp, 6), get_frame_number(image)) for number, stamp, image in video.read_frames(3, 5)
    ]
    assert actual == [(3, 0.2, 3), (4, 0.3, 4), (5, 0.4, 5)]
    assert [number for number, _, _ in video.read_frames(11, 99)] == [11, 12]


def test_image_directory_uses_natural_order_and_skips_other_files(tmp_path):
    write_images(tmp_path, 11)
    (tmp_path / "11.png").rename(tmp_path / "11.PNG")
    (tmp_path / "._1.png").touch()
    (tmp_path / "notes.txt").touch()
    (tmp_path / "rejected.png").mkdir()
    assert [get_frame_number(image) for _, _, image in Video(tmp_path).read_frames(2)] == list(range(2, 12))


@pytest.mark.parametrize(
    ("name", "expected_error"),
    [("none.mp4", "No such file"), ("text.mp4", "not a video"), ("", "contains no images")],
)
def test_invalid_video_path_is_rejected(tmp_path, name, expected_error):
    (tmp_path / "text.mp4").write_text("plain text")
    with pytest.raises(UttError, match=expected_error):
        Video(tmp_path / name)


def test_truncated_avi_yields_prefix_then_raises(tmp_path):
    path = write_video(tmp_path / "clip.avi", 200)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    actual = []
    with pytest.raises(UttError, match="truncated"):
        actual.extend(number for number, _, _ in Video(path).read_frames())
    assert 50 < len(actual) < 150


@pytest.mark.parametrize("suffix", [".mkv", ".mov"])
def test_missing_last_bytes_are_detected(tmp_path, suffix):
    path = write_video(tmp_path / f"clip{suffix}", 20)
    assert Video(path).count_frames() == 20
    path.write_bytes(path.read_bytes()[: -path.stat().st_size // 10])
    with pytest.raises(UttError, match="truncated"):
        Video(path).count_frames()


def test_oversized_and_corrupt_images_are_dropped_and_counted(tmp_path):
    write_images(tmp_path, 1)
    write_jpeg_with_size(tmp_path / "2.jpg", 9000)
    write_jpeg_with_size(tmp_path / "3.jpg", 500)  # the scan is too short for this size
    (tmp_path / "4.png").touch()
    cv2.imwrite(str(tmp_path / "5.jpg"), create_frame(5))
    actual = []
    with pytest.raises(
        UttError, match=r"dropped 3 of its frames, starting at frame 2: .*2\.jpg: size 9000x9000"
    ):
        actual.extend((number, get_frame_number(image)) for number, _, image in Video(tmp_path).read_frames())
    assert actual == [(1, 1), (5, 5)]


def test_longer_audio_duration_is_not_truncation(tmp_path):
    path = write_video(tmp_path / "clip.mkv", 20)
    two_seconds, three_seconds = (b"\x44\x89\x88" + struct.pack(">d", duration) for duration in (2000, 3000))
    path.write_bytes(path.read_bytes().replace(two_seconds, three_seconds))
    video = Video(path)
    assert (video.frame_count, video.count_frames()) == (30, 20)
