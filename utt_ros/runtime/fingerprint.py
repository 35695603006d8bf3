"""A hash of everything that can change a graph's export, computed without importing PyTorch."""

import hashlib
from dataclasses import replace
from functools import cache, lru_cache
from importlib.metadata import distributions
from pathlib import Path

from utt_ros.runtime.graph import Graph

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# `runtime` and the layers below it, which are all that an export may import.
_CODE_PATTERNS = ("*.py", "model/**/*.py", "runtime/**/*.py")
_MODEL_DIRECTORY_PATTERNS = ("*.safetensors", "*.json")
_EXPORT_LIBRARIES = ("onnx", "timm", "torch", "torchvision", "transformers")


def compute_fingerprint(graph: Graph, settings: str) -> str:
    """Hash the graph's name, shapes and weights, `settings`, the export code and the libraries' versions."""
    digest = hashlib.sha256(f"{replace(graph, source=Path())} {settings} {_get_library_versions()}".encode())
    digest.update(_hash_code(PACKAGE_DIRECTORY))
    is_directory = graph.source.is_dir()
    for path in _list_files(graph.source, _MODEL_DIRECTORY_PATTERNS) if is_directory else [graph.source]:
        status = path.stat()
        digest.update(_hash_file(path, status.st_size, status.st_mtime_ns))
    return digest.hexdigest()[:32]


def list_code_files(package_directory: Path) -> list[Path]:
    """Return the source files that the fingerprint covers."""
    return _list_files(package_directory, _CODE_PATTERNS)


@cache
def _hash_code(package_directory: Path) -> bytes:
    """Hash the source once, because the process keeps running the code that it has imported."""
    digest = hashlib.sha256()
    for path in list_code_files(package_directory):
        digest.update(bytes(path.relative_to(package_directory)) + hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


@cache
def _get_library_versions() -> list[str]:
    """Return the version that comes first on `sys.path` of each library that is installed."""
    packages = {name: next(iter(distributions(name=name)), None) for name in _EXPORT_LIBRARIES}
    return [f"{name} {package.version}" for name, package in packages.items() if package]


def _list_files(directory: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(directory.glob(pattern))]


@lru_cache(256)
def _hash_file(path: Path, *_version: int) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()
