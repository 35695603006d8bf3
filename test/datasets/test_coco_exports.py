"""The layouts and `file_name` forms in which labelling tools export COCO."""

import json

import cv2
import pytest
from video_fixtures import create_frame, get_frame_number

from utt_ros.datasets import open_dataset
from utt_ros.datasets.segmentation import read_instance_polygons
from utt_ros.errors import UttError

PERSON_CATEGORIES = [{"id": 1, "name": "Person"}]


def write_export(label_path, image_path, file_names, categories=PERSON_CATEGORIES):
    annotation = {"image_id": 0, "category_id": 1, "bbox": [1, 2, 3, 4], "segmentation": [[1, 2, 4, 2, 4, 6]]}
    images = [
        {"id": index, "file_name": name, "width": 64, "height": 48} for index, name in enumerate(file_names)
    ]
    for path in (label_path, image_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    label_path.write_text(
        json.dumps({"images": images, "categories": categories, "annotations": [annotation]})
    )
    cv2.imwrite(str(image_path), create_frame(7))


@pytest.mark.parametrize(
    ("label_name", "image_name", "file_name"),
    [
        ("result.json", "images/x.jpg", "images/x.jpg"),
        ("result.json", "images/x.jpg", r"images\x.jpg"),
        ("result.json", "images/x.jpg", r"images\1/x.jpg"),
        ("result.json", "images/x.jpg", r"..\..\label-studio\media\upload\4\x.jpg"),
        ("result.json", "images/x.jpg", r"C:\Users\me\label-studio\x.jpg"),
        ("result.json", "images/x.jpg", "/data/local-files/?d=x.jpg"),
        ("annotations/instances_default.json", "images/default/x.jpg", "x.jpg"),
        ("annotations/instances_default.json", "images/x.jpg", "x.jpg"),
        ("annotations/instances_night_shift.json", "images/night_shift/front/x.jpg", "front/x.jpg"),
        ("_annotations.coco.json", "x_jpg.rf.0f3a.jpg", "x_jpg.rf.0f3a.jpg"),
        ("valid/_annotations.coco.json", "valid/x.jpg", "x.jpg"),
    ],
)
def test_coco_export_is_read_from_directory_or_file(tmp_path, label_name, image_name, file_name):
    write_export(tmp_path / label_name, tmp_path / image_name, [file_name])
    for path in (tmp_path, tmp_path / label_name):
        (sequence,) = open_dataset(path)
        assert (get_frame_number(sequence.image(0)), sequence.all_people) == (7, True)
        assert sequence.labels(0).boxes.tolist() == [[1, 2, 4, 6]]
    assert read_instance_polygons(tmp_path / label_name)[0].image_path == tmp_path / image_name


def test_two_names_that_match_one_image_are_rejected(tmp_path):
    write_export(tmp_path / "result.json", tmp_path / "images/x.jpg", ["front/x.jpg", "rear/x.jpg"])
    with pytest.raises(UttError, match=r"front/x\.jpg and rear/x\.jpg both match one image"):
        open_dataset(tmp_path)[0]


def test_roboflow_export_with_several_splits_is_rejected(tmp_path):
    for split in ("train", "valid"):
        write_export(tmp_path / split / "_annotations.coco.json", tmp_path / split / "x.jpg", ["x.jpg"])
    with pytest.raises(UttError, match="several splits; pass one of train/"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(("class_name", "expected"), [("helmet", False), ("person", True)])
def test_roboflow_project_category_is_not_a_class(tmp_path, class_name, expected):
    categories = [
        {"id": 0, "name": "person", "supercategory": "none"},
        {"id": 1, "name": class_name, "supercategory": "person"},
    ]
    write_export(tmp_path / "_annotations.coco.json", tmp_path / "x.jpg", ["x.jpg"], categories)
    assert open_dataset(tmp_path)[0].all_people == expected


def test_null_category_name_is_rejected(tmp_path):
    write_export(tmp_path / "result.json", tmp_path / "x.jpg", ["x.jpg"], [{"id": 1, "name": None}])
    with pytest.raises(UttError, match=r"result\.json: the name of category 1 is null"):
        open_dataset(tmp_path)


def test_instance_polygons_accept_image_size_as_text(tmp_path):
    label_path = tmp_path / "result.json"
    write_export(label_path, tmp_path / "x.jpg", ["x.jpg"])
    label_path.write_text(label_path.read_text().replace('"width": 64', '"width": "64"'))
    assert read_instance_polygons(label_path)[0].polygon.tolist() == [[1, 2], [4, 2], [4, 6]]
