"""Selection of the back end."""

import logging
from contextlib import suppress

from utt_ros.errors import UttError
from utt_ros.runtime.backends.cuda import availability
from utt_ros.runtime.graph import Backend

_log = logging.getLogger(__name__)

_GPU_BACKENDS = ("tensorrt", "cuda")


def select_backend(name: str, *, live: bool = False) -> Backend:
    """Return the named back end, or the fastest for `auto`. Raise `UttError` if a named one cannot run.

    With `live`, no runner waits for a TensorRT engine to build.
    """
    if name != "auto":
        is_gpu_unused = name not in _GPU_BACKENDS and availability.is_gpu_present()
        reason = "it was asked for" + ("; the NVIDIA GPU is not used" if is_gpu_unused else "")
        return _log_selection(_create_backend(name, live=live, allow_fallback=live), logging.INFO, reason)
    if cuda_error := availability.get_cuda_error():
        backend = _create_backend("openvino")
        if not availability.is_gpu_present():
            return _log_selection(backend, logging.INFO, cuda_error)
        remedy = availability.get_cuda_remedy()
        backend.selection_warning = f"the NVIDIA GPU is not used: {cuda_error}; {remedy}"
        return _log_selection(backend, logging.WARNING, backend.selection_warning)
    try:
        backend = _create_backend("tensorrt", live=live, allow_fallback=True)
    except UttError as error:
        return _log_selection(_create_backend("cuda"), logging.WARNING, str(error))
    return _log_selection(backend, logging.INFO, "there is a GPU and TensorRT")


def list_available_backends() -> list[str]:
    """Return the names of the candidates for `auto` that can run here, fastest first."""
    names = []
    for name in (*_GPU_BACKENDS, "openvino"):
        with suppress(UttError):
            names.append(_create_backend(name).name)
    return names


def _log_selection(backend: Backend, level: int, reason: str) -> Backend:
    backend.selection_reason = f"Using backend {backend.name}, since {reason}"
    _log.log(level, backend.selection_reason)
    return backend


def _create_backend(name: str, *, live: bool = False, allow_fallback: bool = False) -> Backend:
    if name in _GPU_BACKENDS and (cuda_error := availability.get_cuda_error()):
        raise UttError(f"backend {name} cannot run, since {cuda_error}: {availability.get_cuda_remedy()}")
    if name == "openvino":
        from utt_ros.runtime.backends.openvino.backend import OpenVinoBackend

        return OpenVinoBackend()
    if name == "tensorrt":
        from utt_ros.runtime.backends.tensorrt.backend import TensorRtBackend

        return TensorRtBackend(live=live, allow_fallback=allow_fallback)
    if name == "cuda":
        from utt_ros.runtime.backends.cuda.backend import CudaBackend

        return CudaBackend()
    from utt_ros.runtime.backends.torch_cpu import TorchBackend

    return TorchBackend()
