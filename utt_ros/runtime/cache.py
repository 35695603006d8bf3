"""Compiled graphs on disk, keyed on what they compute.

`graphs/` holds each compiled graph under a hash of the exported graph and the compiler's settings. Exporting
needs PyTorch, so `graph_index/` maps a fingerprint of the export's inputs to that key. A changed fingerprint
costs an export, and a build only if the exported graph differs.
"""

import fcntl
import hashlib
import logging
import mmap
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

from utt_ros.errors import UttError
from utt_ros.files import get_cache_directory, remove_temporary_files, write_atomically
from utt_ros.runtime.fingerprint import compute_fingerprint
from utt_ros.runtime.graph import Graph

_log = logging.getLogger(__name__)

_CHECKSUM_BYTES = 4
_MAX_GRAPH_BYTES = 4 << 30  # several times what both models need for every aspect ratio
_MAX_TIMING_BYTES = 1 << 28  # for all the platforms that share the cache
_MAX_INDEX_BYTES = 1 << 17  # about 3,000 entries


class ExportedGraph(NamedTuple):
    """A graph that is ready for its compiler."""

    digest: str  # of all that the compiler will be given
    build: Callable[[], bytes]


def find_cached_graph(graph: Graph, settings: str) -> memoryview | None:
    """Map a compiled graph into memory, or return None if only an export could find it."""
    key = _read_entry(_get_index_path(graph, settings))
    return _read_entry(get_cache_directory() / "graphs" / bytes(key).decode()) if key else None


def load_or_build(
    graph: Graph, settings: str, export: Callable[[], ExportedGraph], *, force_rebuild: bool = False
) -> memoryview:
    """Map a compiled graph into memory, building it first if it is missing or damaged.

    `settings` names the platform and every compiler option. `export` is not called on a warm start.
    """
    if not force_rebuild and (blob := find_cached_graph(graph, settings)):
        return blob
    graph_directory, index_path = get_cache_directory() / "graphs", _get_index_path(graph, settings)
    exported = export()
    key = f"{graph.name}-{hashlib.sha256(f'{exported.digest} {settings}'.encode()).hexdigest()[:32]}"
    blob = None if force_rebuild else _read_entry(graph_directory / key)
    if blob is None:
        blob = _store_graph(graph_directory / key, exported.build())
    with suppress(UttError, OSError):  # a read-only cache costs an export at each start
        _write_entry(index_path, key.encode(), _MAX_INDEX_BYTES)
    return blob


def read_timing_cache(settings: str) -> bytes:
    """Return the compiler's stored kernel timings for `settings`, or nothing."""
    return bytes(_read_entry(_get_timing_cache_path(settings)) or b"")


def write_timing_cache(settings: str, content: bytes) -> None:
    """Store the compiler's kernel timings for `settings`, if the cache is writable."""
    with suppress(UttError, OSError):
        _write_entry(_get_timing_cache_path(settings), content, _MAX_TIMING_BYTES)


@contextmanager
def lock_cache() -> Iterator[None]:
    """Wait until no other process holds this lock. A cache that cannot be created is not locked."""
    with ExitStack() as stack:
        with suppress(OSError):
            get_cache_directory().mkdir(parents=True, exist_ok=True)
            descriptor = os.open(get_cache_directory(), os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def release_pages(blob: memoryview) -> None:
    """Drop an entry's resident pages. A later access reads them from the file again."""
    cast(mmap.mmap, blob.obj).madvise(mmap.MADV_DONTNEED)


def _get_index_path(graph: Graph, settings: str) -> Path:
    return get_cache_directory() / "graph_index" / f"{graph.name}-{compute_fingerprint(graph, settings)}"


def _get_timing_cache_path(settings: str) -> Path:
    return get_cache_directory() / "timings" / hashlib.sha256(settings.encode()).hexdigest()[:32]


def _store_graph(path: Path, content: bytes) -> memoryview:
    """Return `content` mapped from a new entry, or from anonymous memory if that cannot be written."""
    try:
        _write_entry(path, content, _MAX_GRAPH_BYTES)
        return _map_entry(path)[0]
    except (UttError, OSError) as error:
        _log.warning("The graph runs from memory, and will be compiled again at each start: %s", error)
    mapping = mmap.mmap(-1, len(content), mmap.MAP_SHARED)  # shared pages survive `release_pages`
    mapping.write(content)
    return memoryview(mapping)


def _read_entry(path: Path) -> memoryview | None:
    """Return an entry's content and mark it used, or None if it is missing, unreadable or damaged."""
    try:
        if path.stat().st_size <= _CHECKSUM_BYTES:
            return None
        content, checksum = _map_entry(path)
    except OSError:
        return None
    if checksum != _compute_checksum(content):
        return None
    with suppress(OSError):  # the cache may be read-only
        os.utime(path)
    return content


def _write_entry(path: Path, content: bytes, max_directory_bytes: int) -> None:
    _prune_directory(path.parent, max_directory_bytes)
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        file.writelines([content, _compute_checksum(content)])


def _map_entry(path: Path) -> tuple[memoryview, memoryview]:
    with path.open("rb") as file:
        mapping = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return mapping[:-_CHECKSUM_BYTES], mapping[-_CHECKSUM_BYTES:]


def _prune_directory(directory: Path, max_bytes: int) -> None:
    """Delete stale temporary files, and the least recently used entries beyond `max_bytes`."""
    remove_temporary_files(directory)
    with suppress(FileNotFoundError):  # another process is doing the same
        total_bytes, entries = 0, {path: path.stat() for path in directory.glob("*")}
        for path, status in sorted(entries.items(), key=lambda entry: -entry[1].st_mtime):
            total_bytes += status.st_size
            if total_bytes > max_bytes:
                path.unlink()


def _compute_checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES, "little")
