"""Results that are computed at the first access, so that the CPU can work while the GPU does."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from utt_ros.boxes import Array


class LazyArrays(Sequence[Array]):
    """A tuple of the arrays that `compute` returns. It is called once, at the first access."""

    def __init__(self, compute: Callable[[], Iterable[Array]]) -> None:
        self._source: Callable[[], Iterable[Array]] | tuple[Array, ...] = compute

    def __getitem__(self, index: Any) -> Any:
        return self._get_arrays()[index]

    def __iter__(self) -> Iterator[Array]:
        return iter(self._get_arrays())

    def __len__(self) -> int:
        return len(self._get_arrays())

    def _get_arrays(self) -> tuple[Array, ...]:
        if not isinstance(self._source, tuple):
            self._source = tuple(self._source())
        return self._source
