"""`utt label`: pre-label a recording with the tracker, for correction in a labelling tool."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from utt_ros.boxes import Image
from utt_ros.cli.arguments import values
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.datasets.coco_writer import CocoImage, write_coco
from utt_ros.datasets.labels import normalize_class_name
from utt_ros.errors import UttError
from utt_ros.files import write_atomically
from utt_ros.io.video_frames import VideoFrame
from utt_ros.tracking import Box, Options, State

# The layout of CVAT's COCO 1.0 format.
LABEL_FILE, IMAGE_DIRECTORY = "annotations/instances_default.json", "images/default"
_DESCRIPTION = "Model-labelled by `utt label`, and not corrected"
_EPILOG = """\
It tracks every frame, and writes a COCO data set in CVAT's layout:
images/default/ and annotations/instances_default.json. --classes labels all
tracks of those classes; with neither it nor --select, people are labelled.
After Ctrl-C or a damaged frame, the directory holds the frames so far, with
their labels. The boxes are model-labelled, so correct them before training.

importing:
  CVAT                  zip the two directories, and import the archive into a
                        project as COCO 1.0
  Label Studio          `label-studio-converter import coco -i
                        annotations/instances_default.json -o tasks.json`, from
                        label-studio-sdk, creates the tasks and prints the
                        remaining steps

That converter (2.1.2) and Datumaro (1.13.12), on which CVAT's importer is
built, read the output. Neither web application has been tested.
"""


class Selection(NamedTuple):
    """An object to follow from its box in one frame."""

    class_name: str
    frame_number: int
    box: Box


def _parse_selection(text: str) -> Selection:
    """Parse NAME:FRAME:X,Y,W,H."""
    parts = text.rsplit(":", 2)
    if len(parts) != 3 or not parts[0].strip():
        raise argparse.ArgumentTypeError(f"a selection is NAME:FRAME:X,Y,W,H, not {text!r}")
    return Selection(normalize_class_name(parts[0]), values.parse_count(parts[1]), values.parse_box(parts[2]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add_argument = parser.add_argument
    add_argument("video", help="any source of `utt track`")
    add_argument("--out", type=Path, required=True, metavar="DIRECTORY", help="a new or empty directory")
    add_argument("--topic", metavar="NAME", help="which of a recording's image topics to label")
    add_argument(
        "--select",
        type=_parse_selection,
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME:FRAME:X,Y,W,H",
        help="follow this box from FRAME, and label it NAME while it is TRACKED",
    )
    add_argument(
        "--every",
        type=values.parse_count,
        default=15,
        metavar="N",
        help="write every Nth frame (default: 15)",
    )
    add_argument("--start", type=values.parse_count, default=1, metavar="N", help="the first frame, from 1")
    add_argument("--stop", type=values.parse_count, metavar="M", help="the last frame")
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from utt_ros.io.network_stream import NetworkStream
    from utt_ros.io.sources import open_video_source

    options = parse_options(args)
    _validate_arguments(args)
    # People are the default only without a selection, since every extra class must be corrected too.
    detected_classes = options.classes if "classes" in args or not args.select else ()
    selected_classes = [selection.class_name for selection in args.select]
    class_names = list(dict.fromkeys([*map(normalize_class_name, detected_classes), *selected_classes]))
    video = open_video_source(args.video, args.topic)
    images: list[CocoImage] = []
    with ExitStack() as stack:
        if isinstance(video, NetworkStream):
            stack.callback(video.close)
        frames = stack.enter_context(
            tqdm(video.read_frames(args.start, args.stop), unit="frame", disable=None)
        )
        results = _track_objects(frames, options, args.select, detect=bool(detected_classes))
        try:
            for index, (frame_number, image, objects) in enumerate(results):
                if index % args.every == 0:
                    file_name = f"frame_{frame_number:06d}.jpg"
                    _write_jpeg(args.out / IMAGE_DIRECTORY / file_name, image)
                    images.append(CocoImage(file_name, image.shape[1], image.shape[0], list(objects)))
        finally:  # after an interruption or a damaged frame, the written images keep their labels
            if images:
                write_coco(args.out / LABEL_FILE, images, class_names, _DESCRIPTION)
    if not images:
        raise UttError(f"{video.name} ends before frame {args.start}")
    box_count = sum(len(image.objects) for image in images)
    print(f"{args.out} has {len(images)} images and {box_count} model-labelled boxes; correct them next")
    return 0


def _validate_arguments(args: argparse.Namespace) -> None:
    if args.out.exists() and (not args.out.is_dir() or any(args.out.iterdir())):
        raise UttError(f"--out {args.out} exists; specify a new or empty directory")
    if args.stop and args.stop < args.start:
        raise UttError(f"--stop {args.stop} is before --start {args.start}")
    for class_name, frame_number, _ in args.select:
        if not args.start <= frame_number <= (args.stop or frame_number):
            raise UttError(f"--select {class_name} is in frame {frame_number}, outside --start and --stop")


def _track_objects(
    frames: Iterable[VideoFrame], options: Options, selections: list[Selection], *, detect: bool
) -> Iterator[tuple[int, Image, list[tuple[str, Box]]]]:
    """Yield each frame's number and image, and the class and box of each `TRACKED` object.

    Each selection has its own tracker. With `detect`, one more tracks `options.classes`.
    """
    from utt_ros.tracking import Tracker

    perceiving_tracker = Tracker(options)
    trackers: list[tuple[str | None, Tracker]] = [(None, perceiving_tracker)] if detect else []
    pending_selections = list(selections)
    for frame_number, stamp, image in frames:
        for selection in [
            selection for selection in pending_selections if selection.frame_number == frame_number
        ]:
            tracker = Tracker(options, networks=perceiving_tracker.networks)
            tracker.follow(box=selection.box)
            trackers.append((selection.class_name, tracker))
            pending_selections.remove(selection)
        objects = []
        for class_name, tracker in trackers:
            tracks = tracker.update(image, stamp)
            objects += [
                (class_name or normalize_class_name(track.label), track.box)
                for track in tracks
                if track.state is State.TRACKED and (class_name is None or track.id == tracks.selected_id)
            ]
        yield frame_number, image, objects
    for class_name, frame_number, _ in pending_selections:
        raise UttError(f"--select {class_name} is in frame {frame_number}, which the video does not have")


def _write_jpeg(path: Path, image: Image) -> None:
    import cv2

    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
