import pytest
from tracking.cached_networks import CachedNetworks

from utt_ros.io.video import Video
from utt_ros.tracking import Options, Tracker


@pytest.fixture(scope="session")
def networks():
    """Return the default tracker's networks, with the shipped weights."""
    options = Options()
    return CachedNetworks(options.model, options.backend, options.key_detector)


@pytest.fixture
def tracker(networks):
    """Return a new tracker with the default options."""
    return Tracker(networks=networks)


@pytest.fixture(scope="session")
def frames(clip):
    """Return the demo clip's first 40 images, which are 0.1 s apart."""
    return [image for _, _, image in Video(clip).read_frames(1, 40)]
