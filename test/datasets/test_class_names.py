"""Class names in each layout, and the classes that a data set labels."""

import json

import pytest
from layouts import write_lines
from video_fixtures import write_mot_sequence, write_sot_sequence

from utt_ros.datasets import open_dataset
from utt_ros.datasets.coco_writer import CocoImage, write_coco
from utt_ros.datasets.rows import format_row
from utt_ros.errors import UttError


def test_coco_rows_have_normalized_class_names(tmp_path):
    class_names, path = [" Pallet Jack", "Pedestrian", "cone"], tmp_path / "annotations.json"
    objects = [(name, (1, 2, 3, 4)) for name in (class_names[0], class_names[1], class_names[0])]
    write_coco(path, [CocoImage("a.jpg", 64, 48, objects), CocoImage("b.jpg", 64, 48, [])], class_names, "")
    document = json.loads(path.read_text())
    document["annotations"][2]["iscrowd"] = 1
    path.write_text(json.dumps(document))
    first_sequence, second_sequence = open_dataset(tmp_path)
    labels = first_sequence.labels(0)
    assert labels.class_names.tolist() == ["pallet jack", "person", "pallet jack"]
    assert labels.person.tolist() == [False, True, False]
    assert labels.is_instance.tolist() == [True, True, False]
    assert labels.boxes[0].tolist() == [1, 2, 4, 6]
    assert (
        first_sequence.labelled_classes
        == second_sequence.labelled_classes
        == {"pallet jack", "person", "cone"}
    )
    assert len(second_sequence.labels(0)) == 0


def test_mot_class_name_file_applies_to_utt_track_rows(tmp_path):
    write_lines(tmp_path / "gt/labels.txt", [["person"], ["Forklift"], ["reflection"]])
    rows = [
        [format_row(1, track_id, (1, 1, 5, 5), score, class_id).strip()]
        for track_id, (score, class_id) in enumerate([(0.9, 1), (0.9, 2), (0, 2), (0.9, 3)])
    ]
    sequence = write_mot_sequence(tmp_path, 1, rows)
    assert sequence.labels(0).class_names.tolist() == ["person", "forklift", "forklift", "person"]
    assert sequence.labels(0).is_instance.tolist() == [True, True, False, False]
    assert sequence.labelled_classes == {"person", "forklift"}


@pytest.mark.parametrize("class_id", [-1, 1])
def test_mot_class_name_file_without_person_does_not_label_people(tmp_path, class_id):
    write_lines(tmp_path / "gt/labels.txt", [["forklift"]])
    sequence = write_mot_sequence(tmp_path, 1, [(1, 1, 1, 1, 5, 5, 1, class_id, -1, -1)])
    assert (sequence.all_people, sequence.labelled_classes) == (False, {"forklift"})
    assert sequence.labels(0).class_names.tolist() == ["forklift"]


def test_layouts_without_names_label_at_most_person(tmp_path):
    rows = [(1, 1, 1, 1, 5, 5, 1, 1, 1), (1, 2, 1, 1, 5, 5, 1, 3, 1)]
    sequence = write_mot_sequence(tmp_path / "mot", 1, rows)
    assert sequence.labelled_classes == {"person"}
    assert sequence.labels(0).class_names.tolist() == ["person", ""]
    assert write_sot_sequence(tmp_path / "sot", [(1, 2, 3, 4)]).labelled_classes == set()


def test_unknown_class_error_names_empty_class_name_file(tmp_path):
    write_lines(tmp_path / "gt/labels.txt", [])
    with pytest.raises(UttError, match=r"1 to 0, the number of classes in gt/labels\.txt"):
        write_mot_sequence(tmp_path, 1, [(1, 1, 1, 1, 5, 5, 1, 1, 1)]).labels(0)
