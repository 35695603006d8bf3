"""Training progress: a progress bar, TensorBoard scalars and throughput."""

import time
from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

_LOG_INTERVAL = 50  # steps; reading a loss synchronises with the GPU


class TrainingReporter:
    """Average losses and timings between log entries."""

    def __init__(self, output_directory: Path, start_step: int, step_count: int) -> None:
        self._writer = SummaryWriter(output_directory, purge_step=start_step + 1)
        self._progress_bar = tqdm(
            initial=start_step, total=step_count, unit="step", mininterval=1, disable=None
        )
        self._step_count = step_count
        self._losses = defaultdict[str, list[Tensor]](list)
        self._reset_counters()

    def record_step(
        self, step: int, task: str, losses: dict[str, Tensor], pair_count: int, wait_seconds: float
    ) -> None:
        """Record a completed step, which waited `wait_seconds` for its batch."""
        for name, value in losses.items():
            self._losses[f"{task}/{name}"].append(value.detach())
        self._pair_count += pair_count
        self._wait_seconds += wait_seconds
        self._progress_bar.update()
        if step % _LOG_INTERVAL == 0 or step == self._step_count:
            values = {name: torch.stack(history).mean().item() for name, history in self._losses.items()}
            seconds = time.perf_counter() - self._start_time
            self.log_values(
                step,
                values
                | {"speed/pairs": self._pair_count / seconds, "speed/waiting": self._wait_seconds / seconds},
            )
            self._losses.clear()
            self._reset_counters()

    def log_values(self, step: int, values: dict[str, float]) -> None:
        """Write `values` to TensorBoard, and as one line to standard output."""
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)
        self._progress_bar.write(
            f"step {step}: " + " ".join(f"{name} {value:.3f}" for name, value in values.items())
        )

    def close(self) -> None:
        self._progress_bar.close()
        self._writer.close()

    def _reset_counters(self) -> None:
        self._start_time, self._pair_count, self._wait_seconds = time.perf_counter(), 0, 0.0
