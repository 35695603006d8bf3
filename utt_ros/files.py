"""The cache directory, and atomic writes of files and directories."""

import errno
import fcntl
import logging
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, filterfalse
from pathlib import Path

from utt_ros.errors import UttError

_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_TEMPORARY_MARKER = ".utt-unfinished"
_MAX_STEM_BYTES = 200  # the marker and the suffix must also fit in the 255-byte file name limit
_OWNER_ONLY_MODE = 0o600

_logger = logging.getLogger(__name__)


def get_cache_directory() -> Path:
    """Return the directory for build artifacts and downloads. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "utt_ros"


def remove_temporary_files(directory: Path) -> None:
    """Delete the `write_atomically` temporary files in `directory` that no running process has locked."""
    for path in directory.glob(f"*{_TEMPORARY_MARKER}*"):
        _remove_if_unlocked(path)


@contextmanager
def write_atomically(path: Path, *, max_mode: int = 0o666, keep_partial: bool = False) -> Iterator[Path]:
    """Yield an empty temporary file with the suffix of `path`, and rename it to `path` if the block succeeds.

    A replaced file keeps its mode and owner, and a new file gets `max_mode` masked by the umask. A file in
    the cache directory gets mode 0o600, because its source may be private. With `keep_partial`, a
    `KeyboardInterrupt` saves the incomplete output as `NAME.partial.SUFFIX`.

    Missing parent directories are created, and symlinks are followed. A device or FIFO is written directly.
    """
    if path.is_dir():
        raise UttError(f"cannot write {path}: it is a directory")
    if path.exists() and not path.is_file():
        yield path
        return
    resolved_path = path.resolve()
    try:
        resolved_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path, descriptor, mode = _create_temporary_file(resolved_path, max_mode)
    except OSError as error:
        raise UttError(f"cannot write {path}: {error.strerror}") from error
    try:
        yield temporary_path
        _commit_file(temporary_path, resolved_path, mode)
    except BaseException as error:
        with suppress(FileNotFoundError):  # a signal can arrive just after the rename
            if keep_partial and isinstance(error, KeyboardInterrupt) and temporary_path.stat().st_size:
                partial_path = next(
                    filterfalse(Path.exists, _generate_sibling_paths(resolved_path, ".partial"))
                )
                _commit_file(temporary_path, partial_path, mode)
                _logger.warning("Interrupted: the partial output is in %s", partial_path)
            else:
                temporary_path.unlink()
        if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS and not error.filename:
            error.filename = str(path)  # write() does not set `filename`
        raise
    finally:
        os.close(descriptor)


def _generate_sibling_paths(path: Path, marker: str) -> Iterator[Path]:
    """Yield `path` with `marker` before its suffix, then with `marker`-2, `marker`-3 and so on."""
    stem = os.fsencode(path.stem)[:_MAX_STEM_BYTES].decode(errors="ignore")
    for number in count(1):
        yield path.with_name(f"{stem}{marker}{f'-{number}' if number > 1 else ''}{path.suffix}")


def _create_temporary_file(resolved_path: Path, max_mode: int) -> tuple[Path, int, int]:
    """Create and lock a sibling of `resolved_path`. Return its path, its descriptor and the final mode.

    The name is deterministic and not hidden, so the next write removes a file orphaned by SIGKILL.
    """
    is_cached = resolved_path.is_relative_to(get_cache_directory().resolve())
    replaced_status = resolved_path.stat() if resolved_path.exists() and not is_cached else None
    for temporary_path in _generate_sibling_paths(resolved_path, _TEMPORARY_MARKER):
        _remove_if_unlocked(temporary_path)
        try:
            creation_mode = _OWNER_ONLY_MODE if replaced_status or is_cached else max_mode | _OWNER_ONLY_MODE
            descriptor = os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, creation_mode)
        except FileExistsError:
            continue
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if os.fstat(descriptor).st_nlink:  # otherwise another writer removed it before it was locked
            break
        os.close(descriptor)
    if replaced_status:
        for owner_ids in ((-1, replaced_status.st_gid), (replaced_status.st_uid, -1)):
            with suppress(OSError):  # only root can set every owner
                os.fchown(descriptor, *owner_ids)
    return temporary_path, descriptor, stat.S_IMODE((replaced_status or os.fstat(descriptor)).st_mode)


def _remove_if_unlocked(path: Path) -> None:
    with suppress(OSError), path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(file.fileno()), path.lstat()):
            path.unlink()


def _commit_file(temporary_path: Path, resolved_path: Path, mode: int) -> None:
    with temporary_path.open("rb") as file:
        with suppress(PermissionError):  # FAT has no modes
            os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())  # otherwise a power failure could persist the rename without the data
    temporary_path.replace(resolved_path)


def populate_directory_once(directory: Path, populate: Callable[[Path], None]) -> None:
    """Create `directory` atomically with mode 0o700 by calling `populate`, unless it already exists.

    The staging directory has a fixed name, so the next attempt reuses one orphaned by SIGKILL.
    """
    staging_directory = directory.with_name(f"{directory.name}.unfinished")
    staging_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(staging_directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            if not directory.is_dir():
                populate(staging_directory)
                staging_directory.rename(directory)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
    finally:
        os.close(descriptor)


def validate_output_paths(*, inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Raise `UttError` if an output is the same file as an input or another output. None is ignored."""
    paths_by_identity = {_get_file_identity(path): path for path in inputs if path}
    for output_path in filter(None, outputs):
        if conflicting_path := paths_by_identity.get(_get_file_identity(output_path)):
            raise UttError(f"cannot write {output_path}: that would overwrite {conflicting_path}")
        paths_by_identity[_get_file_identity(output_path)] = output_path


def _get_file_identity(path: Path) -> tuple[int, int] | Path:
    """Return a key that is equal for every name of one file, even on a case-insensitive file system."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino
