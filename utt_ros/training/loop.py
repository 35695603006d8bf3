"""The training loop of the tracking model."""

import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path

import torch
from torch import nn
from torch.optim import AdamW

from utt_ros.errors import UttError
from utt_ros.files import remove_temporary_files
from utt_ros.model.files import resolve_weights_path
from utt_ros.model.storage import load_weights, save_model
from utt_ros.model.unified import UnifiedTracker
from utt_ros.training.batches import BatchDataset
from utt_ros.training.checkpoint import load_checkpoint, save_checkpoint
from utt_ros.training.distributed import gather_rows, get_rank, get_world_size, wait_for_all_ranks
from utt_ros.training.gradients import create_gradient_computer
from utt_ros.training.objective import Objective
from utt_ros.training.optimizer import create_optimizer, set_learning_rates
from utt_ros.training.recipe import Recipe
from utt_ros.training.reporter import TrainingReporter
from utt_ros.training.teacher import Teacher, get_transferred_modules

WEIGHTS_FILE, CHECKPOINT_FILE = "model.safetensors", "checkpoint.safetensors"
_WARM_UP_FRACTION = 0.03  # of the steps

ValidationCallback = Callable[[Path], dict[str, float]]  # a weights file -> its scores


def train_model(
    recipe: Recipe,
    data_directory: Path,
    output_directory: Path,
    device: torch.device,
    validate: ValidationCallback,
) -> None:
    """Run `recipe`, resuming from any checkpoint. Its data paths are relative to `data_directory`."""
    dataset = BatchDataset(recipe, data_directory)
    teacher = Teacher(recipe.teacher).to(device) if recipe.teacher else None
    model, optimizer, start_step = _restore_training_state(recipe, output_directory, device, teacher)
    compute_gradients = create_gradient_computer(Objective(model, teacher, recipe.bfloat16_on_cpu), device)
    norm_freeze_step = int(recipe.freeze_norms_at * recipe.steps) + 1
    with (
        closing(TrainingReporter(output_directory, start_step, recipe.steps))
        if get_rank() == 0
        else nullcontext() as reporter
    ):
        request_time = time.perf_counter()
        for step, batch in enumerate(dataset.iterate_batches(start_step, device), start_step + 1):
            wait_seconds = time.perf_counter() - request_time
            if step in (start_step + 1, norm_freeze_step):
                _set_module_modes(model, recipe, freeze_norms=step >= norm_freeze_step)
                compute_gradients.reset_graphs()
            _prepare_step(optimizer, recipe, step)
            losses = compute_gradients(batch)
            optimizer.step()
            if reporter is not None:
                reporter.record_step(
                    step,
                    recipe.get_task(step - 1),
                    losses,
                    len(batch.images) * get_world_size(),
                    wait_seconds,
                )
            if _is_checkpoint_step(recipe, step):
                if not losses["gradient"].isfinite():
                    raise UttError(f"training diverged by step {step}; lower learning_rate")
                with wait_for_all_ranks():
                    if reporter is not None:
                        save_checkpoint(output_directory / CHECKPOINT_FILE, recipe, step, model, optimizer)
                        save_model(model, output_directory / WEIGHTS_FILE)
                        if _is_validation_step(recipe, step):
                            reporter.log_values(step, validate(output_directory / WEIGHTS_FILE))
            request_time = time.perf_counter()


def _is_validation_step(recipe: Recipe, step: int) -> bool:
    return bool(recipe.validation) and (step % recipe.validate_every == 0 or step == recipe.steps)


def _is_checkpoint_step(recipe: Recipe, step: int) -> bool:
    return step % recipe.checkpoint_every == 0 or step == recipe.steps or _is_validation_step(recipe, step)


def _restore_training_state(
    recipe: Recipe, output_directory: Path, device: torch.device, teacher: Teacher | None
) -> tuple[UnifiedTracker, AdamW, int]:
    """Return the model, its optimizer, and the number of completed steps."""
    is_resuming = (output_directory / CHECKPOINT_FILE).exists()
    if (output_directory / WEIGHTS_FILE).exists() and not is_resuming:
        raise UttError(
            f"{output_directory} has a model but no checkpoint to resume from; choose another --out"
        )
    model = _create_initial_model(recipe, is_resuming, teacher).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = _create_model_optimizer(model, recipe)
    start_step = (
        load_checkpoint(output_directory / CHECKPOINT_FILE, recipe, model, optimizer) if is_resuming else 0
    )
    if (gather_rows(torch.tensor([start_step], device=device)) != start_step).any():
        raise UttError(
            f"the processes read different checkpoints in {output_directory}; "
            "set --out to a directory that all machines share"
        )
    if get_rank() == 0:
        remove_temporary_files(output_directory)
        if is_resuming:  # the process may have been killed between writing the checkpoint and the weights
            save_model(model, output_directory / WEIGHTS_FILE)
    return model, optimizer, start_step


def _create_initial_model(recipe: Recipe, is_resuming: bool, teacher: Teacher | None) -> UnifiedTracker:
    torch.manual_seed(recipe.seed)
    torch.backends.cuda.matmul.allow_tf32 = True
    model = UnifiedTracker(recipe.model, pretrained=not (recipe.start_from or is_resuming))
    if teacher is not None:
        teacher.copy_head_weights(model)
    if recipe.start_from and not is_resuming:
        load_weights(model, resolve_weights_path(recipe.start_from))
    return model


def _create_model_optimizer(model: UnifiedTracker, recipe: Recipe) -> AdamW:
    """Create AdamW with `backbone_learning_rate` for pretrained parameters. Only matrices decay."""
    pretrained = nn.ModuleList(
        [model.backbone.trunk, *(get_transferred_modules(model) if recipe.teacher else ())]
    )
    pretrained_parameters = set(pretrained.parameters())
    peak_rates = {
        parameter: recipe.backbone_learning_rate
        if parameter in pretrained_parameters
        else recipe.learning_rate
        for parameter in model.parameters()
        if parameter.requires_grad
    }
    return create_optimizer(peak_rates, recipe.weight_decay)


def _prepare_step(optimizer: AdamW, recipe: Recipe, step: int) -> None:
    """Set the learning rates and the dropout seed for `step`."""
    set_learning_rates(optimizer, step, recipe.steps, _WARM_UP_FRACTION)
    torch.manual_seed(hash((recipe.seed, step, get_rank())))


def _set_module_modes(model: UnifiedTracker, recipe: Recipe, *, freeze_norms: bool) -> None:
    """Set each module's training mode. With `freeze_norms`, batch norms use their running statistics.

    The two tasks' batch statistics differ, and inference uses their mean, so the last steps freeze the
    batch norms and fit the weights to that mean.
    """
    model.train()
    model.backbone.trunk.train(not model.config.frozen_backbone)
    frozen_norm_modules = (
        [model] if freeze_norms else get_transferred_modules(model) if recipe.teacher else []
    )
    for module in nn.ModuleList(frozen_norm_modules).modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
