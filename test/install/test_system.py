"""scripts/keep_system.py on a simulated Jetson, with a package index that has newer versions."""

import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
TORCH_VERSION = "2.8.0a0+5228986c39.nv25.6"


def format_metadata(name, version):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"


def write_wheel(index_directory, name, version):
    with zipfile.ZipFile(index_directory / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        metadata_directory = f"{name}-{version}.dist-info"
        wheel.writestr(f"{metadata_directory}/METADATA", format_metadata(name, version))
        wheel.writestr(
            f"{metadata_directory}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{metadata_directory}/RECORD", "")


@pytest.mark.parametrize(
    ("opencv_version", "expected"),
    [("4.8.0", "numpy-1.26.4"), ("4.5.4", "numpy-1.26.4 opencv_python-5.0.0")],
    ids=["JetPack's OpenCV", "Ubuntu's OpenCV"],
)
def test_constraints_keep_system_libraries_during_upgrade(tmp_path, opencv_version, expected):
    system_directory, index_directory, prefix = (
        tmp_path / "system",
        tmp_path / "index",
        tmp_path / "environment",
    )
    for name, version in {"torch": TORCH_VERSION, "torchvision": "0.22.0a0", "numpy": "1.21.5"}.items():
        (system_directory / f"{name}-{version}.dist-info").mkdir(parents=True)
        (system_directory / f"{name}-{version}.dist-info/METADATA").write_text(format_metadata(name, version))
    (system_directory / "cv2.py").write_text(f"__version__ = {opencv_version!r}")
    index_directory.mkdir()
    for wheel in ("torch 9.0", "torchvision 9.0", "numpy 1.26.4", "numpy 2.2.6", "opencv_python 5.0.0"):
        write_wheel(index_directory, *wheel.split())
    venv.create(prefix, symlinks=True)
    constraints = tmp_path / "constraints.txt"
    # Without this computer's pip settings, which may hold other constraints.
    variables = {"PYTHONPATH": str(system_directory), "PIP_CONFIG_FILE": os.devnull}

    constraints_command = [
        prefix / "bin/python",
        SCRIPTS / "keep_system.py",
        "numpy",
        "torch",
        "torchvision",
        "opencv-python",
    ]
    constraints.write_bytes(subprocess.check_output(constraints_command, env=variables))
    pip_command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        prefix,
        "install",
        "--dry-run",
        "--upgrade",
        "--no-index",
    ]
    requirements = ["torch>=2.6", "torchvision", "numpy>=1.26", "opencv-python>=4.8"]
    output = subprocess.check_output(
        [*pip_command, "-f", index_directory, "-c", constraints, *requirements], env=variables, text=True
    )
    assert output.splitlines()[-1] == f"Would install {expected}"
