import hashlib
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save

from utt_ros.errors import UttError
from utt_ros.model.files import DETR_REVISION, HUB_WEIGHTS, fetch_pretrained_model

WEIGHTS = save({"weight": np.ones(1000, np.float32)})
CORRUPT_WEIGHTS = {
    "empty": b"",
    "truncated": WEIGHTS[:2000],
    "zeroed": WEIGHTS[:2000].ljust(len(WEIGHTS), b"\0"),
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Create a cache in the Hub's layout, and a download function that writes `hub.content` to it."""
    hub = SimpleNamespace(
        blob=tmp_path / hashlib.sha256(WEIGHTS).hexdigest(), content=WEIGHTS, download_count=0
    )
    (tmp_path / HUB_WEIGHTS).symlink_to(hub.blob)

    def download_snapshot(*_, force_download, **__):
        assert force_download
        hub.download_count += 1
        if hub.content is None:
            raise ConnectionError("offline\nsecond line")
        hub.blob.write_bytes(hub.content)
        return tmp_path

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda _, file, **__: str(tmp_path / file))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    return hub


@pytest.mark.parametrize("corruption", CORRUPT_WEIGHTS)
def test_corrupt_cached_weights_are_downloaded_once(hub, corruption):
    hub.blob.write_bytes(CORRUPT_WEIGHTS[corruption])
    for _ in range(2):
        assert (
            fetch_pretrained_model("owner/model", required_files=(HUB_WEIGHTS,)) / HUB_WEIGHTS
        ).read_bytes() == WEIGHTS
    assert hub.download_count == 1


@pytest.mark.parametrize(
    ("content", "expected"),
    [(None, "is corrupt.*cannot download.*offline$"), (CORRUPT_WEIGHTS["zeroed"], "even after downloading")],
    ids=["offline", "corrupt_download"],
)
def test_unrepairable_cached_weights_raise(hub, content, expected):
    hub.blob.write_bytes(CORRUPT_WEIGHTS["zeroed"])
    hub.content = content
    with pytest.raises(UttError, match=expected):
        fetch_pretrained_model("owner/model", required_files=(HUB_WEIGHTS,))


@pytest.mark.parametrize(
    ("directory_name", "file_name", "content"),
    [
        ("own", HUB_WEIGHTS, WEIGHTS[:2000]),
        ("own", "config.json", b'{"id2'),
        (DETR_REVISION, HUB_WEIGHTS, WEIGHTS),
    ],
    ids=["truncated_weights", "truncated_config", "other_than_pinned"],
)
def test_corrupt_local_model_raises(tmp_path, directory_name, file_name, content, monkeypatch):
    monkeypatch.setattr("utt_ros.model.files._DETR_BYTES", len(WEIGHTS))
    (tmp_path / directory_name).mkdir()
    (tmp_path / directory_name / file_name).write_bytes(content)
    with pytest.raises(UttError, match=f"{file_name} is .*corrupt"):
        fetch_pretrained_model(str(tmp_path / directory_name))
