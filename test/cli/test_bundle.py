import json
import shutil
from pathlib import Path

import pytest
from safetensors.numpy import save

from utt_ros.cli.main import main
from utt_ros.model.companions import COMPANION_FILES, DESCRIPTOR_FILE, get_companion_path
from utt_ros.model.files import (
    DETECTOR_FILES,
    DETR,
    DETR_REVISION,
    resolve_pretrained_path,
    resolve_weights_path,
)


@pytest.fixture(autouse=True)
def _write_detectors_with_same_basename(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ours/detector", "theirs/detector"):
        Path(name).mkdir(parents=True)
        for file_name in DETECTOR_FILES:
            Path(name, file_name).write_bytes(
                json.dumps(name).encode() if file_name.endswith(".json") else save({})
            )


def read_detector_config(bundle, name):
    return json.loads(
        Path(resolve_pretrained_path(resolve_weights_path(bundle), name), "config.json").read_text()
    )


def test_bundle_resolves_only_bundled_detector():
    assert main(["bundle", "robot", "--detector", "ours/detector"]) == 0
    shutil.rmtree("ours")
    assert read_detector_config("robot", "ours/detector") == "ours/detector"
    assert read_detector_config("robot", "theirs/detector") == "theirs/detector"


def test_bundle_from_bundle_copies_requested_detector():
    assert main(["bundle", "first", "--detector", "ours/detector"]) == 0
    assert main(["bundle", "second", "--model", "first", "--detector", "theirs/detector"]) == 0
    shutil.rmtree("theirs")
    assert read_detector_config("second", "theirs/detector") == "theirs/detector"


@pytest.mark.parametrize(
    ("name", "relative_path"),
    [("owner/detector", "main/detector"), (DETR, f"{DETR_REVISION}/detr-resnet-50")],
)
def test_bundle_keyed_by_basename_resolves_detector(name, relative_path):
    assert main(["bundle", "robot", "--detector", "none"]) == 0
    shutil.copytree("ours/detector", f"robot/pretrained/{relative_path}")
    assert read_detector_config("robot", name) == "ours/detector"


def test_bundle_holds_shipped_companions():
    assert main(["bundle", "robot", "--detector", "none"]) == 0
    for name in COMPANION_FILES:
        assert (
            Path("robot", name).read_bytes()
            == get_companion_path(resolve_weights_path("light"), name).read_bytes()
        )


def test_bundle_holds_descriptor_beside_user_weights():
    shutil.copyfile(resolve_weights_path("light"), "ours/model.safetensors")
    Path("ours", DESCRIPTOR_FILE).write_bytes(b"user descriptor")
    assert main(["bundle", "robot", "--model", "ours", "--detector", "none"]) == 0
    assert (
        get_companion_path(resolve_weights_path("robot"), DESCRIPTOR_FILE).read_bytes() == b"user descriptor"
    )


def test_bundle_does_not_overwrite_another_descriptor(capsys):
    Path("ours", DESCRIPTOR_FILE).write_bytes(b"user descriptor")
    assert main(["bundle", "ours", "--detector", "none"]) == 1
    assert f"{DESCRIPTOR_FILE} exists and differs" in capsys.readouterr().err
    assert Path("ours", DESCRIPTOR_FILE).read_bytes() == b"user descriptor"


def test_bundle_after_sigkill_holds_no_temporary_file_and_keeps_private_modes():
    Path("ours/detector/model.safetensors").chmod(0o600)
    Path("robot").mkdir()
    Path("robot/model.utt-unfinished.safetensors").write_bytes(b"left by SIGKILL")
    assert main(["bundle", "robot", "--detector", "ours/detector"]) == 0
    assert not list(Path("robot").rglob("*unfinished*"))
    copy = Path(resolve_pretrained_path(resolve_weights_path("robot"), "ours/detector"), "model.safetensors")
    assert copy.stat().st_mode & 0o777 == 0o600
