"""Write labels in COCO's JSON format, for a labelling tool to import."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from utt_ros.files import write_atomically


class CocoImage(NamedTuple):
    """One image and its objects."""

    file_name: str
    width: int
    height: int
    objects: list[tuple[str, Sequence[float]]]  # a class name, and the box `x, y, width, height`


def write_coco(path: Path, images: list[CocoImage], class_names: Sequence[str], description: str) -> None:
    """Replace `path` atomically. IDs count from 1, because CVAT reads category 0 as no label."""
    category_ids = {name: category_id for category_id, name in enumerate(class_names, 1)}
    objects = [
        (image_id, name, [round(float(value), 2) for value in box])
        for image_id, image in enumerate(images, 1)
        for name, box in image.objects
    ]
    document = {
        "info": {"description": description},
        "licenses": [],
        "categories": [
            {"id": category_id, "name": name, "supercategory": ""}
            for name, category_id in category_ids.items()
        ],
        "images": [
            {"id": image_id, "file_name": image.file_name, "width": image.width, "height": image.height}
            for image_id, image in enumerate(images, 1)
        ],
        "annotations": [
            {
                "id": annotation_id,
                "image_id": image_id,
                "category_id": category_ids[name],
                "bbox": box,
                "area": round(box[2] * box[3], 2),
                "segmentation": [],
                "iscrowd": 0,
            }
            for annotation_id, (image_id, name, box) in enumerate(objects, 1)
        ],
    }
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(document))
