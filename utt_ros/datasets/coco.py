"""Read COCO's JSON format."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from utt_ros.boxes import compute_area, from_xywh
from utt_ros.datasets.coco_paths import ImageLocator
from utt_ros.datasets.dataset import Dataset
from utt_ros.datasets.image_annotations import (
    MAX_JSON_BYTES,
    create_image_sequence,
    parse_json_box,
    parse_json_flag,
    translate_parse_errors,
)
from utt_ros.datasets.labels import Labels, LabelsByFrame, normalize_class_name
from utt_ros.datasets.sequence import Sequence
from utt_ros.io.read_errors import read_text
from utt_ros.model.config import PERSON

_USED_KEYS = {
    *("images", "annotations", "categories"),
    *("id", "name", "supercategory", "file_name", "image_id", "category_id", "bbox", "iscrowd"),
}


def open_coco(path: Path) -> Dataset:
    """Open the images of a COCO label file, each as a sequence of one frame."""
    with translate_parse_errors(str(path)):
        document = json.loads(read_text(path, MAX_JSON_BYTES), object_hook=_drop_unused_keys)
        file_names = [str(image["file_name"]) for image in document["images"]]
        image_indices = {image["id"]: index for index, image in enumerate(document["images"])}
        class_names = map_category_names(document)
        labelled_classes = _find_labelled_classes(document, class_names)
        if len(image_indices) < len(file_names):
            raise ValueError("two images have the same id")
        annotations = list(document["annotations"])
    labels_by_image = _read_annotations(path, annotations, image_indices, class_names)
    locator = ImageLocator(path, file_names)

    def open_sequence(index: int) -> Sequence:
        return create_image_sequence(locator.find_image(index), labels_by_image[index], labelled_classes)

    return Dataset(list(range(len(file_names))), open_sequence)


def map_category_names(document: Any) -> dict[Any, str]:
    """Map each category ID to its normalized name. Raises `ValueError` for a null name."""
    for category in document["categories"]:
        if category["name"] is None:
            raise ValueError(f"the name of category {category['id']!r} is null")
    return {
        category["id"]: normalize_class_name(str(category["name"])) for category in document["categories"]
    }


def _find_labelled_classes(document: Any, class_names: dict[Any, str]) -> frozenset[str]:
    """Return the categories' names. Roboflow's first category is omitted: it only names the project."""
    categories = document["categories"]
    parent_names = {str(category.get("supercategory")) for category in categories}
    return frozenset(
        class_names[category["id"]]
        for category in categories
        if not (category.get("supercategory") == "none" and category["name"] in parent_names)
    ) - {""}


def _drop_unused_keys(entry: dict[str, Any]) -> dict[str, Any]:
    """Drop unused keys while parsing, so that polygons, which are most of the file, never accumulate."""
    return {key: value for key, value in entry.items() if key in _USED_KEYS}


def _read_annotations(
    path: Path, annotations: list[Any], image_indices: dict[Any, int], class_names: dict[Any, str]
) -> LabelsByFrame:
    values, row_class_names = np.empty((len(annotations), 6)), np.empty(len(annotations), object)
    for index, annotation in enumerate(annotations):
        with translate_parse_errors(f"{path}, annotation {index + 1}"):
            image_id, category_id = annotation["image_id"], annotation["category_id"]
            if image_id not in image_indices or category_id not in class_names:
                raise ValueError(f"image_id {image_id!r} or category_id {category_id!r} is not listed")
            box, is_crowd = parse_json_box(annotation["bbox"]), parse_json_flag(annotation, "iscrowd")
            values[index] = *box, image_indices[image_id], is_crowd
            row_class_names[index] = class_names[category_id]
    (row_image_indices, crowd_flags), is_person = values[:, 4:].T, row_class_names == PERSON
    ids = np.arange(1, len(values) + 1)
    labels = Labels.from_columns(
        from_xywh(values[:, :4]),
        ids,
        person=is_person,
        ignored=crowd_flags,
        distractor=crowd_flags * is_person,
        class_names=row_class_names,
    )
    has_area = compute_area(labels.boxes) > 0
    return LabelsByFrame(row_image_indices[has_area], labels[has_area])
