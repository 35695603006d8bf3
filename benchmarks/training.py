"""Time the data loader, in one process, and the training step separately, in frame pairs per second."""

import argparse
import time
from pathlib import Path

import cv2
import torch

from utt_ros.model.unified import UnifiedTracker
from utt_ros.training.batches import Batch, BatchDataset
from utt_ros.training.distributed import init_process_group
from utt_ros.training.gradients import create_gradient_computer
from utt_ros.training.objective import Objective
from utt_ros.training.recipe import read_recipe

WARM_UP_BATCHES, TIMED_BATCHES = 4, 8  # per task


def time_loading(dataset: BatchDataset, steps: range) -> tuple[list[Batch], float]:
    """Return the batches of `steps`, and the seconds spent after the warm-up batches."""
    batches, end_times = [], []
    for step in steps:
        batches.append(dataset.create_batch(step))
        end_times.append(time.perf_counter())
    return batches, end_times[-1] - end_times[WARM_UP_BATCHES - 1]


def time_training(model: UnifiedTracker, batches: list[Batch], device: torch.device) -> float:
    """Return the seconds spent on the steps after the warm-up batches."""
    compute_gradients, end_times = create_gradient_computer(Objective(model), device), []
    optimizer = torch.optim.AdamW(model.parameters(), fused=device.type == "cuda")
    for batch in batches:
        losses = compute_gradients(type(batch)(*(tensor.to(device) for tensor in batch)))
        optimizer.step()
        losses["gradient"].item()  # waits for a GPU
        end_times.append(time.perf_counter())
    return end_times[-1] - end_times[WARM_UP_BATCHES - 1]


def main() -> None:
    """Print a line for each task."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path, help="a YAML file, such as config/train/light.yaml")
    parser.add_argument("data", type=Path, help="the base directory of the recipe's paths")
    parser.add_argument("overrides", nargs="*", metavar="NAME=VALUE", help="override the recipe's settings")
    args = parser.parse_args()
    recipe = read_recipe(args.recipe, args.overrides)
    cv2.setNumThreads(0)  # as in a worker
    with init_process_group() as device:
        dataset, task_count = BatchDataset(recipe, args.data), len(recipe.tasks)
        model = UnifiedTracker(recipe.model, pretrained=False).to(device, memory_format=torch.channels_last)
        print(f"{device}, {torch.get_num_threads()} threads")
        for task_index, task in enumerate(recipe.tasks):
            batches, loading_seconds = time_loading(
                dataset, range(task_index, task_count * (WARM_UP_BATCHES + TIMED_BATCHES), task_count)
            )
            pair_count = TIMED_BATCHES * len(batches[0].images)
            training_seconds = time_training(model.train(), batches, device)
            print(
                f"{task}: loader {pair_count / loading_seconds:.1f}, "
                f"step {pair_count / training_seconds:.1f} pairs a second"
            )


if __name__ == "__main__":
    main()
