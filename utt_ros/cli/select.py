"""`utt select`: select the target of a running node."""

import argparse
import os

from utt_ros.cli.arguments import values
from utt_ros.errors import UttError

_EPILOG = """\
With --id, --box, --nearest or --perceive, it prints the node's response, and
exits 1 if the request is rejected.

With none of them, it opens the node's live image in the window of `utt demo`,
which needs a display. The selection persists after the window closes. A box
around a moving object is rejected unless it is finished while the node still
buffers that frame; clicking a person is quicker.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--id", type=values.parse_count, default=0, help="follow this track")
    selection.add_argument(
        "--box", type=values.parse_box, metavar="X,Y,W,H", help="follow the object in this box"
    )
    selection.add_argument("--nearest", action="store_true", help="follow the nearest person")
    selection.add_argument("--perceive", action="store_true", help="return to tracking everyone")
    parser.add_argument(
        "--node",
        default="/utt",
        metavar="NAME",
        help="the node's name, then the camera's if it has several, as in /utt/front (default: /utt)",
    )
    parser.add_argument(
        "--timeout",
        type=values.parse_positive_float,
        default=10.0,
        metavar="SECONDS",
        help="how long to wait for the node (default: 10)",
    )


def run_command(args: argparse.Namespace) -> int:
    from utt_ros.ros.process import open_ros_node
    from utt_ros.ros.tools.result_subscriber import ResultSubscriber
    from utt_ros.ros.tools.select_client import SelectTargetClient
    from utt_ros.ros.tools.window import SelectionWindow, has_display

    request = {"track_id": args.id, "box": args.box, "nearest": args.nearest, "perceive": args.perceive}
    if not any(request.values()) and not has_display():
        raise UttError(
            "there is no display to show the image on: specify --id, --box, --nearest or --perceive"
        )
    node_name = args.node.rstrip("/")
    with open_ros_node(f"utt_select_{os.getpid()}") as node:
        client = SelectTargetClient(node, node_name, args.timeout)
        if any(request.values()):
            print(client.select_target(**request))
        else:
            SelectionWindow(client).show_views(ResultSubscriber(node, node_name).generate_views(args.timeout))
    return 0
