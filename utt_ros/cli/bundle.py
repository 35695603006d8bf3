"""`utt bundle`: copy a model and its dependencies to a directory, for offline use."""

import argparse
import filecmp
import shutil
from pathlib import Path

from utt_ros.cli.arguments.options import add_options, parse_options
from utt_ros.errors import UttError
from utt_ros.files import write_atomically
from utt_ros.model import files
from utt_ros.model.companions import COMPANION_FILES, get_companion_path

_EPILOG = """\
The directory gets the weights, the person descriptor, the evidence weights and
every pretrained model that --model and --detector need, as plain files: 180 MB
by default. A bundle made with `--detector none` needs that option on the robot
too. The networks are compiled on the robot, offline.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("directory", type=Path, help="a new directory, to use later as the option `model`")
    add_options(parser)


def run_command(args: argparse.Namespace) -> int:
    options, directory = parse_options(args), args.directory
    if (directory / files.BUNDLED_WEIGHTS).exists():
        raise UttError(f"{directory} already holds a model; specify a new directory")
    weights_path = files.resolve_weights_path(options.model)
    config = files.read_config(weights_path, as_stored=True)
    sources_by_destination = {
        directory / name: get_companion_path(weights_path, name) for name in COMPANION_FILES
    }
    for destination, source in sources_by_destination.items():
        if destination.exists() and not filecmp.cmp(destination, source, shallow=False):
            raise UttError(f"{destination} exists and differs from {source}; specify a new directory")
    pretrained_models: list[tuple[str, str | None, tuple[str, ...]]] = []
    if options.key_detector:
        pretrained_models.append((options.key_detector, None, files.DETECTOR_FILES))
    if config.frozen_backbone:
        backbone_files = files.DETECTOR_FILES if config.detection_head == "detr" else (files.HUB_WEIGHTS,)
        pretrained_models.append((config.backbone, config.revision, backbone_files))
    for name, revision, file_names in pretrained_models:
        source = files.fetch_pretrained_model(
            files.resolve_pretrained_path(weights_path, name, revision), revision, file_names
        )
        sources_by_destination |= {
            files.get_bundle_path(directory, name, revision) / file_name: source / file_name
            for file_name in file_names
        }
    # The weights are copied last, so that their presence marks a complete bundle.
    for destination, source in (
        *sources_by_destination.items(),
        (directory / files.BUNDLED_WEIGHTS, weights_path),
    ):
        with write_atomically(destination, max_mode=source.stat().st_mode & 0o666) as temporary_path:
            shutil.copyfile(source, temporary_path)
    print(f"{directory} is ready: use it as the option `model`")
    return 0
