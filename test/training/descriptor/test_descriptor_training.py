"""`utt train` with `component: descriptor`, on generated crops and a miniature teacher."""

from dataclasses import fields

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from training.training_helpers import CHECKPOINT_FILE, RECIPE_DIRECTORY, get_training_error, run_training
from transformers import Dinov2Config, Dinov2Model

from utt_ros.model.companions import DESCRIPTOR_FILE
from utt_ros.model.descriptor import PART_BOUNDARIES, PART_COUNT, PartDescription, PersonDescriptor
from utt_ros.model.descriptor_storage import load_descriptor
from utt_ros.training.descriptor import augmentation, loop
from utt_ros.training.descriptor.crops import IdentityCrops, load_unlabelled_crops
from utt_ros.training.descriptor.losses import compute_contrastive_loss
from utt_ros.training.descriptor.recipe import CROPS_PER_IDENTITY, DescriptorRecipe

RECIPE = RECIPE_DIRECTORY / "descriptor_distilled.yaml"


def write_crops(directory, intensities, crop_count):
    """Write one identity for each of `intensities`, whose crops are uniformly that bright."""
    (directory / "bounding_box_train").mkdir(parents=True)
    for identity, intensity in enumerate(intensities, 1):
        for index in range(crop_count):
            path = directory / f"bounding_box_train/{identity:04}_c1_{index}.png"
            cv2.imwrite(str(path), np.full((100, 40, 3), intensity, np.uint8))


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("descriptor_data")
    write_crops(directory / "dark", (10, 40, 70), 3)
    write_crops(directory / "bright", (200, 230), 5)
    write_crops(directory / "stills", (1, 2, 3, 4), 1)
    config = Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=28)
    Dinov2Model(config).save_pretrained(directory / "teacher")
    return directory


@pytest.fixture(scope="module")
def settings(data_directory):
    return (
        *("identity_data={dark: 1, bright: 1}", "unlabelled_data=[stills]", "checkpoint_every=1"),
        *("teacher_steps=2", "student_steps=2", "teacher_batch_size=8", "student_batch_size=8"),
        f"teacher_backbone={data_directory / 'teacher'}",
    )


def test_interrupted_run_resumes_to_identical_weights(
    data_directory, settings, tmp_path, monkeypatch, capsys
):
    run_training(data_directory, tmp_path / "uninterrupted", *settings, recipe=RECIPE)
    output = capsys.readouterr().out
    assert all(name in output for name in ("teacher/identity", "student/distillation", DESCRIPTOR_FILE))
    assert "nan" not in output
    save_checkpoint = loop.save_stage_checkpoint

    def save_and_interrupt(*arguments):
        save_checkpoint(*arguments)
        raise RuntimeError("interrupted")

    monkeypatch.setattr(loop, "save_stage_checkpoint", save_and_interrupt)
    for _ in range(4):  # after each step of both stages
        with pytest.raises(RuntimeError, match="interrupted"):
            run_training(data_directory, tmp_path / "resumed", *settings, recipe=RECIPE)
    run_training(data_directory, tmp_path / "resumed", *settings, recipe=RECIPE)
    for name in (DESCRIPTOR_FILE, f"teacher/{CHECKPOINT_FILE}", f"student/{CHECKPOINT_FILE}"):
        expected, actual = (load_file(tmp_path / run / name) for run in ("uninterrupted", "resumed"))
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)

    trained = load_descriptor(tmp_path / "resumed" / DESCRIPTOR_FILE)
    initial = PersonDescriptor(DescriptorRecipe.student_backbone, DescriptorRecipe.student_revision)
    assert 1e-3 < (trained.trunk[1][0].conv_pw.weight - initial.trunk[1][0].conv_pw.weight).abs().max() < 1e-2
    error = get_training_error(
        capsys, data_directory, tmp_path / "resumed", *settings, "student_steps=3", recipe=RECIPE
    )
    assert f"student/{CHECKPOINT_FILE} was trained with student_steps=2, not 3" in error


@pytest.mark.parametrize(
    ("override", "expected_error"),
    [
        ("component=detector", "not 'detector'; omit it"),
        ("student_step=3", "no setting student_step; did you mean student_steps?"),
        ("teacher_batch_size=10", "teacher_batch_size: Input should be a multiple of 4"),
        ("identity_data={stills: 1}", "stills has 0 people with 2 or more boxes"),
        ("teacher_steps=0", "needs a teacher, but teacher_steps=0"),
        ("hold_out_every=1", "excluded by hold_out_every=1"),
        ("teacher_backbone=.", "teacher_backbone='.' is not a DINOv2 model"),
    ],
)
def test_invalid_setting_error_names_setting(
    override, expected_error, data_directory, settings, tmp_path, capsys
):
    assert expected_error in get_training_error(
        capsys, data_directory, tmp_path, *settings, override, recipe=RECIPE
    )
    assert not list(tmp_path.iterdir())


