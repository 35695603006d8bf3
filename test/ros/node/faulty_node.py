"""`utt node` with faults: a white frame blocks until stdin has a line, and a black frame raises."""

import sys

from utt_ros.cli.main import console
from utt_ros.errors import BackendError
from utt_ros.tracking import Tracker

original_update = Tracker.update


def update_with_faults(tracker, image, stamp, **geometry):
    if image.min() == 255:
        print("inference blocked", flush=True)
        input()
    if image.max() == 0:
        raise BackendError("injected backend failure")
    return original_update(tracker, image, stamp, **geometry)


Tracker.update = update_with_faults
sys.exit(console())
