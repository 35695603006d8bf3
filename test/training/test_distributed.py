import os
import re
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from training.training_helpers import (
    CHECKPOINT_FILE,
    DEFORMABLE_SETTINGS,
    create_train_arguments,
    run_training,
)

# Batch norms are frozen, since each process would normalise by its own shard of the batch.
SETTINGS = (
    "freeze_norms_at=0",
    "sot_batch=4",
    "mot_batch=4",
    "identity_data={market: 1}",
    "identity_share=0.4",
    "learning_rate=1e-4",
    "backbone_learning_rate=1e-5",
)
SLOW_RANK_SCRIPT = """
import datetime, time, torch
from utt_ros.training.distributed import gather_rows, get_rank, wait_for_all_ranks
torch.distributed.init_process_group("gloo")
torch.distributed.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=2))
with wait_for_all_ranks():
    time.sleep(4 * (get_rank() == 0))
print(gather_rows(torch.tensor([get_rank()])).tolist())
torch.distributed.destroy_process_group()
"""


def run_torchrun(*argv):
    """Run `argv` in two processes, and return their standard output."""
    rendezvous_arguments = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        *rendezvous_arguments,
        *argv,
    ]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def concatenate_tensors(tensors, pattern):
    return torch.cat([value.flatten() for name, value in sorted(tensors.items()) if re.search(pattern, name)])


def parse_gradient_norms(output):
    return [float(norm) for norm in re.findall(r"/gradient (\S+)", output)]


@pytest.mark.parametrize("head", [(), DEFORMABLE_SETTINGS], ids=["centre", "deformable"])
def test_two_processes_match_single_process(head, dataset_root, tmp_path, capsys):
    single_directory, distributed_directory = tmp_path / "one", tmp_path / "two"
    run_training(dataset_root, single_directory, *SETTINGS, *head)
    validation_settings = ("validation={sot: got10k/train}", "validate_every=2")
    output = run_torchrun(
        "-m",
        "utt_ros.cli",
        *create_train_arguments(dataset_root, distributed_directory, *SETTINGS, *head, *validation_settings),
    )
    assert output.count("The model is") == 1
    assert parse_gradient_norms(output) == pytest.approx(
        parse_gradient_norms(capsys.readouterr().out), rel=1e-3
    )

    single_state = load_file(single_directory / CHECKPOINT_FILE)
    distributed_state = load_file(distributed_directory / CHECKPOINT_FILE)
    assert single_state.keys() == distributed_state.keys()
    # A head is not updated in the other task's steps.
    assert concatenate_tensors(single_state, "/step$").equal(concatenate_tensors(distributed_state, "/step$"))
    for pattern, tolerance in (("/exp_avg$", 3e-2), ("^model/.*weight$", 2e-5)):
        expected = concatenate_tensors(single_state, pattern)
        assert (
            concatenate_tensors(distributed_state, pattern) - expected
        ).norm() < tolerance * expected.norm()


def test_slow_validation_does_not_time_out_other_ranks():
    assert run_torchrun("--no-python", sys.executable, "-c", SLOW_RANK_SCRIPT).count("[0, 1]") == 2
