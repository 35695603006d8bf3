"""Everything a user can set. ROS parameters, command-line flags and the reference table come from here."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from utt_ros.errors import InputError
from utt_ros.tracking.geometry.rotation import AUTOMATIC_ROTATION

T = TypeVar("T")

# By the type of an option's default: the accepted types, and their description.
_ACCEPTED_TYPES: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool, np.bool_), "true or false"),
    int: ((Integral,), "an integer"),
    float: ((Real,), "a number"),
    str: ((str, PathLike), "a string"),
    tuple: ((tuple, list), "a list of strings"),
}


def _option(default: T, text: str, **limits: Any) -> T:
    return field(default=default, metadata={"help": text, **limits})


def _validate_type(name: str, value: Any, default_type: type) -> None:
    accepted_types, description = _ACCEPTED_TYPES[default_type]
    if (
        not isinstance(value, accepted_types)
        or (type(value) is bool and default_type is not bool)
        or (isinstance(value, tuple | list) and not all(isinstance(element, str) for element in value))
    ):
        raise InputError(f"{name} must be {description}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The tracker's options; the defaults are the tuned path. A `fixed` one cannot change while it runs."""

    model: str = _option(
        "light",
        "`light`, `full`, weights made by `utt train`, or a directory made by `utt bundle`.",
        fixed=True,
    )
    backend: str = _option(
        "auto",
        "What runs the networks. `auto` takes the first of `tensorrt`, `cuda` and `openvino` that can run.",
        choices=("auto", "tensorrt", "cuda", "openvino", "torch"),
        fixed=True,
    )
    detector: str = _option(
        "facebook/detr-resnet-50",
        "The key frames' detector: a `transformers` model's name or directory, or `none`.",
        fixed=True,
    )
    key_interval: int = _option(
        30, "Frames between key frames; a third as many while a close person is uncertain.", range=(1, 1000)
    )
    classes: tuple[str, ...] = _option(("person",), "The detector's labels to perceive.", fixed=True)
    new_track_score: float = _option(
        0.6,
        "The minimum score that starts a track. Lower finds more people, and more false ones.",
        range=(0.15, 1.0),
    )
    people_while_following: bool = _option(False, "List everyone else too while one target is followed.")
    reacquire_timeout: float = _option(
        30.0,
        "Seconds for which a lost target is looked for; then only a new selection ends `LOST`.",
        range=(0.0, 3600.0),
    )
    nearest_range: float = _option(
        8.0, "Metres within which `nearest` looks for someone, when there is depth.", range=(0.1, 100.0)
    )
    image_rotation_degrees: int = _option(
        AUTOMATIC_ROTATION,
        "The clockwise turn that makes the image upright; -1 takes it from the camera's pose, or else 0. "
        "Boxes stay in source pixels.",
        choices=(AUTOMATIC_ROTATION, 0, 90, 180, 270),
    )

    @property
    def key_detector(self) -> str | None:
        """`detector`, unless that is `none`."""
        return None if self.detector.lower() == "none" else self.detector

    def check_change(self, new: "Options") -> None:
        """Raise `InputError` unless a running tracker can change to the `new` options."""
        for name in (option.name for option in fields(Options) if option.metadata.get("fixed")):
            if getattr(new, name) != getattr(self, name):
                raise InputError(f"{name} cannot change while the networks are loaded")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, limits = getattr(self, option.name), option.metadata
            _validate_type(option.name, value, type(option.default))
            if "choices" in limits and value not in limits["choices"]:
                choices = ", ".join(map(str, limits["choices"]))
                raise InputError(f"{option.name} must be one of {choices}, not {value!r}")
            if "range" in limits and not limits["range"][0] <= value <= limits["range"][1]:
                low, high = limits["range"]
                raise InputError(f"{option.name} must be from {low} to {high}, not {value}")
        if not self.classes:
            raise InputError(f"classes must be a list of one or more labels, not {self.classes!r}")
