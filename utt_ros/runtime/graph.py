"""The types that `Networks` and the back ends share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from utt_ros.boxes import Image
from utt_ros.runtime.resample import CropTransform

GraphName = Literal["frame", "crop", "search", "locate", "describe", "sample", "descriptor", "detector"]


@dataclass(frozen=True)
class Graph:
    """One network at one static shape. `graph_modules.py` defines the inputs and outputs of each."""

    name: GraphName
    source: Path  # the model's or the descriptor's weights file, or the detector's directory
    height: int  # of the image, in pixels
    width: int
    target_count: int = 1

    @property
    def feature_map_count(self) -> int:
        """The number of leading outputs that stay on the device. Each has three axes."""
        return {"frame": 1, "crop": 5}.get(self.name, 0)

    def format_title(self) -> str:
        """Return the graph's name and image size, for messages."""
        return f"`{self.name}` at {self.width}x{self.height}"


# Returns the feature maps, which are the back end's own objects, and then arrays. The caller owns them all.
# On a GPU the call only enqueues the work, and the first access to an array waits for it.
Runner = Callable[..., Sequence[Any]]


class Backend(ABC):
    """Compiles graphs into runners."""

    name: str
    selection_reason = ""
    selection_warning = ""  # why a GPU that is present is not used
    # A frame's targets are split into groups, each padded to one of these counts. A size costs about 30 MB.
    bucket_sizes: tuple[int, ...] = (4, 8)

    @abstractmethod
    def compile_graph(self, graph: Graph) -> Runner:
        """Return a runner of `graph`."""

    def crop_and_resize(self, transform: CropTransform, image: Image) -> Any:
        """Return the image input of a runner."""
        return transform.crop_and_resize(image)

    def get_warning(self) -> str:
        """Return why the networks run slower than this computer allows, or "". Any thread may call it."""
        return self.selection_warning

    def wait_for_builds(self) -> None:  # noqa: B027
        """Wait for the graphs that compile in the background. Raise `BackendError` if one failed."""

    def get_pending_build_count(self) -> int:
        """Return the number of graphs that have yet to compile in the background."""
        return 0

    def close(self) -> None:  # noqa: B027
        """Stop compiling in the background."""


@runtime_checkable
class ConcurrentBackend(Protocol):
    """A back end that can run a graph on another thread, concurrently with the others."""

    def compile_background_graph(self, graph: Graph) -> Runner: ...
