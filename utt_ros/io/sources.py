"""Open a video, a directory of frames, a recording, a network stream or a webcam."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2

from utt_ros.boxes import Array, Image
from utt_ros.errors import UttError
from utt_ros.io.bag import Bag, find_bag_files
from utt_ros.io.bag_geometry import BagGeometry, CameraInfoFields
from utt_ros.io.bag_video import BagVideo, get_image_topics
from utt_ros.io.ffmpeg import open_url
from utt_ros.io.network_stream import NetworkStream
from utt_ros.io.urls import is_url
from utt_ros.io.video import Video
from utt_ros.io.video_file import VideoFile
from utt_ros.io.video_frames import VideoSource

_MAX_DELAY_SECONDS = 10.0  # a longer stamp interval is a clock step, and is replaced by one frame period


class PlaybackFrame(NamedTuple):
    """One frame of playback. Only a recording provides `depth` and `camera_info`."""

    delay: float  # seconds to wait before the image
    image: Image
    depth: Array | None = None
    camera_info: CameraInfoFields | None = None


Playback = Iterator[PlaybackFrame]


def open_video_source(source: str | Path, topic: str | None) -> VideoSource:
    """Open any source except a webcam. `topic` selects among the image topics of a recording."""
    if not is_url(str(source)) and find_bag_files(Path(source)):
        return BagVideo(Bag(Path(source)), topic)
    if topic:
        raise UttError(f"--topic {topic} applies only to a recording, and this source is not one")
    return _open_network_source(str(source)) if is_url(str(source)) else Video(source)


def open_playback(
    source: str, *, topic: str | None = None, loop: bool = False, rate: float | None = None
) -> Playback:
    """Open `source` for playback in real time, or raise `UttError` before the first frame.

    `rate` (Hz) does not apply to a live source. `topic` selects among several image topics of a recording.
    """
    path = Path(f"/dev/video{source}" if source.isdecimal() and not Path(source).exists() else source)
    video: VideoSource
    if is_url(source):
        video = _open_network_source(source)
    elif path.is_char_device():
        return _read_webcam_frames(_open_webcam(path), path)
    elif find_bag_files(path):
        bag = Bag(path)
        bag_video = BagVideo(bag, topic if len(get_image_topics(bag)) > 1 else None)
        return _pace_frames(bag_video, loop, rate, partial(BagGeometry, bag, bag_video))
    else:
        video = Video(path)
    if isinstance(video, NetworkStream):
        return (PlaybackFrame(0.0, image) for _, _, image in video.read_frames())
    return _pace_frames(video, loop, rate)


def _open_network_source(url: str) -> VideoSource:
    """Open a live stream, or a file if the HTTP response has a Content-Length."""
    container = open_url(url)
    if url.lower().startswith("http") and (container.size or 0) > 0:
        container.close()
        return VideoFile(url)
    return NetworkStream(url, container)


def _pace_frames(
    video: VideoSource,
    loop: bool,
    rate: float | None,
    open_geometry: Callable[[], BagGeometry | None] = lambda: None,
) -> Playback:
    while True:
        previous_stamp, geometry = -1 / video.fps, open_geometry()
        for _, stamp, image in video.read_frames():
            interval = stamp - previous_stamp
            delay = interval if 0 < interval <= _MAX_DELAY_SECONDS else 1 / video.fps
            depth, camera_info = (
                (geometry.read_depth(stamp), geometry.read_camera_info(stamp)) if geometry else (None, None)
            )
            yield PlaybackFrame(1 / rate if rate else delay, image, depth, camera_info)
            previous_stamp = stamp
        if not loop:
            return


def _open_webcam(device: Path) -> cv2.VideoCapture:
    device.open("rb").close()  # raises with the cause, which is usually a missing permission
    capture = cv2.VideoCapture(str(device), cv2.CAP_V4L2)
    if not capture.isOpened():
        raise UttError(f"{device} is not a camera, or is in use")
    return capture


def _read_webcam_frames(capture: cv2.VideoCapture, device: Path) -> Playback:
    while True:
        has_frame, image = capture.read()
        if not has_frame:
            raise UttError(f"{device} has stopped sending frames")
        yield PlaybackFrame(0.0, image)
