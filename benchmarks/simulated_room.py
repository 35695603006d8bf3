"""A rendered room with a pillar, three walking cut-outs, and a differential-drive robot with a depth camera.

The fixed frame has z up, and the room's center at its origin. Lengths are in meters, and times in seconds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from utt_ros.boxes import Array, Image

WIDTH, HEIGHT, FOCAL_LENGTH, CAMERA_HEIGHT = 480, 360, 290.0, 1.0
ROOM_HALF_SIZE, ROOM_HEIGHT = np.array([7.0, 5.5]), 3.0
PILLAR_CENTER, PILLAR_RADIUS = np.array([0.0, -2.0]), 0.3
DEPTH_NOISE = 0.004  # standard deviation at 1 m; it grows with the square of the range, as in stereo
MAX_ACCELERATION = np.array([2.0, 4.0])  # m/s² and rad/s²
TEXELS_PER_METER = 40

_RAY_X = ((np.arange(WIDTH) - WIDTH / 2) / FOCAL_LENGTH).astype(np.float32)  # per meter of depth
_RAY_Y = ((np.arange(HEIGHT) - HEIGHT / 2) / FOCAL_LENGTH).astype(np.float32)[:, None]
_NOISE = cv2.resize(np.random.default_rng(0).uniform(0.92, 1.05, (40, 40, 1)).repeat(3, 2), (400, 400))
_TILES = 0.9 + 0.1 * ((np.indices((400, 400)) // TEXELS_PER_METER).sum(0) % 2)[..., None]
_FLOOR_TEXTURE = (_NOISE * _TILES * (125, 145, 160)).astype(np.uint8)
_WALL_TEXTURE = (_NOISE * (205, 200, 190)).astype(np.uint8)
_PILLAR_COLOR, _CEILING_COLOR = np.array([90, 120, 170]), (225, 225, 225)


class Person(NamedTuple):
    """A BGRA cut-out that always faces the camera. It walks through `waypoints`: rows of time, x and y."""

    cutout: Image
    height: float
    waypoints: Array

    def get_position(self, time: float) -> Array:
        return np.array([np.interp(time, self.waypoints[:, 0], self.waypoints[:, axis]) for axis in (1, 2)])


@dataclass
class Robot:
    """The camera is above the middle of the axle, and faces forward."""

    position: Array
    yaw: float
    velocity: Array  # m/s forward, and rad/s to the left

    def apply_command(self, command: Array, duration: float) -> None:
        """Approach the velocity `command` within `MAX_ACCELERATION`, and move for `duration` seconds."""
        max_change, previous_velocity = MAX_ACCELERATION * duration, self.velocity
        self.velocity = command.clip(previous_velocity - max_change, previous_velocity + max_change)
        distance, angle = (previous_velocity + self.velocity) / 2 * duration
        heading = self.yaw + angle / 2
        self.position = self.position + distance * np.array([np.cos(heading), np.sin(heading)])
        self.yaw += angle


class CameraFrame(NamedTuple):
    image: Image
    depth: Array  # float32
    person_indices: Array  # the index of the person at each pixel, or -1


def render_frame(robot: Robot, people: list[Person], time: float, random: np.random.Generator) -> CameraFrame:
    forward, right = np.array(
        [[np.cos(robot.yaw), np.sin(robot.yaw)], [np.sin(robot.yaw), -np.cos(robot.yaw)]]
    )
    rays = forward + _RAY_X[:, None] * right  # (WIDTH, 2), per meter of depth
    image, depth = _render_room(robot.position, rays)
    _render_pillar(image, depth, PILLAR_CENTER - robot.position, rays)
    person_indices = np.full(depth.shape, -1)
    for index, person in enumerate(people):
        offset = person.get_position(time) - robot.position
        person_indices[_render_person(image, depth, person, offset @ forward, offset @ right)] = index
    depth += random.standard_normal(depth.shape, np.float32) * DEPTH_NOISE * depth**2
    return CameraFrame(cv2.add(image, random.integers(0, 6, image.shape, np.uint8)), depth, person_indices)


def _sample_texture(texture: Image, x: Array, y: Array) -> Image:
    columns, rows = (np.float32(values * TEXELS_PER_METER) for values in np.broadcast_arrays(x, y))
    return cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _render_room(origin: Array, rays: Array) -> tuple[Image, Array]:
    wall_depth = (abs(np.copysign(ROOM_HALF_SIZE, rays) - origin) / abs(rays).clip(1e-9)).min(1)
    wall_z = CAMERA_HEIGHT - _RAY_Y * wall_depth
    image = _sample_texture(_WALL_TEXTURE, (origin + wall_depth[:, None] * rays).sum(1), wall_z)
    plane_depth = np.where(_RAY_Y > 0, CAMERA_HEIGHT, ROOM_HEIGHT - CAMERA_HEIGHT) / abs(_RAY_Y).clip(1e-6)
    depth = np.float32(np.minimum(wall_depth, plane_depth))
    floor = _sample_texture(_FLOOR_TEXTURE, *(origin[axis] + depth * rays[:, axis] for axis in (0, 1)))
    image[wall_z < 0], image[wall_z > ROOM_HEIGHT] = floor[wall_z < 0], _CEILING_COLOR
    return image, depth


def _render_pillar(image: Image, depth: Array, center: Array, rays: Array) -> None:
    lengths = np.linalg.norm(rays, axis=1)
    center_distances = rays @ center / lengths
    half_chord = np.sqrt((PILLAR_RADIUS**2 - center @ center + center_distances**2).clip(0))
    pillar_depth = np.where(
        (half_chord > 0) & (center_distances > 0), (center_distances - half_chord) / lengths, np.inf
    )
    rows, columns = np.nonzero(pillar_depth < depth)
    image[rows, columns] = _PILLAR_COLOR * (0.6 + 0.4 * half_chord[columns, None] / PILLAR_RADIUS)
    depth[rows, columns] = pillar_depth[columns]


def _render_person(
    image: Image, depth: Array, person: Person, forward_offset: float, right_offset: float
) -> Array:
    """Draw `person` at the given offsets from the camera, and return the mask of their visible pixels."""
    if forward_offset <= 0:
        return np.zeros(depth.shape, bool)
    scale = FOCAL_LENGTH / forward_offset * person.height / len(person.cutout)
    left = WIDTH / 2 + FOCAL_LENGTH * right_offset / forward_offset - scale * person.cutout.shape[1] / 2
    top = HEIGHT / 2 + FOCAL_LENGTH * (CAMERA_HEIGHT - person.height) / forward_offset
    layer = cv2.warpAffine(person.cutout, np.array([[scale, 0, left], [0, scale, top]]), (WIDTH, HEIGHT))
    is_visible = (layer[..., 3] > 127) & (forward_offset < depth)
    image[is_visible], depth[is_visible] = layer[is_visible, :3], forward_offset
    return is_visible
