"""The node's parameters: the tracker's options, and those that only a node has."""

import re
from dataclasses import dataclass, field
from typing import TypeVar

from utt_ros.errors import UttError
from utt_ros.tracking import Options

_CAMERA_NAME_PATTERN = re.compile(r"[A-Za-z]\w*", re.ASCII)

T = TypeVar("T")


def _declare_read_only(default: T, help_text: str) -> T:
    return field(default=default, metadata={"help": help_text, "read_only": True})


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    """A field that is `read_only` is read once, when the process starts."""

    autostart: bool = _declare_read_only(True, "Configure and activate without a lifecycle manager.")
    cameras: tuple[str, ...] = _declare_read_only(("",), "A name for each camera, which prefixes its topics.")
    enable_camera_handover: bool = _declare_read_only(
        False, "Follow one person from one of `cameras` to another, under one ID."
    )
    fixed_frame: str = _declare_read_only(
        "", "The TF frame of positions and velocities: `odom`, or a stationary camera's own."
    )
    ground_frame: str = _declare_read_only(
        "", "A TF frame whose z = 0 is the ground. With it, people get positions without depth."
    )
    target_frame: str = _declare_read_only(
        "utt_target", "The TF frame that is sent with `~/target_pose`; empty for none."
    )
    gallery_directory: str = _declare_read_only(
        "", "Where `save_target` stores people. If empty, `utt_gallery` in `$ROS_HOME` or `~/.ros`."
    )
    max_rate: float = field(
        default=0.0,
        metadata={
            "help": "Maximum frames per second for each camera; 0 for no limit.",
            "range": (0.0, 1000.0),
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        names = list(self.cameras)
        if names != [""] and not (names and all(map(_CAMERA_NAME_PATTERN.fullmatch, names))):
            raise UttError(f"cameras must be names of letters, digits and _, such as front, not {names}")
        if len(set(names)) < len(names):
            raise UttError(f"cameras contains a duplicate name: {names}")
