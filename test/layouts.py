"""Write small data sets in the six public layouts.

Each writer copies from `source_directory`, which has the structure of `$UTT_DATA`, to `output_directory`, and
returns the path to pass to `open_dataset`.
"""

import json
import shutil
from zipfile import ZipFile

import cv2

from utt_ros.boxes import to_xywh
from utt_ros.datasets import open_dataset

FRAME_COUNT = 12
ABSENT_FRAME_INDEX = 5  # flagged as absent in GOT-10k and LaSOT
_IMAGE_COUNT = 6


def open_sot_sequences(source_directory):
    """Return the source sequences of the single-object layouts."""
    return [open_dataset(source_directory / "sot/train")[index] for index in (0, 1)]


def open_mot_sequence(source_directory):
    """Return the source sequence of the MOTChallenge layout."""
    return open_dataset(source_directory / "mot/train/MOT16-09")[0]


def open_person_images(source_directory):
    """Return the source images of the still-image layouts. Each contains a person."""
    person_images = (
        still for still in open_dataset(source_directory / "stills") if still.labels(0).person.any()
    )
    return [next(person_images) for _ in range(_IMAGE_COUNT)]


def write_lines(path, rows):
    """Write `rows` as comma-separated values, and create the parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def _write_frames(sequence, directory, name_template, first_number=1):
    directory.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(sequence.frames(0, FRAME_COUNT), first_number):
        cv2.imwrite(str(directory / name_template.format(number)), image)


def _get_target_rows(sequence, origin=0):
    return [to_xywh(sequence.labels(index).boxes[0] + origin) for index in range(FRAME_COUNT)]


def write_got10k(source_directory, output_directory):
    absence_flags = [int(index == ABSENT_FRAME_INDEX) for index in range(FRAME_COUNT)]
    names = []
    for number, sequence in enumerate(open_sot_sequences(source_directory), 1):
        directory = output_directory / "train" / f"GOT-10k_Train_{number:06d}"
        names.append([directory.name])
        _write_frames(sequence, directory, "{:08d}.jpg")
        write_lines(directory / "groundtruth.txt", _get_target_rows(sequence))
        write_lines(directory / "absence.label", [[flag] for flag in absence_flags])
        write_lines(directory / "cover.label", [[8 * (1 - flag)] for flag in absence_flags])
        write_lines(directory / "cut_by_image.label", [[0]] * FRAME_COUNT)
        (directory / "meta_info.ini").write_text("[METAINFO]\nanno_fps: 10Hz\n")
    write_lines(output_directory / "train/list.txt", names)
    return output_directory / "train"


def write_lasot(source_directory, output_directory):
    names = []
    for sequence, active_flag in zip(
        open_sot_sequences(source_directory), ("full_occlusion", "out_of_view"), strict=True
    ):
        category = sequence.name.partition("-")[2]
        directory = output_directory / category / f"{category}-1"
        names.append([directory.name])
        _write_frames(sequence, directory / "img", "{:08d}.jpg")
        write_lines(directory / "groundtruth.txt", _get_target_rows(sequence, origin=1))
        for flag in ("full_occlusion", "out_of_view"):
            write_lines(
                directory / f"{flag}.txt",
                [[int(flag == active_flag and index == ABSENT_FRAME_INDEX) for index in range(FRAME_COUNT)]],
            )
        (directory / "nlp.txt").write_text(category)
    write_lines(output_directory / "training_set.txt", names)
    return output_directory / "training_set.txt"


def write_trackingnet(source_directory, output_directory):
    """Write one extracted chunk and one zipped chunk."""
    for number, sequence in enumerate(open_sot_sequences(source_directory)):
        chunk, name = output_directory / f"TRAIN_{number}", f"{sequence.name}_0"
        write_lines(chunk / "anno" / f"{name}.txt", _get_target_rows(sequence))
        _write_frames(sequence, chunk / "frames" / name, "{}.jpg", first_number=0)
        (chunk / "zips").mkdir()
        with ZipFile(chunk / "zips" / f"{name}.zip", "w") as archive:
            for path in (chunk / "frames" / name).iterdir():
                archive.write(path, path.name)
    shutil.rmtree(output_directory / "TRAIN_1/frames")
    return output_directory


def write_mot(source_directory, output_directory):
    sequence, directory = open_mot_sequence(source_directory), output_directory / "train/MOT17-09-DPM"
    _write_frames(sequence, directory / "img1", "{:06d}.jpg")
    for table_name in ("gt/gt.txt", "det/det.txt"):
        rows = [line.split(",") for line in (sequence.directory / table_name).read_text().split()]
        write_lines(directory / table_name, [row for row in rows if int(row[0]) <= FRAME_COUNT])
    info = (
        f"[Sequence]\nname={directory.name}\nimDir=img1\nframeRate=30\nseqLength={FRAME_COUNT}\nimExt=.jpg\n"
    )
    (directory / "seqinfo.ini").write_text(info)
    return output_directory / "train"


def write_coco(source_directory, output_directory):
    """Write COCO, with an added `iscrowd` annotation in the first image."""
    (output_directory / "train2017").mkdir(parents=True)
    crowd = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 40, 30], "iscrowd": 1}
    images, annotations = [], [{**crowd, "id": 0, "segmentation": {"counts": [0, 1200], "size": [30, 40]}}]
    for number, still in enumerate(open_person_images(source_directory), 1):
        images.append({"id": number, "file_name": f"{number:012d}.jpg"})
        _write_frames(still, output_directory / "train2017", "{:012d}.jpg", first_number=number)
        labels = still.labels(0)
        for box, is_person in zip(to_xywh(labels.boxes).tolist(), labels.person, strict=True):
            category = 1 if is_person else 3
            annotations.append(
                {"id": len(annotations), "image_id": number, "category_id": category, "bbox": box}
            )
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}]
    (output_directory / "annotations").mkdir()
    document = {"images": images, "annotations": annotations, "categories": categories}
    (output_directory / "annotations/instances_train2017.json").write_text(json.dumps(document))
    return output_directory / "train2017"


def write_crowdhuman(source_directory, output_directory):
    """Write CrowdHuman, with an added `mask` region in every image."""
    lines = []
    for number, still in enumerate(open_person_images(source_directory)):
        name, labels = f"273271,{number:x}", still.labels(0)
        _write_frames(still, output_directory / "Images", f"{name}.jpg")
        boxes = [{"tag": "mask", "fbox": [0, 0, 40, 30], "vbox": [0, 0, 40, 30], "extra": {"ignore": 1}}]
        for box in to_xywh(labels.boxes[labels.person]).tolist():
            boxes.append(
                {"tag": "person", "fbox": box, "vbox": box, "extra": {"box_id": len(boxes), "occ": 0}}
            )
        lines.append(json.dumps({"ID": name, "gtboxes": boxes}) + "\n")
    (output_directory / "annotation_train.odgt").write_text("".join(lines))
    return output_directory / "annotation_train.odgt"


LAYOUT_WRITERS = {
    "coco": write_coco,
    "crowdhuman": write_crowdhuman,
    "got10k": write_got10k,
    "lasot": write_lasot,
    "mot": write_mot,
    "trackingnet": write_trackingnet,
}


def write_all_layouts(source_directory, output_directory):
    """Write every layout, and map its name to the path to pass to `open_dataset`."""
    return {
        name: write_layout(source_directory, output_directory / name)
        for name, write_layout in LAYOUT_WRITERS.items()
    }
