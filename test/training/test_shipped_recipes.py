import shutil

import pytest
from safetensors.torch import load_file
from sample_dataset import OBJECT_SEQUENCE
from training.training_helpers import (
    RECIPE_DIRECTORY,
    assert_model_tracks,
    assert_runs_identical,
    get_training_error,
    run_training,
)

from utt_ros.model.config import ModelConfig
from utt_ros.model.files import HUB_WEIGHTS, fetch_pretrained_model, read_config, resolve_weights_path
from utt_ros.training import loop, pair_sampler
from utt_ros.training.batches import BatchDataset
from utt_ros.training.recipe import read_recipe

FINETUNE_RECIPE = RECIPE_DIRECTORY / "finetune.yaml"
SHORT_RUN_SETTINGS = ("steps=2", "sot_batch=2", "mot_batch=1", "mot_size=128")


def test_paper_recipe_trains_on_all_six_layouts(dataset_root, sample_data, tmp_path, monkeypatch, capsys):
    sampled_layouts, load_labelled_image = set(), pair_sampler._load_labelled_image

    def record_layout(sequence, index):
        sampled_layouts.add(sequence.directory.relative_to(dataset_root).parts[0])
        return load_labelled_image(sequence, index)

    monkeypatch.setattr(pair_sampler, "_load_labelled_image", record_layout)
    monkeypatch.setattr(loop, "save_checkpoint", lambda *_: None)  # it would write over a gigabyte
    image_sizes = ("mot_size=192", "model.frame_size=192", "model.crop_size=128")
    settings = ("steps=2", "sot_batch=3", "mot_batch=1", "workers=0", *image_sizes)
    recipe = read_recipe(RECIPE_DIRECTORY / "paper.yaml", [*settings, "sot_batch=32", "mot_batch=8"])
    batches = BatchDataset(recipe, dataset_root)
    assert [len(batches.create_batch(step).images) for step in (0, 1)] == [32, 8]
    weights = run_training(dataset_root, tmp_path, *settings, recipe=RECIPE_DIRECTORY / "paper.yaml")
    assert sampled_layouts == {"coco", "trackingnet", "lasot", "got10k", "mot", "crowdhuman"}
    output = capsys.readouterr().out
    assert all(f" {name} " in output for name in ("sot/proposal", "sot/box", "mot/box", "mot/set"))
    assert "nan" not in output
    assert_model_tracks(weights, sample_data)
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize(("name", "model"), [("light", "light"), ("finetune", "light"), ("full", "full")])
def test_recipe_configuration_matches_shipped_model(name, model):
    assert read_recipe(RECIPE_DIRECTORY / f"{name}.yaml", []).model == read_config(
        resolve_weights_path(model)
    )


def test_student_copies_teacher_heads_and_imitates_features(sample_data, tmp_path, capsys):
    settings = (f"sot_data={{{OBJECT_SEQUENCE}: 1}}", "cutout_data=[]", "tasks=[sot]", "model.crop_size=128")
    weights = load_file(
        run_training(
            sample_data, tmp_path, *SHORT_RUN_SETTINGS, *settings, recipe=RECIPE_DIRECTORY / "full.yaml"
        )
    )
    name, teacher = "target_transformer.layers.0.fc.weight", load_file(resolve_weights_path("light"))
    assert 0 < (weights[name] - teacher[name]).abs().max() < 1e-3
    assert not any(key.startswith(("backbone.trunk.", "detection_head.", "teacher.")) for key in weights)
    assert " sot/imitation " in capsys.readouterr().out


def test_teacher_with_different_shapes_is_rejected(dataset_root, tmp_path, capsys):
    assert "teacher does not match" in get_training_error(capsys, dataset_root, tmp_path, "teacher=light")


@pytest.mark.parametrize("start_from", ["light", "null"])
def test_finetune_recipe_trains_with_and_without_initial_weights(
    start_from, dataset_root, sample_data, tmp_path
):
    weights = run_training(
        dataset_root / "mot",
        tmp_path,
        *SHORT_RUN_SETTINGS,
        f"start_from={start_from}",
        recipe=FINETUNE_RECIPE,
    )
    name = "target_transformer.layers.0.fc.weight"
    max_difference = (load_file(weights)[name] - load_file(resolve_weights_path("light"))[name]).abs().max()
    assert 0 < max_difference < 1e-3 if start_from == "light" else max_difference > 1e-2
    assert_model_tracks(weights, sample_data)


def test_local_backbone_directory_matches_hub_backbone(dataset_root, tmp_path):
    directory = tmp_path / "mobilenetv3_large_100"
    directory.symlink_to(fetch_pretrained_model(ModelConfig.backbone, ModelConfig.revision, (HUB_WEIGHTS,)))
    local = run_training(dataset_root, tmp_path / "local", "steps=1", f"model.backbone={directory}")
    assert_runs_identical(local.parent, run_training(dataset_root, tmp_path / "hub", "steps=1").parent)


def test_weights_for_different_backbone_are_rejected(dataset_root, tmp_path, capsys):
    backbone_settings = ("model.backbone=timm/resnet18.a1_in1k", "model.revision=main")
    line = get_training_error(
        capsys, dataset_root / "mot", tmp_path, *backbone_settings, recipe=FINETUNE_RECIPE
    )
    assert "is for timm/mobilenetv3" in line
    assert "not timm/resnet18" in line
    assert not list(tmp_path.iterdir())
