"""The demo's clip: people crossing a campus, from PETS 2009, as Debian and Ubuntu ship it with OpenCV."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from utt_ros.errors import UttError
from utt_ros.files import get_cache_directory, write_atomically

_PACKAGE_NAME = "opencv-doc"
_CLIP_NAME = "vtest.avi"


def fetch_demo_clip() -> Path:
    """Return the clip's path in the cache, downloading it on first use. This does not need root."""
    path = get_cache_directory() / _CLIP_NAME
    if not path.exists():
        print(f"Fetching the demo clip from the {_PACKAGE_NAME} package, about 100 MB", file=sys.stderr)
        with TemporaryDirectory() as directory, write_atomically(path) as temporary_path:
            _extract_clip(_download_package(Path(directory)), temporary_path)
    return path


def _download_package(directory: Path) -> Path:
    if not shutil.which("apt-get"):
        raise UttError("the demo clip is downloaded with apt-get, which is missing: specify a video instead")
    (directory / "partial").mkdir()
    # Use private package lists: the system's may be stale, and only root can update them.
    apt_command = ["apt-get", f"-oDir::State::Lists={directory}", f"-oDir::Cache={directory}", "-qq"]
    subprocess.run(
        [*apt_command, "update"], capture_output=True
    )  # one broken source need not stop the download
    result = subprocess.run(
        [*apt_command, "download", _PACKAGE_NAME], cwd=directory, capture_output=True, text=True
    )
    if result.returncode:
        raise UttError(
            f"cannot download {_PACKAGE_NAME}, so specify a video instead: {result.stderr.strip()}"
        )
    return next(directory.glob("*.deb"))


def _extract_clip(package_path: Path, output_path: Path) -> None:
    command = ["dpkg-deb", "--fsys-tarfile", str(package_path)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
        tarfile.open(fileobj=process.stdout, mode="r|") as archive,
    ):
        for member in archive:
            if Path(member.name).name == _CLIP_NAME and (content := archive.extractfile(member)):
                output_path.write_bytes(content.read())
                return
    raise UttError(f"this system's {_PACKAGE_NAME} has no {_CLIP_NAME}: specify a video instead")
