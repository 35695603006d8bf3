"""Read each supported data set layout into the same `Sequence` type."""

from utt_ros.datasets.dataset import Dataset
from utt_ros.datasets.labels import Labels
from utt_ros.datasets.layouts import open_dataset
from utt_ros.datasets.sequence import Sequence

__all__ = ["Dataset", "Labels", "Sequence", "open_dataset"]
