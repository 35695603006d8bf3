from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from utt_ros.errors import UttError
from utt_ros.model.config import ModelConfig
from utt_ros.model.files import SHIPPED_WEIGHTS_DIRECTORY, resolve_weights_path
from utt_ros.model.storage import load_model, load_weights, save_model
from utt_ros.model.unified import UnifiedTracker

MAX_FILE_BYTES = 10_000_000
DEFORMABLE = ModelConfig(detection_head="deformable", deformable_channels=64, deformable_layers=2, roi_size=3)


@pytest.mark.parametrize("config", [ModelConfig(), DEFORMABLE], ids=["light", "deformable"])
def test_model_round_trips_within_half_precision(config, tmp_path):
    torch.manual_seed(0)
    model, path = UnifiedTracker(config, pretrained=False), tmp_path / "model.safetensors"
    save_model(model, path)
    loaded = load_model(path)
    assert (loaded.config, loaded.training) == (config, False)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=1e-3, atol=1e-7)
    assert path.stat().st_size < MAX_FILE_BYTES


def test_shipped_weights_are_within_size_limit():
    assert resolve_weights_path("light").parent == SHIPPED_WEIGHTS_DIRECTORY
    assert (
        max(path.stat().st_size for path in SHIPPED_WEIGHTS_DIRECTORY.glob("*.safetensors")) < MAX_FILE_BYTES
    )


@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [({"revision": "other"}, "not timm/.*@other"), ({"layers": 5}, "does not fit.*layers")],
)
def test_weights_for_different_configuration_are_rejected(overrides, expected_error):
    model = UnifiedTracker(replace(ModelConfig(), **overrides), pretrained=False)
    with pytest.raises(UttError, match=expected_error):
        load_weights(model, resolve_weights_path("light"))


@pytest.mark.parametrize(
    ("header", "expected_error"),
    [(None, "not made by `utt train`"), ({"utt_format": "999"}, "has format 999")],
)
def test_file_with_unknown_format_is_rejected(header, expected_error, tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "other.safetensors", header)
    with pytest.raises(UttError, match=expected_error):
        load_model(tmp_path / "other.safetensors")


def test_truncated_file_is_rejected(tmp_path):
    (tmp_path / "short.safetensors").write_bytes(resolve_weights_path("light").read_bytes()[:-100])
    with pytest.raises(UttError, match="not a safetensors file"):
        load_model(tmp_path / "short.safetensors")
