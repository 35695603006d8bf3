"""A list of lazily opened sequences."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TypeVar

from utt_ros.datasets.sequence import Sequence
from utt_ros.errors import UttError

_Entry = TypeVar("_Entry")

_SEQUENCE_CACHE_SIZE = 256  # sequences whose labels stay in memory, independent of the data set's size


class Dataset:
    """Calls `open_sequence(entry)` on first access to each entry."""

    def __init__(self, entries: list[_Entry], open_sequence: Callable[[_Entry], Sequence]) -> None:
        self._sequence_count = len(entries)
        self._open_cached = lru_cache(_SEQUENCE_CACHE_SIZE)(lambda index: open_sequence(entries[index]))

    def __len__(self) -> int:
        return self._sequence_count

    def __getitem__(self, index: int) -> Sequence:
        return self._open_cached(int(index))

    def __iter__(self) -> Iterator[Sequence]:
        return map(self._open_cached, range(self._sequence_count))

    def select_sequences(self, patterns: list[str]) -> list[Sequence]:
        """Return the sequences whose names match any of `patterns`, in which `*` and `?` are wildcards."""
        selected_sequences = [
            sequence for sequence in self if any(fnmatchcase(sequence.name, pattern) for pattern in patterns)
        ]
        for pattern in patterns:
            if not any(fnmatchcase(sequence.name, pattern) for sequence in selected_sequences):
                raise UttError(f"no sequence is named {pattern!r}; the first is {self[0].name!r}")
        return selected_sequences
