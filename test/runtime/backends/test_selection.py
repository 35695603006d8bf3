"""The selection of the back end, and its messages."""

import logging
import re
import sys

import pytest
import torch
from runtime import fake_tensorrt

from utt_ros.errors import UttError
from utt_ros.runtime.backends.cuda import availability
from utt_ros.runtime.backends.selection import select_backend


@pytest.fixture(autouse=True)
def _log_everything(caplog):
    caplog.set_level(logging.INFO, "utt_ros")


@pytest.fixture
def create_system(tmp_path, monkeypatch):
    """Return a function that fakes the system's files and the driver's CUDA version."""

    def install_files(files, driver_version):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        monkeypatch.setattr(availability, "SYSTEM_ROOT", tmp_path)
        monkeypatch.setattr(availability, "get_driver_cuda_version", lambda: driver_version)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    return install_files


JETSON = {"etc/nv_tegra_release": "# R36 (release), REVISION: 4.3"}
PCI_GPU = {"sys/bus/pci/devices/1/vendor": "0x10de\n", "sys/bus/pci/devices/1/class": "0x030200\n"}
PCI_BRIDGE = PCI_GPU | {"sys/bus/pci/devices/1/class": "0x060400\n"}


@pytest.mark.parametrize(
    ("files", "driver_version", "level", "cause", "remedy"),
    [
        (PCI_BRIDGE, None, logging.INFO, "no NVIDIA driver", "install NVIDIA's driver"),
        (PCI_GPU, None, logging.WARNING, "no NVIDIA driver", "--gpus all"),
        (JETSON, None, logging.WARNING, "no NVIDIA driver", "--runtime nvidia"),
        (JETSON, "12.6", logging.WARNING, "sees no GPU", "build for this JetPack"),
        ({}, "12.2", logging.WARNING, "sees no GPU", "CUDA 12.2 or older from pytorch.org"),
    ],
)
def test_unusable_gpu_selects_openvino_and_gpu_backends_raise(
    files, driver_version, level, cause, remedy, create_system, caplog
):
    create_system(files, driver_version)
    backend = select_backend("auto")
    assert backend.name == "openvino"
    assert caplog.record_tuples[-1][1] == level
    assert re.search(f"backend openvino.*{cause}", caplog.messages[-1])
    assert (remedy in backend.get_warning()) == bool(backend.get_warning()) == (level == logging.WARNING)
    for name in ("tensorrt", "cuda"):
        with pytest.raises(UttError, match=f"backend {name} .*{cause}.*{remedy}"):
            select_backend(name)


def test_pytorch_without_kernels_for_gpu_selects_openvino(create_system, monkeypatch):
    def raise_kernel_error(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nSearch for")

    create_system(JETSON, "12.6")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", raise_kernel_error)
    assert "(CUDA error: no kernel image is available); install" in select_backend("auto").get_warning()


def test_named_cpu_backend_mentions_unused_gpu(create_system):
    create_system(JETSON, "12.6")
    assert "GPU is not used" in select_backend("openvino").selection_reason


def test_auto_prefers_tensorrt(monkeypatch, tmp_path, caplog):
    fake_tensorrt.install_fake(monkeypatch, tmp_path)
    assert [select_backend(name).name for name in ("auto", "cuda")] == ["tensorrt", "cuda"]
    assert "backend tensorrt" in caplog.messages[0]


def raise_constructor_error(logger):
    raise TypeError("pybind11::init(): factory function returned nullptr")


@pytest.mark.parametrize(
    ("change", "expected_hint"),
    [
        (None, "cannot be imported.*apt install.*pip install"),
        (("__version__", "8.6.2"), "8.6.2 is too old.*pip install"),
        (("Runtime", raise_constructor_error), "cannot start: install"),
    ],
    ids=["missing", "old", "broken"],
)
def test_unusable_tensorrt_selects_cuda_and_logs_reason(change, expected_hint, monkeypatch, tmp_path, caplog):
    library = fake_tensorrt.install_fake(monkeypatch, tmp_path)
    if change:
        monkeypatch.setattr(library, *change)
    else:
        monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(UttError, match=expected_hint) as error_info:
        select_backend("tensorrt")
    assert select_backend("auto").name == "cuda"
    assert caplog.record_tuples[-1][1:] == (logging.WARNING, f"Using backend cuda, since {error_info.value}")
