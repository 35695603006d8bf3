"""Read one file of a recording: a ROS 1 bag, or rosbag2's MCAP or SQLite storage.

`rosbags` rejects a rosbag2 file with no index and ignores a write-ahead log, both of which result from a
power failure during recording. MCAP and SQLite are therefore read sequentially, with their own libraries.
"""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mcap import records
from mcap.exceptions import McapError
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags import rosbag1
from zstandard import ZstdError

from utt_ros.errors import UttError

MAX_RECORD_BYTES = 300 << 20  # of a message or chunk after decompression: an 8K image at 8 bytes per pixel
# Corrupt data raises a library's own error (RuntimeError for LZ4), or a built-in one for an invalid field.
_LIBRARY_ERRORS = (
    McapError,
    rosbag1.ReaderError,
    sqlite3.Error,
    struct.error,
    ZstdError,
    RuntimeError,
    OSError,
)
CORRUPTION_ERRORS = (*_LIBRARY_ERRORS, AssertionError, LookupError, MemoryError, OverflowError, ValueError)

RecordedMessage = tuple[int, bytes]  # the recorder's time in nanoseconds, and the serialized message


class Topic(NamedTuple):
    """One topic of one file."""

    name: str
    message_type: str  # such as sensor_msgs/msg/Image
    message_count: int | None  # unknown in a corrupt file


class Ros1File:
    """A ROS 1 bag, uncompressed or with BZ2 or LZ4 chunks."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read_topics(self) -> list[Topic]:
        """Return the topics in the index. Raises `UttError` if there is no index."""
        try:
            with rosbag1.Reader(self.path) as reader:
                return [
                    Topic(connection.topic, connection.msgtype, connection.msgcount)
                    for connection in reader.connections
                ]
        except CORRUPTION_ERRORS as error:
            raise UttError(
                f"{self.path} is truncated or corrupt; run `rosbag reindex` on it: {error}"
            ) from error

    def read_messages(self, topic: str) -> Iterator[RecordedMessage]:
        """Yield the messages of `topic` in the order of recording."""
        with rosbag1.Reader(self.path) as reader:
            connections = [connection for connection in reader.connections if connection.topic == topic]
            yield from ((record_time, data) for _, record_time, data in reader.messages(connections))


class McapFile:
    """An MCAP file, the default rosbag2 storage of Jazzy."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read_topics(self) -> list[Topic]:
        """Return the topics in the index, or else those in the readable part of the file."""
        with suppress(*CORRUPTION_ERRORS), self.path.open("rb") as file:
            summary = SeekingReader(file).get_summary()
            if summary and summary.statistics and summary.schemas:
                message_counts = summary.statistics.channel_message_counts
                return [
                    Topic(channel.topic, schema.name, message_counts.get(channel.id, 0))
                    for channel in summary.channels.values()
                    if (schema := summary.schemas.get(channel.schema_id))
                ]
        message_types, topics = {}, []
        with suppress(*CORRUPTION_ERRORS):
            for record in self._read_records():
                if isinstance(record, records.Schema):
                    message_types[record.id] = record.name
                elif isinstance(record, records.Channel):
                    topics.append(Topic(record.topic, message_types.get(record.schema_id, ""), None))
        return topics

    def read_messages(self, topic: str) -> Iterator[RecordedMessage]:
        """Yield the messages of `topic` in the order of recording."""
        channel_topics = {}
        for record in self._read_records():
            if isinstance(record, records.Channel):
                channel_topics[record.id] = record.topic
            elif isinstance(record, records.Message) and channel_topics[record.channel_id] == topic:
                yield record.log_time, record.data

    def _read_records(self) -> Iterator[records.McapRecord]:
        with self.path.open("rb") as file:
            for record in StreamReader(file, emit_chunks=True).records:
                if not isinstance(record, records.Chunk):
                    yield record
                elif record.compression and record.uncompressed_size > MAX_RECORD_BYTES:
                    byte_count = record.uncompressed_size
                    raise ValueError(f"a chunk has {byte_count} bytes, over the limit of {MAX_RECORD_BYTES}")
                else:
                    yield from breakup_chunk(record)


class SqliteFile:
    """A SQLite file, the default rosbag2 storage of Humble."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read_topics(self) -> list[Topic]:
        """Return the topics, with counts only if the whole file is readable."""
        rows, message_counts = [], None
        with suppress(*CORRUPTION_ERRORS), self._connect() as database:
            rows = database.execute(
                "SELECT id, name, type FROM topics WHERE typeof(name) = 'text'"
            ).fetchall()
            message_counts = dict(
                database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id")
            )
        return [
            Topic(name, message_type, None if message_counts is None else message_counts.get(topic_id, 0))
            for topic_id, name, message_type in rows
        ]

    def read_messages(self, topic: str) -> Iterator[RecordedMessage]:
        """Yield the messages of `topic` in the order of recording."""
        condition = "topic_id IN (SELECT id FROM topics WHERE name = ?)"
        with self._connect() as database:
            query = f"SELECT timestamp, data FROM messages WHERE {condition} ORDER BY id"
            for record_time, data in database.execute(query, (topic,)):
                if not (isinstance(record_time, int) and isinstance(data, bytes)):
                    raise sqlite3.DataError("a row has the wrong column types")
                yield record_time, data
            # SQLite pads a partial last page with zeros, and reports no error if they are inside a blob.
            (page_size,) = database.execute("PRAGMA page_size").fetchone()
            if self.path.stat().st_size % page_size:
                raise sqlite3.DataError(f"the file size is not a multiple of the page size, {page_size}")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        # `immutable` creates no auxiliary files, but ignores the write-ahead log of a killed recorder.
        mode = "mode=ro" if Path(f"{self.path}-wal").exists() else "immutable=1"
        uri = f"{self.path.absolute().as_uri()}?{mode}"
        with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as database:
            database.execute("PRAGMA writable_schema = ON")  # also permits reading a truncated file
            yield database


Storage = Ros1File | McapFile | SqliteFile
ROSBAG2_STORAGES: dict[str, type[Storage]] = {".mcap": McapFile, ".db3": SqliteFile}
_STORAGES_BY_SIGNATURE: dict[bytes, type[Storage]] = {
    b"#ROSB": Ros1File,
    b"\x89MCAP": McapFile,
    b"SQLit": SqliteFile,
}


def detect_storage(path: Path) -> type[Storage] | None:
    """Return the reader for a file, by its signature or else its suffix.

    The signature has priority, because FFmpeg would decode a renamed bag's JPEG topics as one video.
    """
    signature = b""
    if path.is_file():
        with path.open("rb") as file:
            signature = file.read(5)
    return _STORAGES_BY_SIGNATURE.get(signature) or {**ROSBAG2_STORAGES, ".bag": Ros1File}.get(path.suffix)
