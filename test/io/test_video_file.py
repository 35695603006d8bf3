"""Decoding of common containers and codecs, and detection of truncation and corruption."""

import os
from fractions import Fraction

import av
import numpy as np
import pytest
from video_fixtures import create_frame, get_frame_number

from utt_ros.errors import UttError
from utt_ros.io.video import Video
from utt_ros.io.video_writer import open_video_writer

LIVE_OPTIONS = {"live": "1"}
FRAGMENTED_OPTIONS = {"movflags": "frag_keyframe+empty_moov"}
FASTSTART_OPTIONS = {"movflags": "faststart"}


def encode_video(
    path,
    images,
    codec="libx264",
    pixel_format="yuv420p",
    *,
    stamps_milliseconds=None,
    rotation=0,
    options=None,
):
    """Write `images` to `path`, at 10 Hz unless `stamps_milliseconds` is set."""
    time_base = Fraction(1, 1000 if stamps_milliseconds else 10)
    with av.open(str(path), "w", options=options) as container:
        height, width = images[0].shape[:2]
        encoder_options = {"g": "5"}
        stream = container.add_stream(
            codec, 10, encoder_options, width=width, height=height, pix_fmt=pixel_format, time_base=time_base
        )
        if rotation:
            stream.set_display_rotation(rotation)
        for pts, image in zip(stamps_milliseconds or range(len(images)), images, strict=True):
            video_frame = av.VideoFrame.from_ndarray(image, "bgr24")
            video_frame.pts, video_frame.time_base = pts, time_base
            container.mux(stream.encode(video_frame))
        container.mux(stream.encode())
    return path


def create_numbered_frames(frame_count):
    return [create_frame(number) for number in range(1, frame_count + 1)]


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "options"),
    [
        ("phone.mp4", "libx264", "yuv420p", None),
        ("camera.mp4", "libx264", "yuv420p10le", FASTSTART_OPTIONS),
        ("robot.mp4", "libx264", "yuv420p", FRAGMENTED_OPTIONS),
        ("phone.MOV", "libx265", "yuv420p10le", None),
        ("editor.mov", "prores_ks", "yuv422p10le", None),
        ("archive.mkv", "ffv1", "gray16le", None),
        ("robot.mkv", "libx264", "yuv444p", LIVE_OPTIONS),
        ("editor.webm", "libvpx-vp9", "yuv420p", None),
        ("browser.webm", "libvpx", "yuv420p", LIVE_OPTIONS),
        ("legacy.avi", "mpeg4", "yuv420p", None),
        ("b_frames.avi", "libx264", "yuv420p", None),
    ],
)
def test_video_formats_yield_every_frame_with_stamp(tmp_path, name, codec, pixel_format, options):
    frames = list(
        Video(
            encode_video(tmp_path / name, create_numbered_frames(8), codec, pixel_format, options=options)
        ).read_frames()
    )
    assert [get_frame_number(image) for _, _, image in frames] == list(range(1, 9))
    assert np.diff([stamp for _, stamp, _ in frames]) == pytest.approx([0.1] * 7)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_rotated_video_is_upright(tmp_path, suffix, rotation):
    upright_image = np.zeros((64, 48, 3), np.uint8)
    upright_image[:16, :16] = 200
    stored_image = np.ascontiguousarray(np.rot90(upright_image, -rotation // 90))
    ((_, _, image),) = Video(
        encode_video(tmp_path / f"phone{suffix}", [stored_image], rotation=rotation)
    ).read_frames()
    np.testing.assert_allclose(image, upright_image, atol=30)


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "libx264"), (".mkv", "libx264"), (".webm", "libvpx")])
def test_variable_frame_rate_keeps_stamps_and_renders(tmp_path, suffix, codec):
    stamps_milliseconds = [0, 33, 70, 500, 517, 2000, 2100, 2133]
    video = Video(
        encode_video(
            tmp_path / f"screen{suffix}",
            create_numbered_frames(8),
            codec,
            stamps_milliseconds=stamps_milliseconds,
        )
    )
    assert [stamp * 1000 for _, stamp, _ in video.read_frames()] == pytest.approx(stamps_milliseconds)
    with open_video_writer(tmp_path / "rendered.mp4", video.fps) as write_frame:
        write_frame(create_frame(1))
    assert 3 < Video(tmp_path / "rendered.mp4").fps < 61


