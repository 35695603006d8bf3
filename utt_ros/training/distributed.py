"""Distributed training under `torchrun`. Every function also works in a single process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

_BARRIER_TIMEOUT = timedelta(days=7)  # longer than any validation, for which the other processes wait


@contextmanager
def init_process_group() -> Iterator[torch.device]:
    """Initialise the process group if `WORLD_SIZE` is set, and yield this process's device."""
    has_cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if has_cuda else torch.device("cpu")
    if has_cuda:
        torch.cuda.set_device(device)
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    distributed.init_process_group("nccl" if has_cuda else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


@contextmanager
def wait_for_all_ranks() -> Iterator[None]:
    """End the block with a barrier that has a long timeout. NCCL's own timeout is only ten minutes."""
    if get_world_size() == 1:
        yield
        return
    # Gloo detects a dead process regardless of the timeout.
    group: Any = distributed.new_group(backend="gloo", timeout=_BARRIER_TIMEOUT)
    yield
    distributed.barrier(group)
    distributed.destroy_process_group(group)


def get_rank() -> int:
    """Return this process's 0-based rank."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def get_world_size() -> int:
    """Return the number of processes."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Return this process's term of the global batch's mean, given that gradients are then averaged."""
    return (values * weights).sum() / compute_loss_normalizer(weights)


def compute_loss_normalizer(weights: Tensor) -> Tensor:
    """Return the sum of `weights` over the global batch, at least 1, divided by the world size."""
    total = weights.detach().float().sum()
    if get_world_size() > 1:
        distributed.all_reduce(total)
    return total.clamp(min=1) / get_world_size()


def gather_rows(rows: Tensor) -> Tensor:
    """Concatenate all processes' `rows`. Only the local rows get gradients, scaled to undo averaging."""
    if get_world_size() == 1:
        return rows
    shards = [torch.empty_like(rows) for _ in range(get_world_size())]
    distributed.all_gather(shards, rows.detach().contiguous())
    shards[get_rank()] = rows.detach() + (rows - rows.detach()) * get_world_size()
    return torch.cat(shards)
