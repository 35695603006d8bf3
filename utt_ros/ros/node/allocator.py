"""Memory allocator settings for a long-running process."""

import ctypes
import gc
import sys

_M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -2, -3, -8  # as in malloc.h


def limit_arenas() -> None:
    """Make threads that start later share glibc's arenas. Separate ones retain about 100 MB more at 4K."""
    _call_glibc("mallopt", _M_ARENA_MAX, 2)


def reuse_image_memory() -> None:
    """Make glibc keep freed image buffers, whose page faults would cost more than the copy."""
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, 32 << 20)  # the maximum that glibc accepts
    _call_glibc("mallopt", _M_TOP_PAD, 64 << 20)  # a thread's heap size, so that an empty one is kept too


def release_memory() -> None:
    """Return the memory cached by the garbage collector, PyTorch's GPU allocator and glibc."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    _call_glibc("malloc_trim", 0)


def _call_glibc(function_name: str, *arguments: int) -> None:
    if function := getattr(ctypes.CDLL(None), function_name, None):  # other C libraries lack it
        function(*arguments)
