"""The exception classes for failures that the user can correct."""


class UttError(Exception):
    """Invalid input or a missing resource. The message is one line."""


class InputError(UttError):
    """A frame, request or argument is invalid. No state changed, and later calls may succeed."""


class BackendError(UttError):
    """The inference backend failed, independently of the input frame."""


class SelectionError(InputError):
    """A target selection request was rejected. No state changed."""
