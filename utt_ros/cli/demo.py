"""`utt demo`: run the node and the player, and show or record the result."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.cli.play import DEFAULT_FRAME_ID, get_published_topic
from utt_ros.errors import UttError
from utt_ros.files import validate_output_paths
from utt_ros.io.demo_clip import fetch_demo_clip

if TYPE_CHECKING:
    from utt_ros.ros.tools.result_subscriber import DebugView, ResultSubscriber

_DEFAULT_OUTPUT_PATH = Path("utt-demo.mp4")
_TERMINATION_TIMEOUT = 10  # seconds between SIGTERM and SIGKILL
_EPILOG = """\
It runs `utt node` and `utt play --loop` as separate processes, on this
computer only and in their own ROS domain, and prints the variables with which
another terminal can join them. A recording with depth shows distances.

The default source is vtest.avi, from PETS 2009. It is downloaded once, without
root, from the opencv-doc package of Debian or Ubuntu into ~/.cache/utt_ros.

window:
  click a person        follow them
  drag a box            follow its content; the image is paused during the
                        drag, and the tracker then catches up
  space                 track everyone
  q, Escape             quit

With --render, or without a display, it records 5 seconds of everyone, 5 of the
person nearest the center, and 5 of everyone again. It exits 1 if nobody comes
into view.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("source", nargs="?", help="any source of `utt play` (default: a clip of people)")
    parser.add_argument("--topic", metavar="NAME", help="which of a recording's image topics to play")
    parser.add_argument(
        "--render",
        type=Path,
        metavar="FILE.mp4",
        help=f"write a video instead of opening a window (default with no display: {_DEFAULT_OUTPUT_PATH})",
    )
    parser.add_argument(
        "--stationary",
        action="store_true",
        help="assume a stationary camera, and show speeds if the recording has depth",
    )
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    from utt_ros.io.sources import open_playback
    from utt_ros.ros.node.parameters import format_ros_arguments
    from utt_ros.ros.process import open_ros_node
    from utt_ros.ros.tools.result_subscriber import ResultSubscriber
    from utt_ros.ros.tools.scripted_demo import record_scripted_demo
    from utt_ros.ros.tools.select_client import SelectTargetClient
    from utt_ros.ros.tools.window import SelectionWindow, has_display
    from utt_ros.ros.transport import isolate_ros_domain

    ros_arguments = format_ros_arguments(parse_options(args))
    if args.stationary:
        ros_arguments += ["--param", f"fixed_frame:={DEFAULT_FRAME_ID}"]
    source = args.source or str(fetch_demo_clip())
    next(open_playback(source, topic=args.topic))  # validate the source before the model loads
    topic_arguments = ["--topic", args.topic] if args.topic else []
    output_path = args.render or (None if has_display() else _DEFAULT_OUTPUT_PATH)
    validate_output_paths(inputs=[Path(source)], outputs=[output_path])
    print(
        "To join from another terminal: export",
        *(f"{name}={value}" for name, value in isolate_ros_domain().items()),
        flush=True,
    )
    with (
        _run_subprocess(
            "node", "--ros-args", "-r", f"image:={get_published_topic(args.topic)}", *ros_arguments
        ) as node_process,
        _run_subprocess("play", *topic_arguments, "--loop", "--wait", "--", source) as player_process,
        open_ros_node("utt_demo") as node,
    ):
        views = _poll_views(ResultSubscriber(node), node=node_process, player=player_process)
        if output_path:
            record_scripted_demo(filter(None, views), SelectTargetClient(node), output_path)
        else:
            SelectionWindow(SelectTargetClient(node)).show_views(views)
    if output_path:
        print(f"Wrote {output_path.absolute()}")
    return 0


@contextmanager
def _run_subprocess(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Start `utt` with `arguments`, and terminate it when the block exits."""
    process = subprocess.Popen([sys.executable, "-m", "utt_ros.cli", *arguments])
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_TERMINATION_TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _poll_views(
    subscriber: "ResultSubscriber", **processes: subprocess.Popen[bytes]
) -> Iterator["DebugView | None"]:
    """Yield the newest view, or None if there is no new one. Raise `UttError` once any process exits."""
    while True:
        for name, process in processes.items():
            if process.poll() is not None:
                raise UttError(f"the {name} exited with status {process.returncode}")
        yield subscriber.poll_view()
