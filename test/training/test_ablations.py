import pytest
from safetensors.torch import load_file
from training.training_helpers import CHECKPOINT_FILE, DEFORMABLE_SETTINGS, assert_model_tracks, run_training

LAYER_PREFIX = "target_transformer.layers"

# The settings, a tensor name prefix that must be present, and one that must be absent.
ABLATIONS = {
    "no target decoder": (["model.target_decoder=false"], "proposal_decoder.", "target_decoder."),
    "no proposal decoder": (["model.proposal_decoder=none"], "target_decoder.", "proposal_decoder."),
    "neither decoder": (
        ["model.target_decoder=false", "model.proposal_decoder=none"],
        LAYER_PREFIX,
        "target_decoder.",
    ),
    "corners": (["model.proposal_decoder=corners"], "proposal_decoder.conv.", "proposal_decoder.head."),
    "cross-attention": (
        ["model.attention=cross"],
        f"{LAYER_PREFIX}.0.cross_attention.",
        f"{LAYER_PREFIX}.0.fc.",
    ),
    "no self-attention": (["model.self_attention=false"], LAYER_PREFIX, f"{LAYER_PREFIX}.0.self_attention."),
    "L of 1": (["model.layers=1"], f"{LAYER_PREFIX}.0.", f"{LAYER_PREFIX}.1."),
    "L of 3": (["model.layers=3"], f"{LAYER_PREFIX}.2.", f"{LAYER_PREFIX}.3."),
    "deformable head": (DEFORMABLE_SETTINGS, "detection_head.decoder.", "detection_head.tower."),
}


@pytest.mark.parametrize(("settings", "expected_prefix", "absent_prefix"), ABLATIONS.values(), ids=ABLATIONS)
def test_ablation_trains_and_tracks(
    settings, expected_prefix, absent_prefix, dataset_root, sample_data, tmp_path
):
    weights = run_training(dataset_root, tmp_path, *settings)
    tensors = load_file(weights)
    assert any(name.startswith(expected_prefix) for name in tensors)
    assert not any(name.startswith(absent_prefix) for name in tensors)
    assert all(value.isfinite().all() for value in tensors.values())
    assert_model_tracks(weights, sample_data)


def test_roi_size_sets_fc_weight_shape(dataset_root, sample_data, tmp_path):
    weights = run_training(dataset_root, tmp_path, "model.roi_size=3")
    assert load_file(weights)[f"{LAYER_PREFIX}.0.fc.weight"].shape == (32, 3 * 3 * 32)
    assert_model_tracks(weights, sample_data)


@pytest.mark.parametrize(
    ("task", "task_head", "other_head"),
    [("sot", "proposal_decoder", "detection_head"), ("mot", "detection_head", "proposal_decoder")],
)
def test_single_task_updates_only_shared_modules_and_its_head(
    task, task_head, other_head, dataset_root, sample_data, tmp_path
):
    short_run, long_run = (tmp_path / name for name in ("short", "long"))
    run_training(dataset_root, short_run, f"tasks=[{task}]", "steps=1")
    assert_model_tracks(run_training(dataset_root, long_run, f"tasks=[{task}]"), sample_data)
    before, after = load_file(short_run / CHECKPOINT_FILE), load_file(long_run / CHECKPOINT_FILE)
    updated_modules = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert {"model/backbone", "model/target_transformer", f"model/{task_head}"} <= updated_modules
    assert f"model/{other_head}" not in updated_modules
