"""The `--ros-args` flag. This module must not import NumPy, so that `utt node` starts quickly."""

import argparse


def add_ros_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--ros-args`, which passes all later arguments to ROS."""
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings and parameters")
