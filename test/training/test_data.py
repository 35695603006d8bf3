import shutil

import numpy as np
import pytest
import torch
import video_fixtures
from training.training_helpers import TINY_RECIPE, get_training_error

from utt_ros.datasets import open_dataset
from utt_ros.training import pair_sampler
from utt_ros.training.batches import BatchDataset
from utt_ros.training.recipe import read_recipe


def test_batch_depends_only_on_seed_and_step(dataset_root):
    first, same_seed, other_seed = (
        BatchDataset(read_recipe(TINY_RECIPE, [f"seed={seed}"]), dataset_root) for seed in (0, 0, 1)
    )
    streamed = list(first.iterate_batches(0, torch.device("cpu")))
    for step in (3, 0):
        assert all(map(torch.equal, streamed[step], same_seed[step]))
        assert not streamed[step].images.equal(other_seed[step].images)


def test_held_out_stills_are_never_sampled(dataset_root):
    names = [still.name for still in open_dataset(dataset_root / "coco/train2017")]
    sampler = pair_sampler.PairSampler(dataset_root, {"coco/train2017": 1}, hold_out_every=2)
    rng = np.random.default_rng(0)
    assert {sampler.sample_pair(rng, 1).sequence.name for _ in range(40)} == set(names[::2])


@pytest.mark.parametrize("workers", [0, 1])
def test_undersized_targets_are_rejected(workers, tmp_path, capsys):
    video_fixtures.write_images(tmp_path / "tiny_target/img", 3)
    (tmp_path / "tiny_target/groundtruth.txt").write_text("5,5,2,2\n" * 3)
    settings = ("tasks=[sot]", "sot_data={tiny_target: 1}", f"workers={workers}")
    assert "sot_data: 200 consecutive sampled frames have no visible object" in get_training_error(
        capsys, tmp_path, tmp_path / "run", *settings
    )


def test_unlabelled_split_is_rejected(dataset_root, tmp_path, capsys):
    shutil.copytree(dataset_root / "mot/train", tmp_path / "test", ignore=shutil.ignore_patterns("gt"))
    assert "has no labels to train on" in get_training_error(
        capsys, tmp_path, tmp_path / "run", "tasks=[mot]", "mot_data={test: 1}"
    )


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [
        (["sot_data={missing: 1}"], "missing: No such file"),
        (["identity_data={mot/train: 1}", "identity_share=0.99"], "crops of one person each"),
        (["cutout_data=[coco/annotations/instances_train2017.json]"], "needs polygons"),
        (["model.backbone=timm/vit_tiny_patch16_224", "model.revision=main"], "ResNets or MobileNetV3s"),
    ],
)
def test_invalid_data_or_backbone_is_rejected(settings, expected_error, dataset_root, tmp_path, capsys):
    assert expected_error in get_training_error(capsys, dataset_root, tmp_path, *settings)
