"""`utt export`: compile the networks into the cache ahead of time."""

import argparse

from utt_ros.cli.arguments import values
from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.errors import UttError
from utt_ros.files import get_cache_directory

_DEFAULT_SIZES = [(640, 480), (1280, 720)]
_EPILOG = """\
It builds TensorRT's engines or OpenVINO's graphs into ~/.cache/utt_ros, so
that tracking does not wait for them. Run it on the computer and as the user
that will track, with the same --model, --detector and --backend. Ctrl-C keeps
the finished ones. The back ends cuda and torch have nothing to build, and exit
1.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument(
        "--size",
        type=values.parse_size,
        nargs="+",
        default=_DEFAULT_SIZES,
        metavar="WxH",
        help="the cameras' image sizes; only the aspect ratio matters (default: 640x480 1280x720)",
    )
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    import numpy as np

    from utt_ros.runtime.networks import Networks
    from utt_ros.tracking import Tracker

    options = parse_options(args)
    _validate_cacheable(options.backend)
    # With `live`, every engine is requested before the first is waited for, so the progress has a total.
    networks = Networks(options.model, options.backend, options.key_detector, live=True)
    tracker, backend = Tracker(options, networks=networks), networks.backend
    _validate_cacheable(backend.name)
    for width, height in args.size:
        tracker.reset()
        # The first frame of a size compiles every graph that later frames can need.
        tracker.update(np.zeros((height, width, 3), np.uint8), 0.0)
    backend.wait_for_builds()
    for width, height in args.size:
        print(f"{width}x{height} is ready for {backend.name}, in {get_cache_directory()}")
    return 0


def _validate_cacheable(backend_name: str) -> None:
    if backend_name in ("cuda", "torch"):
        raise UttError(f"backend {backend_name} has nothing to build ahead of time; tensorrt and openvino do")
