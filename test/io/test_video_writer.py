import numpy as np
import pytest
from file_limits import limit_file_size

from utt_ros.errors import UttError
from utt_ros.io.video import Video
from utt_ros.io.video_writer import open_video_writer


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("fraction", [0.5, 0.99])
def test_full_disk_keeps_old_video(tmp_path, suffix, fraction):
    path = tmp_path / f"video{suffix}"

    def write_noise_video():
        with open_video_writer(path, 10) as write_frame:
            for image in np.random.default_rng(0).integers(0, 256, (20, 48, 64, 3), np.uint8):
                write_frame(image)

    write_noise_video()
    old_content = path.read_bytes()
    with (
        pytest.raises(UttError, match=r"cannot write .*: File too large"),
        limit_file_size(round(fraction * len(old_content))),
    ):
        write_noise_video()
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [old_content]


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv", ".avi"])
def test_video_writer_resizes_to_first_frame(tmp_path, suffix):
    path = tmp_path / f"video{suffix}"
    with open_video_writer(path, 30000 / 1001) as write_frame:
        for shape in [(48, 64, 3), (101, 33, 3), (48, 64, 3)]:
            write_frame(np.zeros(shape, np.uint8))
    assert [image.shape for _, _, image in Video(path).read_frames()] == [(48, 64, 3)] * 3


def test_interrupted_video_is_playable_and_replaces_no_earlier_partial(tmp_path):
    def write_frames(frame_count):
        with open_video_writer(tmp_path / "out.mp4", 10, keep_partial=True) as write_frame:
            for _ in range(frame_count):
                write_frame(np.zeros((48, 64, 3), np.uint8))
            raise KeyboardInterrupt

    for frame_count in (3, 0, 2):
        with pytest.raises(KeyboardInterrupt):
            write_frames(frame_count)
    actual = {path.name: Video(path).count_frames() for path in tmp_path.iterdir()}
    assert actual == {"out.partial.mp4": 3, "out.partial-2.mp4": 2}
