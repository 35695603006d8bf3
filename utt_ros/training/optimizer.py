"""AdamW with a peak learning rate for each parameter, and its schedule."""

import math

from torch import nn
from torch.optim import AdamW


def create_optimizer(peak_rates: dict[nn.Parameter, float], weight_decay: float) -> AdamW:
    """Optimize the keys of `peak_rates`. `weight_decay` applies to matrices only."""
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter, rate in peak_rates.items():
        groups.setdefault((rate, weight_decay * (parameter.ndim > 1)), []).append(parameter)
    parameter_groups = [
        {"params": parameters, "peak": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
    return AdamW(parameter_groups, betas=(0.9, 0.99), fused=next(iter(peak_rates)).is_cuda)


def set_learning_rates(optimizer: AdamW, step: int, step_count: int, warm_up_fraction: float) -> None:
    """Apply a linear warm-up and a cosine decay. `step` counts from 1 to `step_count`."""
    warm_up = min(step / math.ceil(warm_up_fraction * step_count), 1)
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * warm_up * (1 + math.cos(math.pi * (step - 1) / step_count)) / 2
