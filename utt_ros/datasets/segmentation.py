"""Read the polygons of a COCO file, for copy-paste augmentation in training."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from utt_ros.boxes import Array
from utt_ros.datasets.coco import map_category_names
from utt_ros.datasets.coco_paths import ImageLocator
from utt_ros.datasets.image_annotations import MAX_JSON_BYTES, translate_parse_errors
from utt_ros.io.read_errors import read_text
from utt_ros.model.config import PERSON

_BORDER_MARGIN = 2  # pixels; a polygon this close to the image border is probably truncated


class InstancePolygon(NamedTuple):
    """An object whose segmentation is a single polygon."""

    image_path: Path
    image_index: int  # in the file's "images" list, from 0
    polygon: Array  # (N, 2) x and y
    is_person: bool
    is_untruncated: bool  # every vertex is more than `_BORDER_MARGIN` from the image border


def read_instance_polygons(path: Path) -> list[InstancePolygon]:
    """Return the single-polygon objects, skipping those with no polygon, several, or a run-length mask."""
    instances = []
    with translate_parse_errors(str(path)):
        document = json.loads(read_text(path, MAX_JSON_BYTES))
        images = {image["id"]: (image_index, image) for image_index, image in enumerate(document["images"])}
        find_image = cache(
            ImageLocator(path, [str(image["file_name"]) for image in document["images"]]).find_image
        )
        class_names = map_category_names(document)
        for annotation in document["annotations"]:
            if (
                isinstance(polygons := annotation.get("segmentation"), list)
                and len(polygons) == 1
                and polygons[0]
            ):
                image_index, image = images[annotation["image_id"]]
                polygon = np.array(polygons[0], np.float32).reshape(-1, 2)
                margins = np.minimum(polygon, np.array([image["width"], image["height"]], float) - polygon)
                is_person = class_names.get(annotation["category_id"]) == PERSON
                is_untruncated = bool(margins.min() > _BORDER_MARGIN)
                instances.append(
                    InstancePolygon(find_image(image_index), image_index, polygon, is_person, is_untruncated)
                )
    return instances
