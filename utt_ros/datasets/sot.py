"""Read the single-object layouts, with one `x,y,w,h` per frame: GOT-10k, LaSOT, TrackingNet and custom.

LaSOT counts pixels from 1, and the others from 0. The target is absent where its box is empty, where
GOT-10k's `absence.label` is 1 or its `cover.label` is 0, and where either of LaSOT's flag files is 1.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from utt_ros.boxes import Array, compute_area
from utt_ros.datasets.labels import TARGET_ID, Labels, LabelsByFrame
from utt_ros.datasets.sequence import Sequence
from utt_ros.datasets.table import BOX_COLUMNS, read_flags, read_table
from utt_ros.errors import UttError
from utt_ros.io.frame_sources import FrameSource, ImageFileSource, ZipArchiveSource, find_frame_source

LABEL_FILE = "groundtruth.txt"

_GOT10K_FPS = 10.0
_GOT10K_FULL_COVER = 8  # `cover.label` grades the visible fraction from 0 to 8
_LASOT_FLAG_FILES = ("full_occlusion.txt", "out_of_view.txt")

_VisibilityReader = Callable[[Path, int], Array]  # a directory and its frame count -> visibilities


def open_sot(directory: Path) -> Sequence:
    """Open one sequence directory. The files beside `groundtruth.txt` identify the layout."""
    label_files = [directory / LABEL_FILE]
    if (directory / "cover.label").exists() or directory.name.startswith("GOT-10k_"):
        return _create_sequence(
            directory.name, ImageFileSource(directory), label_files, _read_got10k_visibility, fps=_GOT10K_FPS
        )
    frame_source = find_frame_source(directory, "img")
    if any((directory / name).exists() for name in _LASOT_FLAG_FILES):
        is_person = directory.name.startswith("person-")
        return _create_sequence(
            directory.name, frame_source, label_files, _read_lasot_visibility, origin=1, is_person=is_person
        )
    while (extra_path := directory / f"groundtruth.{len(label_files) + 1}.txt").exists():
        label_files.append(extra_path)
    return _create_sequence(directory.name, frame_source, label_files)


def open_trackingnet(label_file: Path) -> Sequence:
    """Open `CHUNK/anno/NAME.txt`, with frames from `frames/NAME/` or else from `zips/NAME.zip`."""
    chunk, name = label_file.parent.parent, label_file.stem
    frame_directory = chunk / "frames" / name
    frame_source = (
        ImageFileSource(frame_directory)
        if frame_directory.is_dir()
        else ZipArchiveSource(chunk / "zips" / f"{name}.zip")
    )
    return _create_sequence(name, frame_source, [label_file])


def _read_got10k_visibility(directory: Path, frame_count: int) -> Array:
    absence_flags, cover_grades = (
        read_flags(directory / name, frame_count) for name in ("absence.label", "cover.label")
    )
    return np.where(absence_flags != 0, 0, cover_grades / _GOT10K_FULL_COVER)


def _read_lasot_visibility(directory: Path, frame_count: int) -> Array:
    occlusion_flags, out_of_view_flags = (
        read_flags(directory / name, frame_count) for name in _LASOT_FLAG_FILES
    )
    return np.where((occlusion_flags != 0) | (out_of_view_flags != 0), 0.0, 1.0)


def _create_sequence(
    name: str,
    frame_source: FrameSource,
    label_files: list[Path],
    read_visibility: _VisibilityReader | None = None,
    *,
    origin: int = 0,
    is_person: bool = False,
    fps: float | None = None,
) -> Sequence:
    read_labels = partial(_read_labels, frame_source, label_files, read_visibility, origin, is_person)
    return Sequence(
        name,
        frame_source,
        read_labels,
        label_files[0].parent,
        all_people=False,
        origin=origin,
        declared_fps=fps,
    )


def _read_labels(
    frame_source: FrameSource,
    label_files: list[Path],
    read_visibility: _VisibilityReader | None,
    origin: int,
    is_person: bool,
) -> LabelsByFrame:
    """Read one object from each of `label_files`. The first is the target."""
    boxes_by_object = [_read_boxes(path, frame_source, origin) for path in label_files]
    is_complete = len(boxes_by_object[0]) == len(frame_source)
    indices = np.concatenate([np.arange(len(boxes)) for boxes in boxes_by_object])
    ids = np.repeat(TARGET_ID + np.arange(len(boxes_by_object)), [len(boxes) for boxes in boxes_by_object])
    visibilities = (
        read_visibility(label_files[0].parent, len(frame_source)) if read_visibility and is_complete else 1.0
    )
    labels = Labels.from_columns(
        np.concatenate(boxes_by_object), ids, person=is_person, visibility=visibilities
    )
    is_present = (compute_area(labels.boxes) > 0) & (labels.visibility > 0)
    return LabelsByFrame(indices[is_present], labels[is_present], is_complete=is_complete)


def _read_boxes(path: Path, frame_source: FrameSource, origin: int) -> Array:
    boxes = read_table(path, BOX_COLUMNS).get_boxes(origin)
    if len(boxes) not in (1, len(frame_source)):  # a test split labels only the first frame
        raise UttError(
            f"{path} has {len(boxes)} boxes, but {frame_source.path} has {len(frame_source)} frames; "
            "write 0,0,0,0 where the target is absent"
        )
    return boxes
