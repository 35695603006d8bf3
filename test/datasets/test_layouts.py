"""Detection and reading of each data set layout."""

import json
import shutil

import layouts
import numpy as np
import pytest
from layouts import ABSENT_FRAME_INDEX, FRAME_COUNT, write_lines
from video_fixtures import write_images, write_mot_sequence, write_sot_sequence, write_video

from utt_ros.datasets import open_dataset
from utt_ros.datasets.coco_writer import CocoImage, write_coco
from utt_ros.datasets.segmentation import read_instance_polygons
from utt_ros.errors import UttError


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    """Generate the sequences that `layouts` copies. Consecutive frames differ in intensity and in boxes."""
    directory, frame_numbers = tmp_path_factory.mktemp("source"), range(1, FRAME_COUNT + 1)
    for height, name in ((10, "generated-car"), (20, "generated-person")):
        write_sot_sequence(directory / "sot/train" / name, [(x, 2.5, 8, height) for x in frame_numbers])
    rows = [(x, track_id, x, 5 * track_id, 8, 20, 1, 1, 1) for x in frame_numbers for track_id in (1, 2)]
    write_mot_sequence(directory / "mot/train/MOT16-09", FRAME_COUNT, rows)
    write_lines(directory / "mot/train/MOT16-09/det/det.txt", [(row[0], -1, *row[2:7]) for row in rows])
    write_images(directory / "stills/images", FRAME_COUNT)
    images = [
        CocoImage(f"{x}.png", 64, 48, [("car", (30, 5, 20, 10)), ("person", (x, 2.5, 8, 20))])
        for x in frame_numbers
    ]
    write_coco(directory / "stills/annotations.json", images, ["person", "car"], "")
    return directory


def assert_images_close(actual, expected):
    assert np.abs(actual.astype(int) - expected).mean() < 2


@pytest.mark.parametrize(
    ("layout", "absent_index"),
    [("got10k", ABSENT_FRAME_INDEX), ("lasot", ABSENT_FRAME_INDEX), ("trackingnet", None)],
)
def test_sot_layouts_round_trip_frames_and_boxes(source_directory, tmp_path, layout, absent_index):
    copies = open_dataset(layouts.LAYOUT_WRITERS[layout](source_directory, tmp_path))
    for copy, original in zip(copies, layouts.open_sot_sequences(source_directory), strict=True):
        assert (len(copy), copy.all_people, copy.is_labelled) == (FRAME_COUNT, False, True)
        assert copy.fps == (10 if layout == "got10k" else 30)
        for index, image in enumerate(original.frames(0, FRAME_COUNT)):
            assert_images_close(copy.image(index), image)
            expected = [] if index == absent_index else original.labels(index).boxes.tolist()
            assert copy.labels(index).boxes.tolist() == expected


def test_motchallenge_frames_match_source_video(source_directory, tmp_path):
    (copy,), original = (
        open_dataset(layouts.write_mot(source_directory, tmp_path)),
        layouts.open_mot_sequence(source_directory),
    )
    for index, (image, expected) in enumerate(
        zip(copy.frames(), original.frames(0, FRAME_COUNT), strict=True)
    ):
        assert_images_close(image, expected)
        assert copy.labels(index).boxes.tolist() == original.labels(index).boxes.tolist()


@pytest.mark.parametrize("layout", ["coco", "crowdhuman"])
def test_image_layouts_round_trip_people_and_ignore_crowds(source_directory, tmp_path, layout):
    copies = open_dataset(layouts.LAYOUT_WRITERS[layout](source_directory, tmp_path))
    for copy, original in zip(copies, layouts.open_person_images(source_directory), strict=True):
        labels, expected = copy.labels(0), original.labels(0)
        assert (len(copy), copy.all_people) == (1, True)
        assert_images_close(copy.image(0), original.image(0))
        assert (
            labels.boxes[labels.person & ~labels.ignored].tolist() == expected.boxes[expected.person].tolist()
        )
    assert copies[0].labels(0).boxes[copies[0].labels(0).ignored].tolist() == [[0, 0, 40, 30]]


def test_lasot_opens_without_list_file(source_directory, tmp_path):
    list_path = layouts.write_lasot(source_directory, tmp_path)
    assert [sequence.name for sequence in open_dataset(tmp_path)] == list_path.read_text().split()


