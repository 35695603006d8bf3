"""Translate read failures into errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

from utt_ros.errors import UttError


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise `UttError`, naming `path`, for any read failure in the block."""
    try:
        yield
    except OSError as error:
        raise UttError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise UttError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except BadZipFile as error:
        raise UttError(f"{path} is a corrupt zip archive: {error}") from error


def read_text(path: Path, max_bytes: int) -> str:
    """Read a UTF-8 file of at most `max_bytes` bytes."""
    with translate_read_errors(path):
        if (byte_count := path.stat().st_size) > max_bytes:
            raise UttError(f"{path} has {byte_count} bytes, over the limit of {max_bytes >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
