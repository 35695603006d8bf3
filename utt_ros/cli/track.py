"""`utt track`: run the tracker on a video source, and write rows or an annotated video."""

import argparse
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TextIO

from utt_ros.cli.arguments import values
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.errors import UttError
from utt_ros.files import validate_output_paths, write_atomically
from utt_ros.io.video_frames import VideoFrame, VideoSource
from utt_ros.tracking import Detections, State, Tracks

_EPILOG = """\
Without --select or --load-target, every person is tracked. The tracker uses
only past frames. A terminal shows a progress bar.

Each TRACKED object in each frame has a row,
frame,id,x,y,w,h,score,class,-1,-1, in source pixels counted from 0. With
several --classes, `class` is the index in that list, from 1; otherwise it is
-1. The video names every class but `person`.

sources:
  video                 anything that FFmpeg decodes: MP4, MOV, MKV, WebM and
                        AVI, at 8 or 10 bits. Rotation metadata and variable
                        frame rates are applied. An MP4 or MOV that was
                        truncated before its index is unreadable
  directory of frames   its images in natural order (2.jpg before 10.JPG), at
                        30 Hz. Other files are ignored
  rosbag2 recording     the directory, or one .mcap or .db3 file of it,
                        optionally split or compressed with zstd. Needs neither
                        ROS nor metadata.yaml
  ROS 1 .bag            uncompressed, BZ2 or LZ4. Run `rosbag reindex` first if
                        its index is missing
  URL                   rtsp://, rtsps://, http:// or https://: a live stream,
                        such as H.264 or MJPEG, or a video file if the HTTP
                        server states its length

A recording's images may have any encoding in docs/cameras.md, raw or
compressed. H.264 and H.265 may also be in foxglove_msgs/CompressedVideo or
ffmpeg_image_transport_msgs/FFMPEGPacket, and start at the first keyframe.
Depth and calibration are not read. If several image topics are not named as
depth, --topic is required, and the error lists them. Frames are numbered by
their order in the topic. Time comes from the images' stamps, jumps included;
while they are zero or repeat, the recorder's clock advances it. A .zstd file
is unpacked into $TMPDIR during the run. A compressed message or MCAP chunk may
expand to 300 MB.

A live stream supplies its newest frame whenever the tracker is ready, stamped
on arrival. The first connection must succeed within 10 seconds. After that, a
stream that closes or is silent for 5 seconds is reconnected indefinitely.
Messages show only a URL's scheme, host and port, but `ps` shows other users
the whole command line. No real camera and no TLS connection has been tested.

Each frame of a file is decoded while the previous one is tracked. At 4K,
decoding H.264 can take longer than tracking.

errors:
  corrupt frame, or one larger than 8K
                        it keeps its number and has no rows, as do the frames
                        predicted from it. The command finishes, prints the
                        count and exits 1
  truncated source      the results for its frames are written; exit 1
  Ctrl-C, SIGTERM, SIGHUP
                        the results so far are written to NAME.partial.SUFFIX;
                        exit 130. A live stream without --stop gets the usual
                        names and exit 0
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("video", help="a video, a directory of frames, a recording, or an RTSP or HTTP URL")
    parser.add_argument("--topic", metavar="NAME", help="which of a recording's image topics to track")
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument(
        "--select", type=values.parse_box, metavar="X,Y,W,H", help="follow this box of frame --start"
    )
    selection.add_argument(
        "--load-target", type=Path, metavar="FILE", help="follow this saved person once they are seen"
    )
    parser.add_argument(
        "--save-target", type=Path, metavar="FILE", help="save the followed person at the end"
    )
    parser.add_argument(
        "--start", type=values.parse_count, default=1, metavar="N", help="the first frame, from 1"
    )
    parser.add_argument("--stop", type=values.parse_count, metavar="M", help="the last frame, inclusive")
    parser.add_argument(
        "--detections",
        type=Path,
        metavar="FILE",
        help="replace the detectors with MOTChallenge detections, whose pixels count from 1",
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write the rows (default without --render: standard output)"
    )
    parser.add_argument(
        "--render",
        type=Path,
        metavar="FILE.mp4",
        help="write an annotated MPEG-4 Part 2 video: .mp4, .mov, .mkv or .avi",
    )
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from utt_ros.io.network_stream import NetworkStream
    from utt_ros.io.sources import open_video_source

    options, output_paths = parse_options(args), [args.out, args.render, args.save_target]
    _validate_arguments(args)
    validate_output_paths(
        inputs=[Path(args.video), args.detections, args.load_target, Path(options.model)],
        outputs=output_paths,
    )
    video = open_video_source(args.video, args.topic)
    decode_errors: list[UttError] = []
    with ExitStack() as stack:
        if isinstance(video, NetworkStream):  # reading ahead would make each frame stale
            stack.callback(video.close)
            frames = video.read_frames(args.start, args.stop)
        else:
            validate_output_paths(inputs=video.files, outputs=output_paths)
            frames = stack.enter_context(closing(_prefetch_frames(video, args, decode_errors)))
        get_detections = _open_detections(args.detections)
        write_result = _open_outputs(stack, args, video.fps, options.classes)
        from utt_ros.tracking import Tracker  # slow to import, so it follows validation

        tracker = Tracker(options)
        if args.select:
            tracker.follow(box=args.select)
        elif args.load_target:
            tracker.load_target(args.load_target)
        last_frame_number = min(filter(None, (args.stop, video.frame_count)), default=None)
        progress = tqdm(
            frames, total=last_frame_number and last_frame_number - args.start + 1, unit="frame", disable=None
        )
        is_endless, has_results = isinstance(video, NetworkStream) and not args.stop, False
        try:
            for frame in stack.enter_context(progress):
                frame_number, stamp, image = frame
                write_result(frame, tracker.update(image, stamp, get_detections(frame_number)))
                has_results = True
        except KeyboardInterrupt:
            if not (is_endless and has_results):  # Ctrl-C is the normal end of an endless stream
                raise
    if args.save_target:  # after the outputs are complete, so that an error here keeps them
        tracker.save_target(args.save_target)
    if decode_errors:
        raise decode_errors[0]
    return 0


def _validate_arguments(args: argparse.Namespace) -> None:
    if args.stop and args.stop < args.start:
        raise UttError(f"--stop {args.stop} is before --start {args.start}")
    if args.save_target and not (args.select or args.load_target):
        raise UttError("--save-target needs --select or --load-target")


def _prefetch_frames(
    video: VideoSource, args: argparse.Namespace, decode_errors: list[UttError]
) -> Generator[VideoFrame, None, None]:
    """Decode the first frame now, and each later one on a thread while the previous one is tracked.

    An error after the first frame is appended to `decode_errors`, so that the results are still written.
    """
    frames = video.read_frames(args.start, args.stop)
    first_frame = next(frames, None)
    if first_frame is None:
        raise UttError(f"{video.name} ends before frame {args.start}")
    if args.select and first_frame[0] != args.start:
        raise UttError(
            f"--select refers to frame {args.start}, which cannot be decoded; try --start {first_frame[0]}"
        )

    def generate_frames(frame: VideoFrame | None) -> Generator[VideoFrame, None, None]:
        with ThreadPoolExecutor(1) as executor:
            while frame:
                next_frame_future = executor.submit(lambda: next(frames, None))
                yield frame
                try:
                    frame = next_frame_future.result()
                except UttError as error:
                    decode_errors.append(error)
                    return

    return generate_frames(first_frame)


def _open_detections(path: Path | None) -> Callable[[int], Detections | None]:
    """Return a function from a frame number to its external detections."""
    from utt_ros.datasets.detections import read_detections

    if path is None:
        return lambda _: None
    detections = read_detections(path)
    return lambda frame_number: Detections(*detections[frame_number])


def _open_outputs(
    stack: ExitStack, args: argparse.Namespace, fps: float, classes: tuple[str, ...]
) -> Callable[[VideoFrame, Tracks], None]:
    """Return a function that writes the rows and the annotated image of one frame."""
    from utt_ros.drawing import TrackAnnotator
    from utt_ros.io.video_writer import open_video_writer

    rows_file: TextIO | None = None if args.render else sys.stdout
    if args.out:
        temporary_path = stack.enter_context(write_atomically(args.out, keep_partial=True))
        rows_file = stack.enter_context(temporary_path.open("w"))
    write_image = args.render and stack.enter_context(open_video_writer(args.render, fps, keep_partial=True))
    annotator = TrackAnnotator()
    class_numbers = {
        name.strip().lower(): class_number for class_number, name in enumerate(classes, 1) if len(classes) > 1
    }

    def write_result(frame: VideoFrame, tracks: Tracks) -> None:
        frame_number, stamp, image = frame
        if rows_file:
            rows_file.write("".join(_format_rows(frame_number, tracks, class_numbers)))
            rows_file.flush()  # for a reader of a pipe, and so that SIGKILL loses no row
        if write_image:
            write_image(annotator.draw(image, tracks, stamp))

    return write_result


def _format_rows(frame_number: int, tracks: Tracks, class_numbers: dict[str, int]) -> Iterator[str]:
    from utt_ros.datasets.rows import format_row
    from utt_ros.datasets.table import MISSING_VALUE

    for track in tracks:
        if track.state is State.TRACKED:
            yield format_row(
                frame_number, track.id, track.box, track.score, class_numbers.get(track.label, MISSING_VALUE)
            )
