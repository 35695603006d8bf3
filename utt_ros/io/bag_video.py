"""Read one image or video topic of a recording as a video."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from utt_ros.errors import UttError
from utt_ros.io.bag import Bag
from utt_ros.io.bag_messages import IMAGE_MESSAGE_TYPES, deserialize_image_message, get_frame_id
from utt_ros.io.messages import Decoder, FrameError
from utt_ros.io.messages.video_packets import find_video_codec
from utt_ros.io.recorded_packets import decode_recorded_packets
from utt_ros.io.topic_names import is_depth_topic
from utt_ros.io.video_frames import DEFAULT_FPS, PendingFrame, VideoFrame, decode_frame_range

_TRANSPORT_SUFFIXES = ("", "/compressed", "/ffmpeg", "/foxglove")  # that image_transport appends to a topic
_RATE_SAMPLE_COUNT = 16  # messages from which the frame rate is estimated


def get_image_topics(bag: Bag) -> dict[str, str]:
    """Map each image topic to its message type. Raises `UttError` if there is none."""
    if not bag.topics:
        raise UttError(f"{bag.path} has no readable message: it is empty, corrupt or not a bag")
    message_types = {
        topic.name: topic.message_type
        for topic in bag.topics
        if topic.message_type in IMAGE_MESSAGE_TYPES and not topic.name.endswith("/compressedDepth")
    }
    if not message_types:
        raise UttError(
            f"{bag.path} has no image topics, only {', '.join(sorted({topic.name for topic in bag.topics}))}"
        )
    return message_types


def get_default_topic(bag: Bag) -> str | None:
    """Return the only image topic, or else the only one that is not named as depth, if there is one."""
    names = list(get_image_topics(bag))
    names = [name for name in names if not is_depth_topic(name)] or names
    return names[0] if len(names) == 1 else None


class BagVideo:
    """A `VideoSource` for `topic`, which may be None if the bag has a default topic."""

    def __init__(self, bag: Bag, topic: str | None = None) -> None:
        self.files, self._bag = bag.files, bag
        self.topic, self._message_type = _select_topic(bag, topic)
        self.name = f"{self.topic} of {bag.path}"
        self.start_time = 0.0  # seconds; the first message's stamp, the origin of the frame stamps
        self.frame_id = ""
        message_counts = [entry.message_count for entry in bag.topics if entry.name == self.topic]
        self.frame_count = None if None in message_counts else sum(filter(None, message_counts))
        samples: list[tuple[float, str | None]] = []
        with suppress(UttError):  # `read_frames` reports it
            for stamp, message in islice(self._read_stamped_messages(), _RATE_SAMPLE_COUNT):
                samples.append((stamp, find_video_codec(getattr(message, "format", ""))))
        self._codec = next((codec for _, codec in samples if codec), None)
        stamps = [stamp for stamp, _ in samples]
        intervals = np.diff(sorted(stamps) if self._codec else stamps)  # B-frames are recorded out of order
        period = float(np.median(intervals)) if len(intervals) else 0
        self.fps = 1 / period if period > 0 else DEFAULT_FPS

    def read_frames(self, start: int = 1, stop: int | None = None) -> Iterator[VideoFrame]:
        """Yield frames `start` to `stop` inclusive, then raise `UttError` if any was invalid or missing."""
        messages = self._read_stamped_messages()
        pending_frames = (
            decode_recorded_packets(messages, self._codec) if self._codec else _defer_decoding(messages)
        )
        return decode_frame_range(self.name, pending_frames, start, stop)

    def _read_stamped_messages(self) -> Iterator[tuple[float, Any]]:
        """Yield the seconds since the first message, and the message or its `FrameError`.

        The time follows the header stamps, including discontinuities. While they are zero or constant, it
        advances with the recording time.
        """
        first_time, last_stamp, offset = None, 0, 0
        for record_time, data in self._bag.read_messages(self.topic):
            try:
                stamp, message = deserialize_image_message(
                    data, self._message_type, is_ros1=self._bag.is_ros1
                )
            except FrameError as error:
                stamp, message = 0, error
            if stamp not in (0, last_stamp):
                last_stamp, offset = stamp, stamp - record_time
            if first_time is None:
                first_time = record_time + offset
                self.start_time, self.frame_id = first_time / 1e9, get_frame_id(message)
            yield (record_time + offset - first_time) / 1e9, message


def _defer_decoding(messages: Iterator[tuple[float, Any]]) -> Iterator[PendingFrame]:
    decoder = Decoder()
    for stamp, message in messages:
        yield stamp, message if isinstance(message, FrameError) else partial(decoder, message)


def _select_topic(bag: Bag, requested_topic: str | None) -> tuple[str, str]:
    """Return a topic and its message type. A base topic also matches its image_transport subtopics."""
    message_types = get_image_topics(bag)
    if requested_topic is None and (default_topic := get_default_topic(bag)):
        return default_topic, message_types[default_topic]
    base_topic = (requested_topic or "").strip("/")
    for name in (f"{root}{base_topic}{suffix}" for suffix in _TRANSPORT_SUFFIXES for root in ("/", "")):
        if requested_topic and name in message_types:
            return name, message_types[name]
    reason = f"no image topic {requested_topic}" if requested_topic else "several image topics"
    raise UttError(f"{bag.path} has {reason}; choose with --topic from {', '.join(sorted(message_types))}")
