"""Load person crops into memory, and sample batches of identities from them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from utt_ros.boxes import Array, get_size
from utt_ros.datasets import Sequence, open_dataset
from utt_ros.errors import UttError
from utt_ros.runtime.resample import extract_person_crops
from utt_ros.training.descriptor.recipe import CROPS_PER_IDENTITY
from utt_ros.training.pair_sampler import is_held_out

_MIN_BOX_SIZE = (16, 48)  # width and height in pixels; a smaller person shows no clothing detail
_MIN_VISIBILITY = 0.7  # a more occluded box can show another identity
_MAX_FRAMES_PER_SEQUENCE = 200  # evenly spaced; bounds the memory, at 24 KiB a crop


class IdentityBatch(NamedTuple):
    """`CROPS_PER_IDENTITY` consecutive rows for each sampled identity."""

    crop_indices: Tensor  # (N,) into `IdentityCrops.crops`
    identities: Tensor  # (N,) from 0 to `IdentityCrops.identity_count` - 1


class IdentityCrops:
    """The crops of every person who appears in at least two frames of a sequence."""

    def __init__(self, data_directory: Path, dataset_weights: dict[str, float]) -> None:
        datasets = [_load_identities(data_directory / Path(path).expanduser()) for path in dataset_weights]
        identities = [crops for dataset in datasets for crops in dataset]
        self.crops = torch.from_numpy(np.concatenate(identities))  # (N, 128, 64, 3) uint8, BGR
        self.identity_count = len(identities)
        self._crop_offsets = np.cumsum([0, *map(len, identities)])
        self._identity_offsets = np.cumsum([0, *map(len, datasets)])
        self._probabilities = np.array(list(dataset_weights.values())) / sum(dataset_weights.values())

    def sample_batch(self, rng: Generator, batch_size: int) -> IdentityBatch:
        """Sample from a single data set, so that camera characteristics do not separate the identities."""
        dataset_index = rng.choice(len(self._probabilities), p=self._probabilities)
        candidates = np.arange(*self._identity_offsets[dataset_index : dataset_index + 2])
        identities = np.resize(rng.permutation(candidates), batch_size // CROPS_PER_IDENTITY)
        crop_indices = [
            np.resize(start + rng.permutation(stop - start), CROPS_PER_IDENTITY)
            for start, stop in self._crop_offsets[identities[:, None] + [0, 1]]
        ]
        return IdentityBatch(
            torch.from_numpy(np.concatenate(crop_indices)),
            torch.from_numpy(identities.repeat(CROPS_PER_IDENTITY)),
        )


def load_unlabelled_crops(path: Path, hold_out_every: int) -> Tensor:
    """Return the crops (N, 128, 64, 3) of a data set's people, except those in held-out stills."""
    sequences = [
        sequence
        for index, sequence in enumerate(open_dataset(path))
        if len(sequence) > 1 or not is_held_out(index, hold_out_every)
    ]
    if not (people := _load_people(sequences)):
        raise UttError(
            f"unlabelled_data: {path} has no person box of at least {_MIN_BOX_SIZE} pixels "
            f"outside the stills excluded by hold_out_every={hold_out_every}"
        )
    return torch.from_numpy(np.concatenate(people))


def _load_identities(path: Path) -> list[Array]:
    identities = [crops for crops in _load_people(list(open_dataset(path))) if len(crops) > 1]
    if len(identities) < 2:
        raise UttError(
            f"identity_data: {path} has {len(identities)} people with 2 or more boxes of at least "
            f"{_MIN_BOX_SIZE} pixels; the minimum is 2 people"
        )
    return identities


def _load_people(sequences: list[Sequence]) -> list[Array]:
    """Return one array of crops for each person of each sequence."""
    with ThreadPoolExecutor() as executor:
        return [crops for people in executor.map(_crop_sequence, sequences) for crops in people]


def _crop_sequence(sequence: Sequence) -> list[Array]:
    crops_by_id: dict[int, list[Array]] = {}
    for frame_index in range(0, len(sequence), -(-len(sequence) // _MAX_FRAMES_PER_SEQUENCE)):
        labels = sequence.labels(frame_index)
        is_usable = labels.person & ~labels.ignored & (labels.visibility >= _MIN_VISIBILITY)
        labels = labels[is_usable & (get_size(labels.boxes) >= _MIN_BOX_SIZE).all(-1)]
        if len(labels):
            crops = extract_person_crops(sequence.image(frame_index), labels.boxes)
            for person_id, crop in zip(labels.ids, crops, strict=True):
                crops_by_id.setdefault(person_id, []).append(crop)
    return [np.stack(crops) for crops in crops_by_id.values()]
