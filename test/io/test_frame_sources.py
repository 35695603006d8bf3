"""Random access to the frames of a labelled sequence, and the frame cache."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import cv2
import pytest
from video_fixtures import (
    create_frame,
    get_frame_number,
    write_jpeg_with_size,
    write_sot_sequence,
)

from utt_ros.datasets import open_dataset
from utt_ros.errors import UttError
from utt_ros.io.frame_sources import ImageFileSource, ZipArchiveSource


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 30_000])
def test_oversized_training_image_is_rejected_before_decoding(tmp_path, monkeypatch, side):
    path = write_jpeg_with_size(tmp_path / "1.jpg", side)
    with ZipFile(tmp_path / "frames.zip", "w") as archive:
        archive.write(path, path.name)
    monkeypatch.delattr(cv2, "imdecode")
    for source in (ImageFileSource(tmp_path), ZipArchiveSource(tmp_path / "frames.zip")):
        with pytest.raises(UttError, match=r"1\.jpg: size"):
            source.read_frame(0)


def test_image_datasets_import_no_video_or_bag_library(tmp_path):
    directory = tmp_path / "bounding_box_train"
    directory.mkdir()
    cv2.imwrite(str(directory / "0002_c1s1_000451_03.jpg"), create_frame(1))
    script = f"""import sys
sys.modules.update(dict.fromkeys(["av", "mcap", "rosbags", "simplejpeg", "zstandard"]))
import utt_ros.cli.main, utt_ros.cli.train, utt_ros.io.yaml_text
from utt_ros.datasets import open_dataset
print(open_dataset({str(directory)!r})[0].image(0).shape)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(48, 64, 3)\n"


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/utt_ros/frames"


def test_frame_cache_has_one_copy_after_concurrent_extraction(tmp_path, cache_directory):
    sequence = write_sot_sequence(tmp_path / "clip", [(1, 1, 5, 5)] * 20)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(get_frame_number, pool.map(sequence.image, (19, 0, 7, 7)))) == [20, 1, 8, 8]
    assert [len(list(entry.iterdir())) for entry in cache_directory.iterdir()] == [20]


def test_frame_cache_is_readable_in_forked_worker(tmp_path, cache_directory):
    sequence = write_sot_sequence(tmp_path / "clip", [(1, 1, 5, 5)] * 9)
    sequence.warm_caches()
    worker = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(get_frame_number(sequence.image(6)))
    )
    worker.start()
    worker.join(30)
    assert worker.exitcode == 7


def test_frame_cache_recovers_after_worker_sigkill(tmp_path, cache_directory):
    sequence = write_sot_sequence(tmp_path / "clip", [(1, 1, 5, 5)] * 9)

    def kill_during_extraction():
        cv2.imencode = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        sequence.warm_caches()

    worker = multiprocessing.get_context("fork").Process(target=kill_during_extraction)
    worker.start()
    worker.join(30)
    assert worker.exitcode == -signal.SIGKILL
    assert get_frame_number(sequence.image(8)) == 9
    assert [len(list(entry.iterdir())) for entry in cache_directory.iterdir()] == [9]


def test_frame_cache_is_rebuilt_for_changed_video(tmp_path, cache_directory):
    write_sot_sequence(tmp_path / "clip", [(1, 1, 5, 5)] * 3).warm_caches()
    write_sot_sequence(tmp_path / "clip", [(1, 1, 5, 5)] * 5)
    assert get_frame_number(open_dataset(tmp_path / "clip")[0].image(4)) == 5
    assert [len(list(entry.iterdir())) for entry in cache_directory.iterdir()] == [5]


def test_frame_cache_is_private(tmp_path, cache_directory):
    write_sot_sequence(tmp_path / "clip", [(1, 1, 5, 5)] * 2).warm_caches()
    assert [path.stat().st_mode & 0o077 for path in cache_directory.rglob("*")] == [0] * 3
