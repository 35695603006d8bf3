"""The sequence type that every layout reader returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from utt_ros.boxes import Image
from utt_ros.datasets.labels import Labels, LabelsByFrame
from utt_ros.io.frame_sources import FrameSource
from utt_ros.model.config import PERSON


@dataclass(frozen=True, eq=False)
class Sequence:
    """Frames and their labels, indexed from 0 and read lazily. A still image has length 1."""

    name: str
    source: FrameSource
    read_labels: Callable[[], LabelsByFrame]
    directory: Path  # contains the labels, and any `det/det.txt` or `follow.csv`
    all_people: bool  # every person in it is labelled
    origin: int = 0  # the first pixel's coordinate in its label files and submissions
    declared_fps: float | None = None  # overrides `source.fps`
    named_classes: frozenset[str] = frozenset()  # the classes that its label file lists

    def __len__(self) -> int:
        return len(self.source)

    @property
    def fps(self) -> float:
        """Return the frame rate in Hz."""
        return self.declared_fps or self.source.fps

    @property
    def is_labelled(self) -> bool:
        """Return False for a test split, which has at most the first frame's labels."""
        return self._labels_by_frame.is_complete

    @property
    def labelled_classes(self) -> frozenset[str]:
        """Return the classes of which every object is labelled. Any other may appear without a box."""
        return self.named_classes | {PERSON} if self.all_people else self.named_classes

    def labels(self, index: int) -> Labels:
        """Return the objects in frame `index`."""
        return self._labels_by_frame[range(len(self))[index]]

    def image(self, index: int) -> Image:
        """Return frame `index` by random access, for training. A video's frames come from the JPEG cache."""
        return self.source.read_frame(range(len(self))[index])

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Image]:
        """Iterate over the frames in `range(start, stop)`, decoded from the source rather than the cache."""
        return self.source.iterate_frames(start, len(self) if stop is None else min(stop, len(self)))

    def warm_caches(self) -> None:
        """Read the labels and fill the frame cache now. Thread-safe and process-safe."""
        self.source.warm_caches()
        self.labels(0)

    @cached_property
    def _labels_by_frame(self) -> LabelsByFrame:
        return self.read_labels()
