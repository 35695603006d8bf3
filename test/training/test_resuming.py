import os
import signal
import subprocess
import sys
import time

import pytest
from training.training_helpers import (
    CHECKPOINT_FILE,
    DEFORMABLE_SETTINGS,
    WEIGHTS_FILE,
    assert_runs_identical,
    create_train_arguments,
    get_training_error,
    run_training,
)

SETTINGS = ("steps=12", "freeze_norms_at=0.6")


def list_temporary_files(output_directory):
    return set(output_directory.glob("*.utt-unfinished*"))


def kill_while_saving(command, output_directory):
    """Send SIGKILL to a run and its worker while it is replacing a file."""
    initial_files = list_temporary_files(output_directory)
    process = subprocess.Popen(command, start_new_session=True)
    try:
        while process.poll() is None:
            time.sleep(0.002)
            if (output_directory / WEIGHTS_FILE).exists() and list_temporary_files(
                output_directory
            ) - initial_files:
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
                if list_temporary_files(output_directory) - initial_files:
                    return
                process.send_signal(signal.SIGCONT)
        pytest.fail("the run ended before it could be killed")
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_killed_run_resumes_bitwise_identically_and_removes_temporary_files(dataset_root, tmp_path):
    uninterrupted, interrupted = tmp_path / "uninterrupted", tmp_path / "interrupted"
    run_training(dataset_root, uninterrupted, *SETTINGS)
    argv = create_train_arguments(dataset_root, interrupted, *SETTINGS, "checkpoint_every=3", "workers=1")
    for _ in range(2):
        kill_while_saving([sys.executable, "-m", "utt_ros.cli", *argv], interrupted)
        assert len(list_temporary_files(interrupted)) == 1
    run_training(dataset_root, interrupted, *SETTINGS)
    assert_runs_identical(uninterrupted, interrupted)
    assert not list_temporary_files(interrupted)


@pytest.fixture
def completed_run(dataset_root, tmp_path):
    return run_training(dataset_root, tmp_path, "steps=1").parent


def test_output_files_have_default_permissions(completed_run):
    (completed_run / "reference").touch()
    assert (
        len({(completed_run / name).stat().st_mode for name in ("reference", WEIGHTS_FILE, CHECKPOINT_FILE)})
        == 1
    )


def test_completed_run_rewrites_missing_weights(completed_run, dataset_root):
    (completed_run / WEIGHTS_FILE).unlink()
    assert run_training(dataset_root, completed_run, "steps=1").exists()


def test_run_is_not_overwritten_when_it_cannot_be_resumed(completed_run, dataset_root, capsys):
    original_weights = (completed_run / WEIGHTS_FILE).read_bytes()
    assert "trained with steps=1, not 4" in get_training_error(capsys, dataset_root, completed_run)
    assert "trained with model.roi_context=1.5" in get_training_error(
        capsys, dataset_root, completed_run, "model.roi_context=1"
    )
    os.truncate(completed_run / CHECKPOINT_FILE, 1000)
    assert "is damaged" in get_training_error(capsys, dataset_root, completed_run, "steps=1")
    (completed_run / CHECKPOINT_FILE).unlink()
    assert "no checkpoint to resume from" in get_training_error(
        capsys, dataset_root, completed_run, "steps=1"
    )
    assert (completed_run / WEIGHTS_FILE).read_bytes() == original_weights


@pytest.mark.parametrize("head", [(), DEFORMABLE_SETTINGS], ids=["centre", "deformable"])
def test_diverged_run_saves_no_files(head, dataset_root, tmp_path, capsys):
    assert "diverged" in get_training_error(capsys, dataset_root, tmp_path, "learning_rate=1e30", *head)
    assert not list(tmp_path.glob("*.safetensors"))
