"""Entry point of `python -m utt_ros.cli`, which runs `utt` with a specific interpreter."""

import sys

from utt_ros.cli.main import console

sys.exit(console())