def test_got10k_reads_visibility_and_unlabelled_test_split(tmp_path):
    directory = write_images(tmp_path / "GOT-10k_Val_000001", 3)
    write_lines(directory / "groundtruth.txt", [(1, 2, 3, 4)] * 3)
    write_lines(directory / "absence.label", [[0]] * 3)
    write_lines(directory / "cover.label", [[8], [2], [0]])
    (sequence,) = open_dataset(directory)
    assert [sequence.labels(index).visibility.tolist() for index in range(3)] == [[1], [0.25], []]
    directory = write_images(tmp_path / "GOT-10k_Test_000001", 3)
    write_lines(directory / "groundtruth.txt", [(1, 2, 3, 4)])
    (test_sequence,) = open_dataset(directory)
    assert (len(test_sequence), test_sequence.is_labelled) == (3, False)
    assert test_sequence.labels(0).boxes.tolist() == [[1, 2, 4, 6]]


def test_absent_target_has_no_row_and_second_object_has_own_id(tmp_path):
    write_lines(tmp_path / "groundtruth.2.txt", [(5, 5, 5, 5)] * 3)
    sequence = write_sot_sequence(tmp_path, [(1, 2, 3, 4), (0, 0, 0, 0), ["NaN"] * 4])
    assert [sequence.labels(index).ids.tolist() for index in range(3)] == [[1, 2], [2], [2]]
    with pytest.raises(IndexError):
        sequence.labels(3)


@pytest.mark.parametrize(("name", "is_vehicle_distractor"), [("MOT17-02", False), ("MOT20-01", True)])
def test_motchallenge_classes_set_label_flags(tmp_path, name, is_vehicle_distractor):
    scores_and_class_ids = [(1, 1), (0, 1), (0, 7), (0, 3), (0, 6)]
    rows = [(1, index, 1, 11, 5, 6, *values, 0.5) for index, values in enumerate(scores_and_class_ids)]
    labels = write_mot_sequence(tmp_path / name, 1, rows).labels(0)
    assert (labels.boxes[0].tolist(), labels.visibility[0]) == ([0, 10, 5, 16], 0.5)
    assert labels.ignored.tolist() == [False, True, True, True, True]
    assert labels.person.tolist() == [True, True, True, False, False]
    assert labels.distractor.tolist() == [False, False, True, False, is_vehicle_distractor]


def test_mot15_world_position_is_not_class_or_visibility(tmp_path):
    labels = write_mot_sequence(tmp_path, 1, [(1, 9, 499, 158, 31, 75, 1, 7, 0.2, 0)]).labels(0)
    assert (labels.ignored.tolist(), labels.visibility.tolist()) == ([False], [1])


def test_cvat_labels_file_defines_classes(tmp_path):
    write_lines(tmp_path / "gt/labels.txt", [["forklift"], ["Person"]])
    labels = write_mot_sequence(
        tmp_path, 1, [(1, class_id, 1, 1, 5, 5, 1, class_id, 1) for class_id in (1, 2)]
    ).labels(0)
    assert (labels.person.tolist(), labels.ignored.tolist()) == ([False, True], [True, False])


def test_crowdhuman_returns_full_boxes_and_visibility(tmp_path):
    person = {"tag": "person", "fbox": [-5, 0, 10, 40], "vbox": [0, 0, 5, 20]}
    record = {
        "ID": "a",
        "gtboxes": [{**person, "head_attr": {"ignore": 1}}, {**person, "extra": {"ignore": 1}}],
    }
    (tmp_path / "annotation_val.odgt").write_text(f"{json.dumps(record)}\n\n{json.dumps({'ID': 'b'})}\n")
    dataset = open_dataset(tmp_path)
    labels = dataset[0].labels(0)
    assert (labels.boxes[0].tolist(), labels.visibility[0]) == ([-5, 0, 5, 40], 0.25)
    assert labels.ignored.tolist() == [False, True]
    with pytest.raises(UttError, match="odgt, line 3: 'gtboxes' is missing"):
        dataset[1]


ODGT_TEXT = '{"ID": "é", "gtboxes": [{"tag": "person", "fbox": [1, 2, 3, 4], "extra": {"ignore": 0}}]}\n' * 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ODGT_TEXT.replace("\n", "\r\n"),
        ODGT_TEXT.replace("\n", "\r"),
        ODGT_TEXT.replace("person", " Person "),
        ODGT_TEXT.replace(": 0", ': "0"'),
        ODGT_TEXT.replace('{"ignore": 0}', "null"),
    ],
)
def test_crowdhuman_accepts_text_variants(tmp_path, text):
    (tmp_path / "a.odgt").write_bytes(text.encode())
    sequences = [(sequence.name, sequence.labels(0)) for sequence in open_dataset(tmp_path)]
    people = [(name, labels.boxes[~labels.ignored].tolist()) for name, labels in sequences]
    assert people == [("é", [[1, 2, 4, 6]])] * 2


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_error"),
    [
        ("person", "people", "tag must be person or mask, not 'people'"),
        ('"person"', "null", "tag must be person or mask, not None"),
        (": 0", ': "no"', "ignore must be 0 or 1, not 'no'"),
        ("[1,", "[null,", r"\[None, 2, 3, 4\] is not a box"),
        ("\n", ",\n", "each line must be one image's JSON object: Extra data at column 90"),
    ],
)
def test_crowdhuman_invalid_line_is_reported(tmp_path, old_text, new_text, expected_error):
    (tmp_path / "a.odgt").write_bytes(ODGT_TEXT.replace(old_text, new_text).encode())
    with pytest.raises(UttError, match=f"odgt, line 1: {expected_error}"):
        open_dataset(tmp_path)[0]