@pytest.mark.parametrize("name", ["a b", "100%", "%03d", "人 видео", "-v", "a:b?c#d"])
def test_special_file_names_round_trip(tmp_path, monkeypatch, name):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    with open_video_writer(tmp_path / name / f"{name}.mp4", 10) as write_frame:
        write_frame(create_frame(3))
    assert [get_frame_number(image) for _, _, image in Video(f"{name}/{name}.mp4").read_frames()] == [3]


@pytest.mark.parametrize("fraction", [0.6, 0.97])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("camera.mp4", "libx264", FASTSTART_OPTIONS),
        ("robot.mp4", "libx264", FRAGMENTED_OPTIONS),
        ("editor.mkv", "libx264", None),
        ("robot.mkv", "libx264", LIVE_OPTIONS),
        ("browser.webm", "libvpx", LIVE_OPTIONS),
        ("legacy.avi", "mpeg4", None),
    ],
)
def test_truncated_container_yields_prefix_then_raises(tmp_path, name, codec, options, fraction):
    noise_images = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8)
    path, actual = encode_video(tmp_path / name, list(noise_images), codec, options=options), []
    path.write_bytes(path.read_bytes()[: round(fraction * path.stat().st_size)])
    with pytest.raises(UttError, match="truncated"):
        actual.extend(Video(path).read_frames())
    assert len(actual) >= 30 * fraction - 12


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("trailer", [bytes(100), b"Vendor-specific metadata text"], ids=["zeros", "text"])
def test_trailing_bytes_are_ignored(tmp_path, suffix, trailer):
    path = encode_video(tmp_path / f"phone{suffix}", create_numbered_frames(8), "mpeg4")
    path.write_bytes(path.read_bytes() + trailer)
    assert Video(path).count_frames() == 8


def test_mp4_without_index_is_rejected(tmp_path):
    path = encode_video(tmp_path / "phone.mp4", create_numbered_frames(8))
    path.write_bytes(path.read_bytes().partition(b"moov")[0][:-20])
    with pytest.raises(UttError, match=r"phone\.mp4 is truncated"):
        Video(path)


def test_non_utf8_file_name_and_title_are_read(tmp_path):
    path = encode_video(tmp_path / os.fsdecode(b"caf\xe9.avi"), create_numbered_frames(2), "mpeg4")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert Video(path).count_frames() == 2


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_zeroed_region_is_reported_and_later_frames_are_read(tmp_path, name, codec):
    noise_images = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), np.uint8)
    path, actual = encode_video(tmp_path / name, list(noise_images), codec), []
    expected = {round(stamp, 3): image for _, stamp, image in Video(path).read_frames()}
    content, index = path.read_bytes(), path.stat().st_size // 2
    path.write_bytes(content[:index] + bytes(3000) + content[index + 3000 :])
    with pytest.raises(UttError, match="corrupt"):
        actual.extend(image for _, _, image in Video(path).read_frames())
    assert 20 <= len(actual) < 30
    np.testing.assert_array_equal(actual[-1], expected[2.9])


def test_oversized_video_is_rejected_on_open(tmp_path):
    path = encode_video(tmp_path / "wide.mp4", [np.zeros((16, 8448, 3), np.uint8)])
    with pytest.raises(UttError, match=r"wide\.mp4: size 8448x16 is larger than 8K"):
        Video(path)


def test_text_file_is_rejected(tmp_path):
    (tmp_path / "rows.txt").write_text("1,1,10,10,20,40,0.9,-1,-1,-1\n" * 500)
    with pytest.raises(UttError, match="not a video"):
        Video(tmp_path / "rows.txt")
