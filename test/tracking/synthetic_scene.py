"""A rendered room with known geometry: a floor, a far wall, and upright textured planes.

The fixed frame has x forward, y left and z up, in metres.
"""

import json
from typing import NamedTuple

import cv2
import numpy as np

from utt_ros.tracking import Intrinsics

WIDTH, HEIGHT = 424, 318
INTRINSICS = Intrinsics(260.0, 260.0, (WIDTH - 1) / 2, (HEIGHT - 1) / 2)
WALL_X, CAMERA_HEIGHT, PERSON_HEIGHT = 9.0, 1.0, 1.75
_RAYS = np.dstack(
    [
        *np.meshgrid(
            (np.arange(WIDTH) - INTRINSICS.cx) / INTRINSICS.fx,
            (np.arange(HEIGHT) - INTRINSICS.cy) / INTRINSICS.fy,
        ),
        np.ones((HEIGHT, WIDTH)),
    ]
).astype(np.float32)
_BACKGROUND_TEXTURE = cv2.resize(
    np.random.default_rng(0).integers(120, 190, (60, 60, 1), np.uint8).repeat(3, 2), (600, 600)
)


class TexturedPlane(NamedTuple):
    """An upright plane that faces along -x. `texture` is BGRA."""

    texture: np.ndarray
    x: float
    y: float
    height: float = PERSON_HEIGHT


def create_post(x, y, width):
    """Return an opaque plane that is 3 m high and `width` metres wide."""
    return TexturedPlane(np.full((300, round(100 * width), 4), (40, 70, 110, 255), np.uint8), x, y, 3.0)


def extract_person_cutouts(stills_directory):
    """Yield a BGRA image of each upright person who has a single polygon, tallest first."""
    labels = json.loads((stills_directory / "annotations.json").read_text())
    file_names = {image["id"]: image["file_name"] for image in labels["images"]}
    person_id = next(category["id"] for category in labels["categories"] if category["name"] == "person")
    annotations = [
        annotation
        for annotation in labels["annotations"]
        if annotation["category_id"] == person_id and isinstance(annotation.get("segmentation"), list)
        if len(annotation["segmentation"]) == 1 and 2.8 < annotation["bbox"][3] / annotation["bbox"][2] < 3.6
    ]
    for annotation in sorted(annotations, key=lambda annotation: -annotation["bbox"][3]):
        image = cv2.imread(str(next(stills_directory.rglob(file_names[annotation["image_id"]]))))
        polygon = np.reshape(annotation["segmentation"], (1, -1, 2)).round().astype(np.int32)
        mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), polygon, 255)
        x, y, width, height = cv2.boundingRect(mask)
        yield np.dstack([image, mask])[y : y + height, x : x + width]


def create_pose(x=0.0, y=0.0, yaw=0.0):
    """Return the transform from the optical frame to the fixed frame."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[sin, 0, cos, x], [-cos, 0, sin, y], [0, -1, 0, CAMERA_HEIGHT], [0, 0, 0, 1]])


def render_scene(planes, camera_pose, random, hole_fraction=0.0):
    """Return a BGR image, and depth in metres with stereo noise and `hole_fraction` of it missing."""
    origin, rays = camera_pose[:3, 3].tolist(), _RAYS @ camera_pose[:3, :3].T.astype(np.float32)
    depth = np.minimum((WALL_X - origin[0]) / rays[..., 0], origin[2] / np.maximum(-rays[..., 2], 1e-6))
    x, y, z = (origin[axis] + depth * rays[..., axis] for axis in range(3))
    image = cv2.remap(
        _BACKGROUND_TEXTURE, 30 * y, 30 * (x + z), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    for plane in planes:
        plane_depth, (row_count, column_count) = (plane.x - origin[0]) / rays[..., 0], plane.texture.shape[:2]
        lateral_offsets = origin[1] + plane_depth * rays[..., 1] - plane.y
        columns = column_count / 2 - lateral_offsets * row_count / plane.height
        rows = row_count - (origin[2] + plane_depth * rays[..., 2]) * row_count / plane.height
        warped = cv2.remap(plane.texture, np.float32(columns), np.float32(rows), cv2.INTER_LINEAR)
        is_visible = (warped[..., 3] > 127) & (plane_depth < depth)
        image[is_visible], depth[is_visible] = warped[is_visible, :3], plane_depth[is_visible]
    depth += random.standard_normal(depth.shape, np.float32) * 0.004 * depth**2
    hole_noise = cv2.resize(random.random((40, 53)), (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
    depth[hole_noise < hole_fraction] = 0
    return image, depth
