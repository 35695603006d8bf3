"""The descriptor's weights file and its path resolution."""

import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

from utt_ros.errors import UttError
from utt_ros.model.companions import DESCRIPTOR_FILE, SHIPPED_COMPANION_DIRECTORY, get_companion_path
from utt_ros.model.descriptor_storage import VERSION_KEY, load_descriptor, save_descriptor

SHIPPED_PATH = SHIPPED_COMPANION_DIRECTORY / DESCRIPTOR_FILE


def test_shipped_descriptor_round_trips_within_size_limit(tmp_path):
    save_descriptor(load_descriptor(SHIPPED_PATH), tmp_path / DESCRIPTOR_FILE)
    torch.testing.assert_close(load_file(tmp_path / DESCRIPTOR_FILE), load_file(SHIPPED_PATH), rtol=0, atol=0)
    assert SHIPPED_PATH.stat().st_size <= 10_000_000


@pytest.mark.parametrize(
    ("changes", "metadata", "expected_error"),
    [
        ({"head.3.projection": None}, {VERSION_KEY: "1"}, "missing tensor head.3.projection"),
        ({"head.extra": torch.zeros(1)}, {VERSION_KEY: "1"}, "unexpected tensor head.extra"),
        ({"head.3.projection": torch.zeros(1)}, {VERSION_KEY: "1"}, "head.3.projection has shape"),
        ({}, {VERSION_KEY: "99"}, "has format 99"),
        ({}, {"utt_format": "1"}, "is not a person descriptor"),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(changes, metadata, expected_error, tmp_path):
    tensors = {
        name: value for name, value in (load_file(SHIPPED_PATH) | changes).items() if value is not None
    }
    save_file(tensors, tmp_path / DESCRIPTOR_FILE, metadata)
    with pytest.raises(UttError, match=expected_error):
        load_descriptor(tmp_path / DESCRIPTOR_FILE)


def test_companion_beside_weights_overrides_shipped_file(tmp_path):
    assert get_companion_path(tmp_path / "model.safetensors", DESCRIPTOR_FILE) == SHIPPED_PATH
    (tmp_path / DESCRIPTOR_FILE).touch()
    assert get_companion_path(tmp_path / "model.safetensors", DESCRIPTOR_FILE) == tmp_path / DESCRIPTOR_FILE


def test_companions_module_does_not_import_pytorch():
    code = "import sys, utt_ros.model.companions; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
