import json

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training.training_helpers import assert_runs_identical, get_training_error, run_training

from utt_ros.cli.main import main


def test_validation_matches_utt_eval_and_does_not_affect_training(dataset_root, tmp_path, capsys):
    unvalidated, validated = tmp_path / "plain", tmp_path / "validated"
    run_training(dataset_root, unvalidated)
    weights = run_training(
        dataset_root, validated, "validation={sot: got10k/train, mot: mot/train}", "validate_every=3"
    )
    assert_runs_identical(unvalidated, validated)

    events = EventAccumulator(str(validated)).Reload()
    assert [point.step for point in events.Scalars("validation/mot/HOTA")] == [3, 4]
    capsys.readouterr()
    options = ["--model", str(weights), "--backend", "torch", "--detector", "none"]
    assert main(["eval", str(dataset_root / "got10k/train"), "--task", "sot", "--json", *options]) == 0
    success = json.loads(capsys.readouterr().out)["success"]
    assert events.Scalars("validation/sot/success")[-1].value == pytest.approx(success, abs=0.01)


@pytest.mark.parametrize(
    ("validation", "expected_error"),
    [("{sot: missing}", "No such file"), ("{mot: got10k/train}", "does not label every person")],
)
def test_invalid_validation_directory_fails_before_first_step(
    validation, expected_error, dataset_root, tmp_path, capsys
):
    line = get_training_error(capsys, dataset_root, tmp_path, f"validation={validation}")
    assert line.startswith("utt train: validation: ")
    assert expected_error in line
    assert not list(tmp_path.iterdir())
