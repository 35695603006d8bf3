"""The training batches. Each sample depends only on the seed, the step and its index in the batch.

So a resumed run gets the same data as an uninterrupted one, and several processes the same as one.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from utt_ros.errors import UttError
from utt_ros.training.canvas import MotPair
from utt_ros.training.cutouts import CutoutSampler
from utt_ros.training.distributed import get_rank, get_world_size
from utt_ros.training.mot_pairs import sample_crop_grid_pair, sample_mosaic_pair
from utt_ros.training.pair_sampler import PairSampler
from utt_ros.training.recipe import Recipe
from utt_ros.training.sot_pairs import SotPair, sample_sot_pair

Batch = SotPair | MotPair


class BatchDataset(Dataset[Batch | UttError]):
    """This process's shard of each step's batch. The recipe's tasks alternate in round-robin order."""

    def __init__(self, recipe: Recipe, data_directory: Path) -> None:
        self._recipe, self._rank, self._world_size = recipe, get_rank(), get_world_size()
        self._batch_sizes = {"sot": recipe.sot_batch, "mot": recipe.mot_batch}
        dataset_weights = {"sot": recipe.sot_data, "mot": recipe.mot_data}
        self._samplers = {
            str(task): PairSampler(data_directory, dataset_weights[task], recipe.hold_out_every)
            for task in recipe.tasks
        }
        if "mot" in recipe.tasks and recipe.identity_data:
            self._samplers["identity"] = PairSampler(data_directory, recipe.identity_data)
        self._cutouts = (
            CutoutSampler(data_directory, recipe.cutout_data, recipe.hold_out_every)
            if recipe.cutout_data
            else None
        )
        for task in recipe.tasks:
            if self._batch_sizes[task] % self._world_size:
                raise UttError(
                    f"{task}_batch={self._batch_sizes[task]} must be a multiple of "
                    f"the process count, {self._world_size}"
                )
        for sampler in self._samplers.values():
            sampler.extract_video_frames()

    def __getitem__(self, step: int) -> Batch | UttError:
        try:
            return self.create_batch(step)
        except UttError as error:  # raised in a worker, it would reach the user wrapped in a traceback
            return error

    def create_batch(self, step: int) -> Batch:
        """Create the batch of the 0-based `step`."""
        task = self._recipe.get_task(step)
        sample_indices = range(self._rank, self._batch_sizes[task], self._world_size)
        batch: Batch = default_collate(
            [self._create_sample(task, step, sample_index) for sample_index in sample_indices]
        )
        return batch

    def _create_sample(self, task: str, step: int, sample_index: int) -> Batch:
        recipe, rng = self._recipe, np.random.default_rng([self._recipe.seed, step, sample_index])
        if task == "sot":
            return sample_sot_pair(self._samplers["sot"], self._cutouts, recipe.model, rng)
        if "identity" in self._samplers and rng.random() < recipe.identity_share:
            return sample_crop_grid_pair(
                self._samplers["identity"], self._samplers["mot"], recipe.mot_size, recipe.mot_targets, rng
            )
        return sample_mosaic_pair(
            self._samplers["mot"], self._cutouts, recipe.mot_size, recipe.mot_targets, rng
        )

    def iterate_batches(self, start_step: int, device: torch.device) -> Iterator[Batch]:
        """Yield the batches from `start_step` on, prefetched by `recipe.workers` processes."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=range(start_step, self._recipe.steps),
            num_workers=self._recipe.workers,
            pin_memory=device.type == "cuda",
            worker_init_fn=lambda _: cv2.setNumThreads(0),
            multiprocessing_context="fork" if self._recipe.workers else None,
        )
        for batch in loader:
            if isinstance(batch, UttError):
                raise batch
            yield type(batch)(*(tensor.to(device, non_blocking=True) for tensor in batch))
