"""What the tracker reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class State(IntEnum):
    """How far a box can be trusted. The values are those of the ROS message."""

    TRACKED = 1  # located in this frame
    PREDICTED = 2  # briefly hidden; the box is extrapolated
    LOST = 3  # the selected target is gone; the box is its last


class Mode(IntEnum):
    """The values are those of the ROS message."""

    PERCEIVE = 0
    FOLLOW = 1


class TargetState(IntEnum):
    """Why the selected target is or is not `TRACKED`. The values are those of the ROS message."""

    NO_TARGET = 0  # perceiving
    FOLLOWING = 1  # TRACKED
    OCCLUDED = 2  # briefly unobserved, or behind someone who is still there
    SEARCHING = 3  # nothing in view could be the target
    AMBIGUOUS = 4  # something could be, but its probability is too low
    TIMED_OUT = 5  # `reacquire_timeout` has passed
    IMAGE_INVALID = 6  # the image is blank or frozen


class ImageState(IntEnum):
    """Whether an image can show the present scene."""

    LIVE = 0
    REPEATED = 1  # identical to the previous image, as from a simulator or a still; it is tracked
    FROZEN = 2  # identical although the camera has moved; nothing is TRACKED
    BLANK = 3

    @property
    def is_valid(self) -> bool:
        """Whether anything in the image can be `TRACKED`."""
        return self not in (ImageState.BLANK, ImageState.FROZEN)


@dataclass(frozen=True)
class TargetStatus:
    """The state of the selected target in one frame."""

    state: TargetState = TargetState.NO_TARGET
    track_id: int = 0
    probability: float = 0.0  # that the reported box, or else the best candidate, is the target
    candidate_ids: tuple[int, ...] = ()  # when AMBIGUOUS, the people who could be; selecting one resolves it
    target_name: str = ""  # empty unless saved or loaded


class Box(NamedTuple):
    """Top-left corner and size in source pixels, clipped to the image."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Motion:
    """What a track's velocity says about its movement over the ground."""

    velocity_covariance: tuple[float, ...]  # 3 x 3, row by row
    is_moving: bool
    heading: tuple[float, ...] | None  # a horizontal unit vector: the way it last moved, if it has
    heading_variance: float  # radians squared; infinite without a heading


@dataclass(frozen=True)
class Track:
    """One object in one frame."""

    id: int
    state: State
    label: str
    score: float  # the probability that the box is on a real object or, for the target, on the target
    box: Box
    truncated: bool  # the box meets the image's edge
    last_seen: float  # the stamp of the last frame in which it was TRACKED
    bearing: float | None = None  # radians from the optical axis, left positive in the upright view
    # Metres: in the fixed frame if the image came with the camera's pose, and otherwise in the optical one.
    position: tuple[float, ...] | None = None  # x, y and z of the center of the visible surface
    position_covariance: tuple[float, ...] | None = None  # 3 x 3, row by row
    velocity: tuple[float, ...] | None = None  # only in the fixed frame
    motion: Motion | None = None  # with `velocity`
    distance: float | None = None  # metres from the camera, with `position`
    size: tuple[float, ...] | None = None  # width and height in metres of what is visible, with `position`
    direction: tuple[float, ...] | None = None  # a unit vector to the box's center, in the optical frame

    def predict_position(self, duration: float) -> tuple[float, ...] | None:
        """Return the position after `duration` seconds, or None while the velocity is unknown."""
        if self.position is None or self.velocity is None or self.motion is None:
            return None
        duration *= self.motion.is_moving
        return tuple(
            start + duration * rate for start, rate in zip(self.position, self.velocity, strict=True)
        )


@dataclass(frozen=True)
class Tracks:
    """The objects of one frame, as a sequence, with the mode in which they were found."""

    objects: tuple[Track, ...] = ()
    mode: Mode = Mode.PERCEIVE
    selected_id: int = 0  # 0 when perceiving
    all_people: bool = True  # false when only the target is listed
    target_status: TargetStatus = TargetStatus()
    image_state: ImageState = ImageState.LIVE
    stamp_jump: float = 0.0  # seconds from the previous stamp, if that was a clock jump and not elapsed time
    up_direction: tuple[float, ...] | None = None  # a unit vector in the frame of positions, given intrinsics

    def __iter__(self) -> Iterator[Track]:
        return iter(self.objects)

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, index: int) -> Track:
        return self.objects[index]
