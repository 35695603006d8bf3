"""`utt play`: publish a video source on a ROS topic."""

import argparse
from contextlib import suppress

from utt_ros.cli.arguments import values
from utt_ros.cli.arguments.ros import add_ros_arguments

DEFAULT_FRAME_ID = "camera"
_EPILOG = """\
Images are bgr8, reliable, and stamped when sent. Those recorded on
NAME/compressed are published raw, on NAME. To rename a recorded topic, add
`--ros-args -r /recorded/name:=image`. Playback does not wait at a backward
step in the stamps, or at a gap of more than 10 seconds.

A recording's depth and calibration are published on `depth` and `camera_info`
if they have the image's frame_id; the recorded depth topic must have `depth`
in its name. To replay TF as well, use `ros2 bag play`.

No real webcam has been tested.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("source", help="any source of `utt track`, or a webcam as 0 or /dev/video0")
    parser.add_argument(
        "--topic",
        help="the output topic (default: image); also selects among a recording's image topics",
    )
    parser.add_argument(
        "--frame-id", default=DEFAULT_FRAME_ID, help="the images' frame_id (default: %(default)s)"
    )
    parser.add_argument(
        "--rate", type=values.parse_positive_float, metavar="HZ", help="override the video's frame rate"
    )
    parser.add_argument("--loop", action="store_true", help="restart the video when it ends")
    parser.add_argument("--wait", action="store_true", help="wait for a subscriber before starting")
    add_ros_arguments(parser)


def get_published_topic(topic: str | None) -> str:
    """Return the output topic for `--topic`. Images are published raw, even if recorded compressed."""
    return (topic or "image").removesuffix("/compressed")


def run_command(args: argparse.Namespace) -> int:
    with suppress(KeyboardInterrupt):  # the only way to stop a webcam or a loop
        from utt_ros.io.sources import open_playback
        from utt_ros.ros.process import open_ros_node
        from utt_ros.ros.tools.player import publish_frames

        frames = open_playback(args.source, topic=args.topic, loop=args.loop, rate=args.rate)
        with open_ros_node("utt_play", args.ros_args) as node:
            publish_frames(
                node, frames, topic=get_published_topic(args.topic), frame_id=args.frame_id, wait=args.wait
            )
    return 0
