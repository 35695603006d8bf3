"""Read the depth and the calibration that belong to an image topic of a recording."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from math import inf
from typing import Any

from utt_ros.boxes import Array
from utt_ros.errors import UttError
from utt_ros.io.bag import Bag
from utt_ros.io.bag_messages import IMAGE_MESSAGE_TYPES, deserialize_image_message, get_frame_id
from utt_ros.io.bag_video import BagVideo
from utt_ros.io.messages import FrameError, decode_depth
from utt_ros.io.topic_names import is_depth_topic, is_rectified_topic

CameraInfoFields = dict[str, Any]  # the ROS 2 `CameraInfo` fields except `header`; `roi` is a nested dict

_ROI_FIELDS = ("x_offset", "y_offset", "height", "width", "do_rectify")
_END_OF_STREAM = (inf, None)


class BagGeometry:
    """A forward-only reader of the topics with the `frame_id` of `video`. This excludes unaligned depth."""

    def __init__(self, bag: Bag, video: BagVideo) -> None:
        self._video = video
        depth_topics = {
            topic.name: topic.message_type
            for topic in bag.topics
            if topic.message_type in IMAGE_MESSAGE_TYPES and is_depth_topic(topic.name)
        }
        camera_info_topics = {
            topic.name: topic.message_type
            for topic in bag.topics
            if topic.message_type == "sensor_msgs/msg/CameraInfo"
        }
        self._depth_cursor, self._camera_info_cursor = (
            _open_cursor(bag, video, topics) for topics in (depth_topics, camera_info_topics)
        )

    def read_depth(self, stamp: float) -> Array | None:
        """Return the depth nearest to the video's `stamp`, if it is valid and within one frame period."""
        time = self._video.start_time + stamp
        depth_time, message = self._depth_cursor.advance_to(time)
        with suppress(FrameError):
            if abs(depth_time - time) <= 1 / self._video.fps:
                return decode_depth(message)
        return None

    def read_camera_info(self, stamp: float) -> CameraInfoFields | None:
        """Return the calibration nearest to `stamp`. For a rectified topic, K is taken from P."""
        _, camera_info = self._camera_info_cursor.advance_to(self._video.start_time + stamp)
        if camera_info is None:
            return None
        values = {name.lower(): value for name, value in vars(camera_info).items()}  # ROS 1 has D, K, R and P
        fields = {
            name: values[name] for name in ("height", "width", "distortion_model", "binning_x", "binning_y")
        }
        fields |= {name: values[name].tolist() for name in "dkrp"}
        if is_rectified_topic(self._video.topic) and fields["p"][0]:
            fields |= {"k": values["p"].reshape(3, 4)[:, :3].ravel().tolist(), "d": []}
        return fields | {"roi": {name: getattr(camera_info.roi, name) for name in _ROI_FIELDS}}


class _MessageCursor:
    """A forward-only cursor over stamped messages."""

    def __init__(self, messages: Iterator[tuple[float, Any]]) -> None:
        self._messages = messages
        self.current_entry: tuple[float, Any] = next(messages, _END_OF_STREAM)
        self._next_entry: tuple[float, Any] = next(messages, _END_OF_STREAM)

    def advance_to(self, time: float) -> tuple[float, Any]:
        """Return the stamp and the message nearest to `time` (seconds), or infinity and None."""
        while self._next_entry is not _END_OF_STREAM and abs(self._next_entry[0] - time) <= abs(
            self.current_entry[0] - time
        ):
            self.current_entry, self._next_entry = self._next_entry, next(self._messages, _END_OF_STREAM)
        return self.current_entry


def _open_cursor(bag: Bag, video: BagVideo, topics: dict[str, str]) -> _MessageCursor:
    """Open the topic with the `frame_id` of `video` whose name is most similar to `video.topic`."""
    names = topics.keys() - {video.topic}
    for name in get_close_matches(video.topic, names, n=len(names) + 1, cutoff=0):
        cursor = _MessageCursor(_read_valid_messages(bag, name, topics[name]))
        if (
            cursor.current_entry is not _END_OF_STREAM
            and get_frame_id(cursor.current_entry[1]) == video.frame_id
        ):
            return cursor
    return _MessageCursor(iter(()))


def _read_valid_messages(bag: Bag, topic: str, message_type: str) -> Iterator[tuple[float, Any]]:
    with suppress(UttError):  # `BagVideo` reports a corrupt file
        for record_time, data in bag.read_messages(topic):
            with suppress(FrameError):
                stamp, message = deserialize_image_message(data, message_type, is_ros1=bag.is_ros1)
                yield (stamp or record_time) / 1e9, message
