import gc
import os
from pathlib import Path

import pytest

from utt_ros.errors import UttError
from utt_ros.io.demo_clip import fetch_demo_clip
from utt_ros.ros.node.allocator import reuse_image_memory

# The commands set this before they open a video. FFmpeg reads it once, and tests write videos earlier.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

TEST_DIRECTORY = Path(__file__).parent
# The slowest directories run first, so that the workers finish together. The second needs no compiled graph,
# so its worker does not repeat the first worker's cold start.
SLOW_DIRECTORIES = ("ros", "training", "tracking", "runtime", "cli", "install", "compatibility")
# DDS domains could collide between workers, and the back ends' tests share the reference outputs.
SINGLE_WORKER_DIRECTORIES = ("ros", "runtime")


def assign_worker_cores():
    """Give each pytest-xdist worker its own cores, since every library starts one thread per visible core."""
    worker_index = int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw"))
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[worker_index :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])] or cores)


def pytest_configure(config):
    # Each collection scans the millions of objects that PyTorch and transformers create.
    gc.set_threshold(100_000)
    if hasattr(config, "workerinput"):
        assign_worker_cores()
        reuse_image_memory()
        os.environ.pop("GLIBC_TUNABLES", None)  # so that a node under test has its own settings


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Start the workers with transparent huge pages, since page faults dominate large tensors."""
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"


def get_top_directory(item):
    """Return the first component of a test's path below `TEST_DIRECTORY`, or "" if it is elsewhere."""
    is_inside = item.path.is_relative_to(TEST_DIRECTORY)
    return item.path.relative_to(TEST_DIRECTORY).parts[0] if is_inside else ""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sort the tests by `SLOW_DIRECTORIES`, and keep each file's fixtures in one worker."""
    ranks = {name: rank for rank, name in enumerate(SLOW_DIRECTORIES)}
    items.sort(key=lambda item: ranks.get(get_top_directory(item), len(ranks)))
    for item in items:
        directory = get_top_directory(item)
        group = directory if directory in SINGLE_WORKER_DIRECTORIES else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def data():
    """Return the directory of labelled sequences, with sot/, mot/ and stills/ in it."""
    directory = os.environ.get("UTT_DATA")
    if not directory:
        pytest.skip("needs labelled video: set UTT_DATA to its directory")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def clip():
    """Return the demo's video: 768×576 at 10 Hz, with three people walking in its first frames."""
    try:
        return fetch_demo_clip()
    except UttError as error:
        pytest.skip(f"needs the demo clip: {error}")


@pytest.fixture(scope="session")
def sample_data(clip, tmp_path_factory):
    """Return a small data set with the layout of `data`, for the tests that measure no score."""
    from sample_dataset import write_sample_dataset  # NumPy must load after `assign_worker_cores`

    return write_sample_dataset(clip, tmp_path_factory.mktemp("sample_data"))
