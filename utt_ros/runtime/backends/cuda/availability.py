"""Whether this computer has an NVIDIA GPU, and whether PyTorch can use it."""

import ctypes
import warnings
from pathlib import Path

SYSTEM_ROOT = Path("/")
L4T_RELEASE_FILE = "etc/nv_tegra_release"
_NVIDIA_PCI_VENDOR, _DISPLAY_PCI_CLASS = "0x10de", "0x03"


def is_jetson() -> bool:
    """Test whether this is a Jetson, also from inside a container."""
    return (SYSTEM_ROOT / L4T_RELEASE_FILE).exists() or any(
        (SYSTEM_ROOT / "sys/bus/platform/drivers").glob("tegra*")
    )


def is_gpu_present() -> bool:
    """Test whether there is an NVIDIA GPU, with or without a driver."""
    return (
        is_jetson()
        or any(
            path.read_text().strip() == _NVIDIA_PCI_VENDOR
            and path.with_name("class").read_text().startswith(_DISPLAY_PCI_CLASS)
            for path in SYSTEM_ROOT.glob("sys/bus/pci/devices/*/vendor")
        )
        or get_driver_cuda_version() is not None
    )


def get_driver_cuda_version() -> str | None:
    """Return the newest CUDA version that the driver supports, or None if there is no driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return f"{version.value // 1000}.{version.value % 1000 // 10}"


def get_cuda_error() -> str | None:
    """Return why PyTorch cannot run a kernel on a GPU, or None if it can."""
    if (driver_version := get_driver_cuda_version()) is None:
        return "there is no NVIDIA driver"  # without importing PyTorch, which takes seconds
    import torch

    build = (
        f"PyTorch {torch.__version__} for {f'CUDA {torch.version.cuda}' if torch.version.cuda else 'CPUs'}"
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the returned error replaces them
        if not torch.cuda.is_available():
            return f"{build} sees no GPU, with a driver for CUDA {driver_version}"
        try:  # a build for other GPU architectures also reports that CUDA is available
            torch.ones(1, device="cuda").add(1).item()
        except RuntimeError as error:
            return f"{build} cannot run on this GPU ({str(error).splitlines()[0]})"
    return None


def get_cuda_remedy() -> str:
    """Return what to do about the error of `get_cuda_error`."""
    if (driver_version := get_driver_cuda_version()) is None:
        if is_jetson():
            return "run `sudo apt install nvidia-jetpack`, or give the container `--runtime nvidia`"
        return "install NVIDIA's driver, or give the container `--gpus all`"
    if is_jetson():
        return "install the PyTorch build for this JetPack (docs/install.md, 'On a Jetson')"
    return (
        f"install a PyTorch build for CUDA {driver_version} or older from pytorch.org, or update the driver, "
        "and check CUDA_VISIBLE_DEVICES"
    )