def test_zero_teacher_steps_trains_student_on_labels(data_directory, settings, tmp_path, capsys):
    run_training(data_directory, tmp_path, *settings, "teacher_steps=0", "unlabelled_data=[]", recipe=RECIPE)
    assert "student/identity" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {DESCRIPTOR_FILE, "student"}
    assert all(tensor.isfinite().all() for tensor in load_descriptor(tmp_path / DESCRIPTOR_FILE).parameters())


def test_shipped_recipe_trains_only_the_head(data_directory, tmp_path):
    settings = ("identity_data={dark: 1, bright: 1}", "student_steps=2", "student_batch_size=8")
    run_training(data_directory, tmp_path, *settings, recipe=RECIPE_DIRECTORY / "descriptor.yaml")
    trained = load_descriptor(tmp_path / DESCRIPTOR_FILE)
    torch.manual_seed(0)
    initial = PersonDescriptor(DescriptorRecipe.student_backbone, DescriptorRecipe.student_revision)
    torch.testing.assert_close(trained.trunk.state_dict(), initial.trunk.state_dict(), rtol=1e-3, atol=1e-4)
    assert (trained.head[1].weight - initial.head[1].weight).abs().max() > 1e-3


def test_descriptor_without_checkpoint_is_not_overwritten(data_directory, settings, tmp_path, capsys):
    (tmp_path / DESCRIPTOR_FILE).write_bytes(b"weights")
    assert "without a checkpoint" in get_training_error(
        capsys, data_directory, tmp_path, *settings, recipe=RECIPE
    )


def test_multiple_processes_are_rejected(data_directory, settings, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "WORLD_SIZE=2" in get_training_error(capsys, data_directory, tmp_path, *settings, recipe=RECIPE)


def test_batch_has_correct_identities_from_one_dataset(data_directory):
    identity_crops, datasets = IdentityCrops(data_directory, {"dark": 1, "bright": 1}), set()
    for seed in range(8):
        crop_indices, identities = identity_crops.sample_batch(np.random.default_rng(seed), 16)
        intensities = identity_crops.crops[crop_indices, 0, 0, 0]
        assert intensities.tolist() == [(10, 40, 70, 200, 230)[identity] for identity in identities]
        assert all(len(set(row)) >= 3 for row in crop_indices.reshape(-1, CROPS_PER_IDENTITY).tolist())
        datasets.add(frozenset(identities.tolist()))
    assert datasets == {frozenset({0, 1, 2}), frozenset({3, 4})}


def test_unlabelled_crops_exclude_held_out_stills(data_directory):
    assert load_unlabelled_crops(data_directory / "stills", 2)[:, 0, 0, 0].tolist() == [1, 3]


def test_part_labels_follow_truncated_image():
    torch.manual_seed(0)
    body_heights = ((torch.arange(128) + 0.5) / 128)[:, None].expand(32, 3, 128, 64)
    images, part_labels = augmentation.truncate_and_jitter(body_heights)
    expected = torch.bucketize(images[:, :1].contiguous(), torch.tensor(PART_BOUNDARIES))
    assert (part_labels == expected).float().mean() > 0.999
    assert {len(labels.unique()) for labels in part_labels} >= {2, PART_COUNT}


def test_occlusion_mask_covers_exactly_the_changed_pixels():
    torch.manual_seed(0)
    images = torch.rand(32, 3, 128, 64)
    occluded_images, is_occluded = augmentation.add_occluders(images)
    assert is_occluded.any()
    assert is_occluded.equal((occluded_images != images).any(1, keepdim=True))


def test_contrastive_loss_is_low_only_for_correct_identities():
    embeddings = torch.eye(8)[[0, 0, 1, 1], None].expand(-1, PART_COUNT, -1)
    description = PartDescription(embeddings, torch.full((4, PART_COUNT), 0.25), torch.empty(0))
    assert compute_contrastive_loss(description, torch.tensor([0, 0, 1, 1])) < 0.01
    assert compute_contrastive_loss(description, torch.tensor([0, 1, 0, 1])) > 10


def test_documentation_describes_every_setting():
    page = (RECIPE_DIRECTORY.parents[1] / "docs/training.md").read_text()
    assert [field.name for field in fields(DescriptorRecipe) if f"`{field.name}`" not in page] == []
