"""`utt doctor`: check the installation, the GPU and the camera."""

import argparse
import logging
from collections.abc import Iterator

from utt_ros.cli.arguments import values
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.doctor import system
from utt_ros.doctor.finding import Finding, Status, catch_errors
from utt_ros.doctor.networks import check_networks

_DEFAULT_IMAGE_SIZE = (640, 480)  # for the networks, if no image arrives
_INSTALL_REMEDY = "follow docs/install.md"
_EPILOG = """\
Start the camera, and pass the node's topics, frames and options. Each check
prints one line, with a remedy for a fault. The exit status is 0 if no line is
FAIL. The output can be attached to a bug report: it holds no password, and
saved targets are not read. Speed is measured by `utt bench` instead.

checks:
  Python, JetPack, ROS  FAIL: no rclpy, or the messages are not built. WARN:
                        JetPack before 6.1, or JetPack 6 without Humble
  Image topic, rate, encoding
                        FAIL: no image within --timeout, under 2 Hz over
                        --duration, or none decodes. WARN: under 9 Hz, lost
                        images, or a second publisher
  Calibration           FAIL: missing or invalid
  Depth                 FAIL: published, but missing or invalid for over 25% of
                        the images. WARN: not published, and no --ground-frame
  TF                    FAIL: over 25% of the images have no pose in
                        --fixed-frame or --ground-frame
  PyTorch, TensorRT, power mode
                        FAIL: PyTorch before 2.6. WARN: an unused GPU, no
                        TensorRT, or a mode other than MAXN
  Tracker, engines      FAIL: the model cannot load, or track a blank frame.
                        WARN: no cached engines for the camera's size
  Parity                FAIL: the selected back end differs from PyTorch on the
                        person descriptor or the track transformer. WARN:
                        another back end does

The GPU and Jetson checks have run only against test doubles.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    for topic in ("image", "camera_info", "depth"):
        parser.add_argument(
            f"--{topic.replace('_', '-')}",
            default=topic,
            metavar="TOPIC",
            help=f"the node's `{topic}` topic (default: {topic})",
        )
    for frame in ("fixed_frame", "ground_frame"):
        parser.add_argument(
            f"--{frame.replace('_', '-')}", default="", metavar="FRAME", help=f"the node's `{frame}`, if any"
        )
    for flag, default, help_text in (
        ("--timeout", 5.0, "how long to wait for the first image"),
        ("--duration", 3.0, "how long to observe the camera"),
    ):
        parser.add_argument(
            flag,
            type=values.parse_positive_float,
            default=default,
            metavar="SECONDS",
            help=f"{help_text} (default: {default:g})",
        )
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Print each finding as soon as it is available. Return 1 if any has the status `FAIL`."""
    failed_components, logger, handler = [], logging.getLogger("utt_ros"), logging.NullHandler()
    logger.addHandler(handler)  # the findings replace the log's warnings, which are not redacted
    try:
        for finding in _run_checks(args):
            print(finding.format_line(), flush=True)
            if finding.status == Status.FAIL:
                failed_components.append(finding.component)
    finally:
        logger.removeHandler(handler)
    print(
        f"The robot cannot follow: {', '.join(failed_components)}."
        if failed_components
        else "The robot can follow."
    )
    return int(bool(failed_components))


def _run_checks(args: argparse.Namespace) -> Iterator[Finding]:
    options, image_sizes = parse_options(args), [_DEFAULT_IMAGE_SIZE]
    yield from system.check_platform()
    yield from catch_errors(
        _check_ros_and_camera(args, image_sizes), "ROS", "source ROS 2 and a workspace with utt_ros built"
    )
    yield from catch_errors(system.check_pytorch(), "PyTorch", _INSTALL_REMEDY)
    yield from catch_errors(system.check_tensorrt(), "TensorRT", "see docs/tensorrt.md", Status.WARN)
    yield from catch_errors(
        system.check_power_mode(), "Power mode", "run `nvpmodel -q` on the host", Status.WARN
    )
    yield from catch_errors(
        check_networks(options, image_sizes[-1]), "Tracker", "see docs/troubleshooting.md"
    )


def _check_ros_and_camera(args: argparse.Namespace, image_sizes: list[tuple[int, int]]) -> Iterator[Finding]:
    """Yield the ROS and camera findings. Append the image size to `image_sizes` if an image arrives."""
    yield from system.check_ros()
    from utt_ros.ros.tools.camera_checks import check_camera
    from utt_ros.ros.tools.camera_probe import CameraSettings, observe_camera

    def run_camera_checks() -> Iterator[Finding]:
        settings = CameraSettings(
            args.image, args.camera_info, args.depth, args.fixed_frame, args.ground_frame
        )
        observation = observe_camera(settings, args.timeout, args.duration)
        image_sizes.extend(filter(None, [observation.image_size]))
        yield from check_camera(settings, observation)

    yield from catch_errors(run_camera_checks(), "Image topic", "check the topics' names")
