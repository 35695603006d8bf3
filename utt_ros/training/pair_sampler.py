"""Sample two frames of one sequence from a weighted mixture of data sets."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from utt_ros.boxes import Array, Image, clip_boxes
from utt_ros.datasets import Labels, Sequence, open_dataset
from utt_ros.errors import UttError

_SEQUENCE_CACHE_SIZE = 4096  # sequences with cached labels: enough for all identities of a crop data set


class LabelledImage(NamedTuple):
    """One frame and its labels."""

    image: Image
    labels: Labels
    boxes: Array  # the labels' boxes, clipped to the image


class FramePair(NamedTuple):
    """Two frames of a video, or the same still image twice."""

    sequence: Sequence
    reference: LabelledImage
    search: LabelledImage

    @property
    def is_still(self) -> bool:
        return self.reference is self.search

    def get_global_ids(self, ids: Array) -> Array:
        """Map this sequence's object `ids` to IDs that are unique across sequences."""
        prefix = zlib.crc32(f"{self.sequence.directory}/{self.sequence.name}".encode()) << 30
        return np.asarray(prefix + ids % (1 << 30))


class PairSampler:
    """Sample frame pairs from data sets, each with its own weight."""

    def __init__(
        self, data_directory: Path, dataset_weights: dict[str, float], hold_out_every: int = 0
    ) -> None:
        """With `hold_out_every` N, exclude every Nth still image of each data set."""
        self._hold_out_every = hold_out_every
        self._datasets = [open_dataset(data_directory / Path(path).expanduser()) for path in dataset_weights]
        self._probabilities = np.array(list(dataset_weights.values())) / sum(dataset_weights.values())
        self._get_sequence = lru_cache(_SEQUENCE_CACHE_SIZE)(lambda dataset, index: dataset[index])

    def extract_video_frames(self) -> None:
        """Extract the frames of video files now, so that the workers do not all do it concurrently."""
        videos = [
            sequence for dataset in self._datasets if dataset[0].source.path.is_file() for sequence in dataset
        ]
        with ThreadPoolExecutor() as pool:
            list(pool.map(Sequence.warm_caches, videos))

    def sample_pair(self, rng: Generator, max_gap: int) -> FramePair:
        """Sample two frames that are fewer than `max_gap` frames apart."""
        dataset = self._datasets[rng.choice(len(self._datasets), p=self._probabilities)]
        index = int(rng.integers(len(dataset)))
        sequence: Sequence = self._get_sequence(dataset, index)
        if len(sequence) == 1 and is_held_out(index, self._hold_out_every):
            return self.sample_pair(rng, max_gap)
        if not sequence.is_labelled:
            raise UttError(f"{sequence.directory} has no labels to train on for {sequence.name}")
        reference_index = int(rng.integers(len(sequence)))
        reference = _load_labelled_image(sequence, reference_index)
        low, high = max(reference_index - max_gap + 1, 0), min(reference_index + max_gap, len(sequence))
        if high - low == 1:
            return FramePair(sequence, reference, reference)
        search_index = int(rng.integers(low, high - 1))
        return FramePair(
            sequence,
            reference,
            _load_labelled_image(sequence, search_index + (search_index >= reference_index)),
        )


def is_held_out(index: int, hold_out_every: int) -> bool:
    """Return whether the still image at 0-based `index` is held out. `hold_out_every` 0 holds out none."""
    return hold_out_every > 0 and (index + 1) % hold_out_every == 0


def _load_labelled_image(sequence: Sequence, index: int) -> LabelledImage:
    image, labels = sequence.image(index), sequence.labels(index)
    return LabelledImage(image, labels, clip_boxes(labels.boxes, image.shape[1], image.shape[0]))
