"""Check the files of a pretrained model before they are used."""

import hashlib
import json
import re
from functools import lru_cache
from pathlib import Path

from safetensors import SafetensorError, safe_open

_SHA256 = re.compile(r"[0-9a-f]{64}")
_BLOCK_BYTES = 1 << 20


def find_corruption(path: Path, pinned_digest: str | None = None) -> str | None:
    """Describe what is wrong with a JSON or safetensors file, or return None if it is intact.

    The expected SHA-256 is `pinned_digest`, or the name of the blob that `path` links to in the Hub's cache.
    With neither, only the structure and the length can be checked.
    """
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
            return None
        with safe_open(path, "numpy"):
            pass
    except (SafetensorError, ValueError):
        return f"{path} is truncated or corrupt"
    blob_name = path.readlink().name if path.is_symlink() else ""
    expected_digest = blob_name if _SHA256.fullmatch(blob_name) else pinned_digest
    if expected_digest and _compute_sha256(path.resolve(), path.stat().st_ctime_ns) != expected_digest:
        return f"{path} is corrupt: its SHA-256 is not {expected_digest}"
    return None


@lru_cache
def _compute_sha256(path: Path, _change_time: int) -> str:
    """Hash `path`, once per process while `_change_time` stays the same."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()
