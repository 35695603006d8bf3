"""Track every person, or follow one target, with the Unified Transformer Tracker."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from utt_ros.tracking import Options, Tracker

__all__ = ["Options", "Tracker"]

# colcon generates utt_ros.msg and utt_ros.srv outside the checkout.
__path__ = extend_path(__path__, __name__)


def __getattr__(name: str) -> object:
    """Import the tracker lazily, so that importing `utt_ros.msg` does not load its dependencies."""
    if name in __all__:
        return getattr(import_module("utt_ros.tracking"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
