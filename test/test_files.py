import os
import signal
import subprocess
import sys

import pytest
from file_limits import limit_file_size

from utt_ros.errors import UttError
from utt_ros.files import get_cache_directory, write_atomically


def test_interrupted_write_keeps_old_file(tmp_path):
    path = tmp_path / "rows.txt"
    path.write_text("old")

    def write_and_interrupt():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_full_disk_error_names_path_and_keeps_old_file(tmp_path):
    path = tmp_path / "rows.txt"
    path.write_text("old")
    with (
        pytest.raises(OSError, match=r"rows\.txt"),
        limit_file_size(100),
        write_atomically(path) as temporary_path,
    ):
        temporary_path.write_text("new" * 100)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_atomic_write_preserves_symlink_and_fifo(tmp_path):
    link, pipe = tmp_path / "link.txt", tmp_path / "pipe"
    link.symlink_to("target.txt")
    os.mkfifo(pipe)
    with write_atomically(link) as temporary_path, write_atomically(pipe):
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert link.read_text() == "new"
    assert pipe.is_fifo()


def test_atomic_write_rejects_directory(tmp_path):
    with pytest.raises(UttError, match="directory"), write_atomically(tmp_path):
        pass


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_replaced_file_keeps_mode_and_is_private_while_written(tmp_path, mode):
    path = tmp_path / "rows.txt"
    path.touch()
    path.chmod(mode)
    with write_atomically(path) as temporary_path:
        assert temporary_path.stat().st_mode & 0o077 == 0
        temporary_path.write_text("new")
    assert (path.stat().st_mode & 0o777, path.read_text()) == (mode, "new")


def test_new_file_follows_umask_unless_cached_or_limited(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "reference").touch()
    paths = [tmp_path / "output", get_cache_directory() / "graphs/entry", tmp_path / "copy"]
    with write_atomically(paths[0]), write_atomically(paths[1]), write_atomically(paths[2], max_mode=0o600):
        pass
    assert paths[0].stat().st_mode == (tmp_path / "reference").stat().st_mode
    assert [path.stat().st_mode & 0o777 for path in paths[1:]] == [0o600] * 2


def test_concurrent_writers_of_longest_name_use_separate_files(tmp_path):
    path = tmp_path / f"{'é' * 125}.txt"
    with write_atomically(path) as first_path, write_atomically(path) as second_path:
        first_path.write_text("first")
        second_path.write_text("second")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["first"]


def test_write_after_sigkill_removes_visible_temporary_file(tmp_path):
    script = """import os, pathlib
from utt_ros.files import write_atomically
with write_atomically(pathlib.Path("rows.txt")):
    os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert os.listdir(tmp_path) == ["rows.utt-unfinished.txt"]  # noqa: PTH208
    with write_atomically(tmp_path / "rows.txt"):
        pass
    assert list(tmp_path.iterdir()) == [tmp_path / "rows.txt"]
