"""Print pip constraints that pin the named libraries to the versions that this environment imports.

A robot's PyTorch and OpenCV are built for its GPU. They and ROS are built for one major version of NumPy.
"""

import sys
import sysconfig
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

MIN_OPENCV_VERSION = (4, 8)  # as in pyproject.toml. Ubuntu's is older, so the wheel supersedes it


def get_installed_version(name: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(name)
    return None


def get_usable_opencv_version() -> str | None:
    with suppress(ImportError):
        import cv2

        opencv_version = cv2.__version__.partition("-")[0]
        if tuple(map(int, opencv_version.split("."))) >= MIN_OPENCV_VERSION:
            return opencv_version
    return None


def register_opencv(opencv_version: str) -> None:
    """Write package metadata for JetPack's cv2, which has none, so that pip does not install a wheel."""
    directory = Path(sysconfig.get_path("purelib"), f"opencv_python-{opencv_version}.dist-info")
    directory.mkdir()
    (directory / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: opencv-python\nVersion: {opencv_version}\n"
    )
    (directory / "RECORD").write_text(f"{directory.name}/METADATA,,\n{directory.name}/RECORD,,\n")


def resolve_pinned_version(name: str) -> str | None:
    """Return the version to pin `name` to, or None. Registers an OpenCV that has no metadata."""
    installed_version = get_installed_version(name)
    if name == "numpy":
        return installed_version and installed_version.partition(".")[0] + ".*"
    if name == "opencv-python":
        opencv_version = get_usable_opencv_version()
        if opencv_version and not installed_version:
            register_opencv(opencv_version)
        return opencv_version and (installed_version or opencv_version)
    return installed_version


if __name__ == "__main__":
    for library in sys.argv[1:]:
        if pinned_version := resolve_pinned_version(library):
            print(f"{library}=={pinned_version}")
