import pytest
from runtime.reference import Clips
from sample_dataset import CROWD_SEQUENCE, PERSON_SEQUENCE

from utt_ros.datasets import open_dataset


@pytest.fixture(scope="session")
def clips(sample_data):
    """Return the input of the comparisons with eager PyTorch."""
    return Clips(*(open_dataset(sample_data / path)[0] for path in (CROWD_SEQUENCE, PERSON_SEQUENCE)))
