"""`utt node`: run the ROS node. Slow imports are deferred, so that an early Ctrl-C exits cleanly."""

import argparse

from utt_ros.cli.arguments.ros import add_ros_arguments

_EPILOG = """\
docs/ros.md lists the topics and services, and docs/options.md the parameters.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add_ros_arguments(parser)


def run_command(args: argparse.Namespace) -> int:
    try:
        from utt_ros.ros.node.tracker_node import run_node

        run_node(args.ros_args)
    except BaseException as error:
        if not _is_interruption(error):  # Ctrl-C is the normal way to stop a node
            raise
    return 0


def _is_interruption(error: BaseException | None) -> bool:
    """Test whether `error` is a `KeyboardInterrupt`, or wraps one that arrived during an import."""
    if isinstance(error, ImportError | RuntimeError):
        return _is_interruption(error.__cause__ or error.__context__)
    return isinstance(error, KeyboardInterrupt)