def test_instance_polygons_accept_pedestrian_and_skip_empty_polygon(tmp_path):
    polygons = ([], [5, 5, 20, 5, 20, 60], [5, 5, 49, 5, 20, 60])
    document = {
        "images": [{"id": 4, "file_name": "a.jpg", "width": 50, "height": 80}],
        "categories": [{"id": 1, "name": "Pedestrian"}],
        "annotations": [{"image_id": 4, "category_id": 1, "segmentation": [points]} for points in polygons],
    }
    (tmp_path / "annotations.json").write_text(json.dumps(document))
    instances = read_instance_polygons(tmp_path / "annotations.json")
    assert [(instance.is_person, instance.is_untruncated) for instance in instances] == [
        (True, True),
        (True, False),
    ]


def test_invalid_coco_box_reports_annotation_number(tmp_path):
    annotations = [{"image_id": 4, "category_id": 1, "bbox": box} for box in ([1, 2, 3, 4], [1, 2, 3])]
    document = {"images": [{"id": 4, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "person"}]}
    (tmp_path / "annotations.json").write_text(json.dumps({**document, "annotations": annotations}))
    with pytest.raises(UttError, match=r"annotations.json, annotation 2: \[1, 2, 3\] is not a box"):
        open_dataset(tmp_path)


def test_market_has_one_sequence_per_identity(tmp_path):
    directory = write_images(tmp_path / "bounding_box_train", 5)
    for number, identity in enumerate(["0002", "0007", "0002", "-1", "0000"], 1):
        (directory / f"{number}.png").rename(directory / f"{identity}_c1s1_{number:06d}_01.png")
    dataset = open_dataset(tmp_path)
    assert [(sequence.name, len(sequence)) for sequence in dataset] == [("0002", 2), ("0007", 1)]
    labels = dataset[0].labels(1)
    assert (labels.boxes.tolist(), labels.person.tolist()) == ([[0, 0, 64, 48]], [True])


def test_labels_are_read_lazily(tmp_path):
    write_sot_sequence(tmp_path / "a_valid", [(1, 2, 3, 4)] * 2)
    write_sot_sequence(tmp_path / "b_invalid", [(1, 2, 3, 4)] * 3)
    write_lines(tmp_path / "b_invalid/groundtruth.txt", [(1, 2, 3, 4)] * 2)
    valid_sequence, invalid_sequence = open_dataset(tmp_path)
    assert len(valid_sequence.labels(1)) == 1
    with pytest.raises(UttError, match=r"groundtruth.txt has 2 boxes, but .*video.avi has 3 frames"):
        invalid_sequence.labels(0)


def test_ambiguous_directory_is_rejected(tmp_path):
    with pytest.raises(UttError, match="No such file"):
        open_dataset(tmp_path / "none")
    with pytest.raises(UttError, match="no sequences in a known layout"):
        open_dataset(tmp_path)
    write_sot_sequence(tmp_path / "train/a", [(1, 2, 3, 4)])
    shutil.copytree(tmp_path / "train", tmp_path / "more")
    with pytest.raises(UttError, match="2 sequences named a"):
        open_dataset(tmp_path)
    (tmp_path / "more").rename(tmp_path / "val")
    with pytest.raises(UttError, match="several splits; pass one of train, val"):
        open_dataset(tmp_path)
    write_video(tmp_path / "val/unlabelled/video.avi", 1)
    with pytest.raises(UttError, match=r"unlabelled has neither groundtruth\.txt nor gt/gt\.txt"):
        list(open_dataset(tmp_path / "val"))


@pytest.mark.parametrize(
    ("line", "expected_error"),
    [
        ("seqLength=9", "seqLength=9, but .* has 2 frames"),
        ("frameRate=fast", "frameRate must be"),
        ("no_delimiter", r"line\s+2"),
    ],
)
def test_invalid_seqinfo_is_rejected(tmp_path, line, expected_error):
    (tmp_path / "seqinfo.ini").write_text(f"[Sequence]\n{line}\n")
    with pytest.raises(UttError, match=expected_error):
        write_mot_sequence(tmp_path, 2, [(1, 1, 1, 1, 5, 5)]).labels(0)
