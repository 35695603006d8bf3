"""The two training stages. Each resumes from the checkpoint in its own subdirectory of the run."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from utt_ros.errors import UttError
from utt_ros.files import remove_temporary_files
from utt_ros.model.companions import DESCRIPTOR_FILE
from utt_ros.model.descriptor import PersonDescriptor
from utt_ros.model.descriptor_storage import save_descriptor
from utt_ros.training.descriptor.checkpoint import load_stage_checkpoint, save_stage_checkpoint
from utt_ros.training.descriptor.crops import IdentityBatch, IdentityCrops, load_unlabelled_crops
from utt_ros.training.descriptor.objectives import (
    DistillationObjective,
    FrozenTrunkObjective,
    SupervisedObjective,
)
from utt_ros.training.descriptor.recipe import DescriptorRecipe
from utt_ros.training.descriptor.teacher import TeacherDescriptor
from utt_ros.training.gradients import CudaGraphGradientComputer, GradientComputer
from utt_ros.training.optimizer import create_optimizer, set_learning_rates
from utt_ros.training.reporter import TrainingReporter

_WARM_UP_FRACTION = 0.05  # of a stage's steps


@dataclass(frozen=True, kw_only=True)
class _Stage:
    name: str
    objective: nn.Module
    trunk_rates: dict[nn.Module, float]  # the other parameters learn at `head_learning_rate`
    step_count: int
    batch_size: int
    settings: dict[str, object]  # those of the recipe that determine the stage's result
    export_weights: Callable[[], None] = lambda: None


def train_descriptor(
    recipe: DescriptorRecipe, data_directory: Path, output_directory: Path, device: torch.device
) -> Path:
    """Run or resume both stages, and return the path of the descriptor's weights."""
    weights_path = output_directory / DESCRIPTOR_FILE
    if weights_path.exists() and not _get_checkpoint_path(output_directory, "student").exists():
        raise UttError(f"{weights_path} exists without a checkpoint to resume from; choose another --out")
    if recipe.unlabelled_data and not recipe.teacher_steps:
        raise UttError(f"unlabelled_data={list(recipe.unlabelled_data)} needs a teacher, but teacher_steps=0")
    identity_crops = IdentityCrops(data_directory, recipe.identity_data)
    unlabelled_crops = [
        load_unlabelled_crops(data_directory / Path(path).expanduser(), recipe.hold_out_every)
        for path in recipe.unlabelled_data
    ]
    teacher = (
        train_teacher(recipe, identity_crops, output_directory, device) if recipe.teacher_steps else None
    )
    train_student(recipe, teacher, identity_crops, unlabelled_crops, output_directory, device)
    return weights_path


def train_teacher(
    recipe: DescriptorRecipe, identity_crops: IdentityCrops, output_directory: Path, device: torch.device
) -> TeacherDescriptor:
    """Fine-tune the teacher on the labelled identities."""
    torch.manual_seed(recipe.seed)
    teacher = TeacherDescriptor(recipe.teacher_backbone, recipe.teacher_revision)
    objective = SupervisedObjective(teacher, identity_crops.crops.to(device), identity_crops.identity_count)
    stage = _Stage(
        name="teacher",
        objective=objective.to(device),
        trunk_rates=teacher.get_layer_rates(recipe.teacher_learning_rate),
        step_count=recipe.teacher_steps,
        batch_size=recipe.teacher_batch_size,
        settings=_select_settings(
            recipe, ("checkpoint_every", "student_", "unlabelled_data", "hold_out_every")
        ),
    )
    _run_stage(stage, recipe, identity_crops, output_directory, device)
    return teacher


def train_student(
    recipe: DescriptorRecipe,
    teacher: TeacherDescriptor | None,
    identity_crops: IdentityCrops,
    unlabelled_crops: list[Tensor],
    output_directory: Path,
    device: torch.device,
) -> PersonDescriptor:
    """Distil `teacher`, or learn from the labels if it is None. Every checkpoint also writes the weights."""
    torch.manual_seed(recipe.seed)
    student = PersonDescriptor(recipe.student_backbone, recipe.student_revision)
    student.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    crops = identity_crops.crops.to(device)
    objective: nn.Module
    if teacher is not None:
        objective = DistillationObjective(
            student, teacher, crops, torch.cat(unlabelled_crops or [crops]).to(device)
        )
    elif recipe.student_learning_rate:
        objective = SupervisedObjective(student, crops, identity_crops.identity_count).to(device)
    else:
        objective = FrozenTrunkObjective(student, crops)
    stage = _Stage(
        name="student",
        objective=objective,
        trunk_rates={}
        if isinstance(objective, FrozenTrunkObjective)
        else {student.trunk: recipe.student_learning_rate},
        step_count=recipe.student_steps,
        batch_size=recipe.student_batch_size,
        settings=_select_settings(recipe, ("checkpoint_every",)),
        export_weights=lambda: save_descriptor(student, output_directory / DESCRIPTOR_FILE),
    )
    _run_stage(stage, recipe, identity_crops, output_directory, device)
    return student


def _get_checkpoint_path(output_directory: Path, stage_name: str) -> Path:
    return output_directory / stage_name / "checkpoint.safetensors"


def _select_settings(recipe: DescriptorRecipe, excluded_prefixes: tuple[str, ...]) -> dict[str, object]:
    return {name: value for name, value in asdict(recipe).items() if not name.startswith(excluded_prefixes)}


def _run_stage(
    stage: _Stage,
    recipe: DescriptorRecipe,
    identity_crops: IdentityCrops,
    output_directory: Path,
    device: torch.device,
) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.benchmark = True
    objective = stage.objective.train()
    peak_rates = dict.fromkeys(objective.parameters(), recipe.head_learning_rate)
    for layer, rate in stage.trunk_rates.items():
        peak_rates |= dict.fromkeys(layer.parameters(), rate)
    optimizer = create_optimizer(peak_rates, recipe.weight_decay)
    checkpoint_path, start_step = _get_checkpoint_path(output_directory, stage.name), 0
    remove_temporary_files(checkpoint_path.parent)
    if checkpoint_path.exists():
        start_step = load_stage_checkpoint(checkpoint_path, stage.settings, objective, optimizer)
        stage.export_weights()  # the process may have been killed between the checkpoint and the export
    compute_gradients = (
        CudaGraphGradientComputer(objective) if device.type == "cuda" else GradientComputer(objective)
    )
    with closing(TrainingReporter(checkpoint_path.parent, start_step, stage.step_count)) as reporter:
        for step in range(start_step + 1, stage.step_count + 1):
            rng = np.random.default_rng((recipe.seed, step))
            torch.manual_seed(int(rng.integers(1 << 62)))
            batch = identity_crops.sample_batch(rng, stage.batch_size)
            set_learning_rates(optimizer, step, stage.step_count, _WARM_UP_FRACTION)
            losses = compute_gradients(IdentityBatch(*(rows.to(device, non_blocking=True) for rows in batch)))
            optimizer.step()
            reporter.record_step(step, stage.name, losses, stage.batch_size, 0.0)
            if step % recipe.checkpoint_every == 0 or step == stage.step_count:
                if not losses["gradient"].isfinite():
                    raise UttError(f"training diverged by step {step}; lower {stage.name}_learning_rate")
                save_stage_checkpoint(checkpoint_path, stage.settings, step, objective, optimizer)
                stage.export_weights()
