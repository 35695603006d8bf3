"""Checks of Python, ROS, PyTorch, TensorRT and a Jetson's settings."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from importlib import import_module

from utt_ros.doctor.finding import Finding, Status
from utt_ros.runtime.backends.cuda import availability

_MIN_L4T_RELEASE = (36, 4)  # JetPack 6.1, the first with TensorRT 10.3
_MIN_TORCH_VERSION = (2, 6)  # transformers ignores an older one
_COMMAND_TIMEOUT = 10.0  # seconds


def check_platform() -> Iterator[Finding]:
    """Report Python, the CPU and any JetPack release."""
    detail = (
        f"{platform.python_version()} on {platform.machine()}, {len(os.sched_getaffinity(0))} CPU core(s), "
        f"Linux {platform.release()}"
    )
    yield Finding("Python", Status.OK, detail)
    if release := _read_l4t_release():
        detail = "Jetson Linux {}.{}".format(*release)
        if release < _MIN_L4T_RELEASE:
            yield Finding("JetPack", Status.WARN, f"{detail} is too old", "install JetPack 6.1 or later")
        else:
            yield Finding("JetPack", Status.OK, detail)


def check_ros() -> Iterator[Finding]:
    """Report the ROS distribution. Raise `ImportError` if `rclpy` or the built messages are missing."""
    for name in ("utt_ros.ros.process", "utt_ros.msg", "utt_ros.srv"):
        import_module(name)
    distribution, release = os.environ.get("ROS_DISTRO"), _read_l4t_release()
    middleware = os.environ.get("RMW_IMPLEMENTATION") or "default middleware"
    detail = (
        f"{distribution or 'ROS_DISTRO unset'}, {middleware}, domain {os.environ.get('ROS_DOMAIN_ID') or 0}"
    )
    if release and release[0] == _MIN_L4T_RELEASE[0] and distribution not in (None, "humble"):
        remedy = "use the robot's own distribution; Humble nodes can crash when another shares their domain"
        yield Finding("ROS", Status.WARN, f"{detail}, but JetPack 6 comes with Humble", remedy)
    else:
        yield Finding("ROS", Status.OK, detail)


def check_pytorch() -> Iterator[Finding]:
    """Report whether PyTorch is recent enough, and runs on the GPU if there is one."""
    import torch

    if tuple(map(int, torch.__version__.split(".")[:2])) < _MIN_TORCH_VERSION:
        remedy = "install {}.{} or later (docs/install.md)".format(*_MIN_TORCH_VERSION)
        yield Finding("PyTorch", Status.FAIL, f"{torch.__version__} is too old", remedy)
    elif (error := availability.get_cuda_error()) is None:
        detail = (
            f"{torch.__version__} for CUDA {torch.version.cuda} runs on "
            f"{torch.cuda.get_device_properties(torch.cuda.current_device()).name}, "
            f"with a driver for CUDA {availability.get_driver_cuda_version()}"
        )
        yield Finding("PyTorch", Status.OK, detail)
    elif availability.is_gpu_present():
        remedy = availability.get_cuda_remedy()
        yield Finding("PyTorch", Status.WARN, f"the NVIDIA GPU is not used: {error}", remedy)
    else:
        yield Finding("PyTorch", Status.OK, f"{torch.__version__}; there is no NVIDIA GPU")


def check_tensorrt() -> Iterator[Finding]:
    """Report TensorRT's version. Raise `BackendError`, with the remedy, if it is unusable."""
    if availability.get_cuda_error():
        yield Finding("TensorRT", Status.SKIP, "no usable GPU")
        return
    from utt_ros.runtime.backends.tensorrt.engine import TensorRt

    yield Finding("TensorRT", Status.OK, TensorRt().version)


def check_power_mode() -> Iterator[Finding]:
    """Report a Jetson's `nvpmodel` mode, which limits its cores and clocks."""
    if not availability.is_jetson():
        yield Finding("Power mode", Status.SKIP, "not a Jetson")
        return
    output = subprocess.run(
        ["nvpmodel", "-q"], capture_output=True, text=True, timeout=_COMMAND_TIMEOUT, check=False
    ).stdout
    match = re.search(r"NV Power Mode: *(\S+)", output)
    if match and match[1].startswith("MAXN"):
        yield Finding("Power mode", Status.OK, match[1])
    else:
        detail = f"{match[1]} limits the clocks" if match else "`nvpmodel -q` names no mode"
        remedy = "`sudo nvpmodel -m ID` with the ID of MAXN in /etc/nvpmodel.conf, then `sudo jetson_clocks`"
        yield Finding("Power mode", Status.WARN, detail, remedy)


def _read_l4t_release() -> tuple[int, int] | None:
    path = availability.SYSTEM_ROOT / availability.L4T_RELEASE_FILE
    match = re.search(r"R(\d+) .*?REVISION: (\d+)", path.read_text()) if path.exists() else None
    return (int(match[1]), int(match[2])) if match else None
