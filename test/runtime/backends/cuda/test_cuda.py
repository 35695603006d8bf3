"""The tests that need a GPU. They use no ROS, OpenVINO or network, and three clips of the data."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from runtime import reference

from utt_ros.datasets import open_dataset
from utt_ros.model.config import ModelConfig
from utt_ros.model.files import DETR, DETR_REVISION, HUB_WEIGHTS, resolve_weights_path
from utt_ros.model.storage import load_model, save_model
from utt_ros.model.unified import UnifiedTracker
from utt_ros.runtime.backends.cuda.context import CudaContext
from utt_ros.runtime.backends.cuda.resampler import GpuResampler
from utt_ros.runtime.backends.selection import select_backend
from utt_ros.runtime.resample import CropTransform
from utt_ros.tracking import Options, Tracker
from utt_ros.training.batches import BatchDataset
from utt_ros.training.gradients import CudaGraphGradientComputer, GradientComputer, create_gradient_computer
from utt_ros.training.objective import Objective
from utt_ros.training.recipe import Recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

GPU = torch.device("cuda")
FRAME_COUNT = 12


@pytest.fixture(scope="module")
def clips(data):
    """Return clips of `data`, because the demo's video would need a download."""
    return reference.Clips(
        *(open_dataset(data / path)[0] for path in ("mot/val/TUD-Campus", "sot/val/otb-Crossing"))
    )


@pytest.fixture(scope="module", params=["cuda", "tensorrt"])
def backend(request):
    if request.param == "tensorrt":
        pytest.importorskip("tensorrt", reason="needs TensorRT")
    return select_backend(request.param)


@pytest.mark.parametrize("name", reference.GRAPHS)
def test_graph_output_matches_reference(name, clips, backend):
    if name == "detector" and not try_to_load_from_cache(DETR, HUB_WEIGHTS, revision=DETR_REVISION):
        pytest.skip(f"needs {DETR} on disk")
    for call in reference.get_calls(clips, name):
        reference.assert_backend_agrees(backend, call)


def test_gpu_crop_matches_cpu_crop(clips):
    sequence, resampler = clips.people, GpuResampler(CudaContext())
    for index, image in enumerate(sequence.frames(0, 3)):
        crops = [CropTransform.from_box(box, 4, 256) for box in sequence.labels(index).boxes]
        for transform in (CropTransform.from_image(image, 512), *crops):
            reference.assert_same_crop(resampler, transform, image)


@pytest.fixture(scope="module")
def trackers(backend):
    return [Tracker(Options(backend=name, detector="none")) for name in ("torch", backend.name)]


@pytest.mark.parametrize("mode", [reference.run_perceive_mode, reference.run_follow_mode])
def test_tracks_match_cpu_tracks(mode, clips, trackers):
    reference.assert_same_tracks(*(mode(tracker, clips, FRAME_COUNT) for tracker in trackers))


def iterate_batches(data, steps):
    clip = {"mot/train/MOT16-05-first30": 1}
    recipe = Recipe(
        sot_data=clip, mot_data=clip, steps=steps, sot_batch=4, mot_batch=2, mot_size=256, workers=0
    )
    return BatchDataset(recipe, data).iterate_batches(0, GPU)


def concatenate_gradients(model):
    return torch.cat(
        [parameter.grad.flatten() for parameter in model.parameters() if parameter.grad is not None]
    )


def test_captured_training_step_matches_eager_step(data):
    """Each task warms up twice, is captured, and is replayed on another batch with changed weights."""
    model = load_model(resolve_weights_path("light")).to(GPU, memory_format=torch.channels_last).train()
    eager_model, optimizer = copy.deepcopy(model), torch.optim.AdamW(model.parameters(), 1e-4)
    captured, eager = CudaGraphGradientComputer(Objective(model)), GradientComputer(Objective(eager_model))
    for batch in iterate_batches(data, 10):
        eager_model.load_state_dict(model.state_dict())
        expected, actual = (
            {name: loss.item() for name, loss in computer(batch).items()} for computer in (eager, captured)
        )
        assert actual == pytest.approx(expected, rel=0.03, abs=1e-3)
        assert [parameter.grad is None for parameter in model.parameters()] == [
            parameter.grad is None for parameter in eager_model.parameters()
        ]
        assert (
            torch.cosine_similarity(concatenate_gradients(model), concatenate_gradients(eager_model), 0)
            > 0.99
        )
        optimizer.step()


def test_deformable_head_trains_and_runs(data, clips, tmp_path):
    torch.manual_seed(0)
    config = ModelConfig(detection_head="deformable", deformable_channels=64, deformable_layers=2)
    model = UnifiedTracker(config, pretrained=False).to(GPU, memory_format=torch.channels_last).train()
    compute_gradients, optimizer = (
        create_gradient_computer(Objective(model), GPU),
        torch.optim.AdamW(model.parameters(), 1e-4),
    )
    for batch in iterate_batches(data, 4):
        losses = compute_gradients(batch)
        optimizer.step()
    assert "set" in losses
    assert all(loss.isfinite() for loss in losses.values())

    save_model(model, tmp_path / "model.safetensors")
    frame = reference.get_calls(clips, "frame")[0]
    graph = replace(frame.graph, source=tmp_path / "model.safetensors")
    expected, actual = (
        select_backend(name).compile_graph(graph)(*frame.inputs)[-1] for name in ("torch", "cuda")
    )
    np.testing.assert_allclose(actual, expected, atol=3)  # pixels
