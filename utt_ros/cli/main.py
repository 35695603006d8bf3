"""Dispatch to a subcommand, and report its expected errors as one line on standard error."""

import argparse
import math
import os
import re
import signal
import sys
import time
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from itertools import takewhile
from typing import Any, NoReturn

from utt_ros.errors import UttError
from utt_ros.io.urls import redact_arguments

COMMANDS = {
    "track": "Track every person in a video, a recording or a stream, or follow one box.",
    "node": "Run the ROS 2 node.",
    "play": "Publish a video, a recording, a stream or a webcam on a ROS topic.",
    "select": "Select the target of a running node.",
    "demo": "Run the player and the node, and show the result.",
    "label": "Pre-label a recording with the tracker, for correction in a labelling tool.",
    "train": "Train a model.",
    "eval": "Score the tracker on labelled sequences.",
    "export": "Compile the networks for this computer ahead of time.",
    "bundle": "Copy a model and its dependencies to a directory, for offline use.",
    "doctor": "Check the installation, the GPU and the camera, and suggest remedies.",
    "bench": "Time each stage of a frame on this computer.",
}
_ROS_MODULES = {"rclpy", "rcl_interfaces", "builtin_interfaces", "sensor_msgs", "utt_ros.msg", "utt_ros.srv"}
_INTERRUPTED_EXIT_STATUS = 128 + signal.SIGINT
_OTHER_TERMINATION_SIGNALS = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)
_SIGNAL_DEBOUNCE_SECONDS = 2.0  # one Ctrl-C can arrive twice, from the terminal and from the parent process
_EPILOG = """\
`utt COMMAND --help` is the complete reference of a command. node, play,
select, demo and doctor need ROS 2.

A failure prints one line with its cause, and exits non-zero. An output file
appears only when it is complete, never replaces an input, and keeps the mode
of a file that it replaces. Until then it is NAME.utt-unfinished.SUFFIX. Only
SIGKILL or a crash leaves that file, and the next run removes it. New files in
~/.cache/utt_ros are readable only by their owner.
"""


class _ArgumentParser(argparse.ArgumentParser):
    """Reports errors as one line, with the credentials of URLs in `argv` redacted."""

    def __init__(self, argv: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **kwargs)
        self._argv = argv
        self._negative_number_matcher = re.compile(r"-\.?\d")  # `-5,0,40,90` is a box, not a flag

    def reject_misspelled_flags(self, arguments: Sequence[str]) -> None:
        """Exit with a suggestion if an unknown flag before `--ros-args` or `--` resembles a known one."""
        flags = self._option_string_actions
        for argument in takewhile(lambda argument: argument not in ("--ros-args", "--"), arguments):
            name = argument.partition("=")[0]
            if (
                name.startswith("--")
                and name not in flags
                and (matches := get_close_matches(name.lower(), flags, 1))
            ):
                self.error(f"there is no option {name}; did you mean {matches[0]}?")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {redact_arguments(message, self._argv)}\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    name = _create_command_parser(arguments).parse_args(arguments[:1]).command
    command = import_module(f"utt_ros.cli.{name}")
    parser = _ArgumentParser(arguments, prog=f"utt {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    parser.reject_misspelled_flags(arguments[1:])
    args = parser.parse_args(arguments[1:])
    try:
        return int(command.run_command(args))
    except KeyboardInterrupt:
        return _INTERRUPTED_EXIT_STATUS
    except ModuleNotFoundError as error:
        if error.name not in _ROS_MODULES:
            raise
        cause = f"{error.name} is missing: source ROS 2 and a workspace with utt_ros built, or use ./run"
    except (UttError, OSError) as error:
        cause = " ".join(str(error).splitlines())
    print(f"{parser.prog}: {redact_arguments(cause, arguments)}", file=sys.stderr)
    return 1


def _create_command_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _ArgumentParser(argv, prog="utt", description="The Unified Transformer Tracker.", epilog=_EPILOG)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def console() -> int:
    """Run `main` with termination signals raising `KeyboardInterrupt`, even in a shell's background job."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")  # its warnings duplicate this package's errors
    last_signal_time = -math.inf

    def raise_keyboard_interrupt(*_: object) -> None:
        nonlocal last_signal_time
        if time.monotonic() - last_signal_time > _SIGNAL_DEBOUNCE_SECONDS:
            last_signal_time = time.monotonic()
            raise KeyboardInterrupt

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, raise_keyboard_interrupt)
    for signal_number in _OTHER_TERMINATION_SIGNALS:
        if signal.getsignal(signal_number) == signal.SIG_DFL:  # `nohup` ignores SIGHUP
            signal.signal(signal_number, raise_keyboard_interrupt)
    return main()
