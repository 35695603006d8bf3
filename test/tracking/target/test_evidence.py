"""The evidence file, and the probabilities computed from it."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from utt_ros.errors import UttError
from utt_ros.model.companions import EVIDENCE_FILE, SHIPPED_COMPANION_DIRECTORY
from utt_ros.tracking.target.evidence import compute_probabilities, load_evidence_model, save_evidence_model

SHIPPED_FILE = SHIPPED_COMPANION_DIRECTORY / EVIDENCE_FILE


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(-1000, 1000), max_size=6))
def test_probabilities_sum_to_at_most_one(log_odds):
    probabilities = compute_probabilities(np.array(log_odds))
    assert (probabilities >= 0).all()
    assert probabilities.sum() <= 1 + 1e-9


def test_equal_candidates_share_their_probability():
    assert compute_probabilities(np.array([20.0, 20.0])) == pytest.approx([0.5, 0.5])


def test_saved_model_equals_shipped_file(tmp_path):
    save_evidence_model(load_evidence_model(SHIPPED_FILE), tmp_path / EVIDENCE_FILE)
    assert (tmp_path / EVIDENCE_FILE).read_text() == SHIPPED_FILE.read_text()


@pytest.mark.parametrize(
    ("change", "expected_error"),
    [
        (lambda content: content.update(utt_evidence=2), "has format 2"),
        (lambda content: content.pop("person"), "person"),
        (lambda content: content["object"].pop("bias"), "missing or unexpected weights: bias"),
        (lambda content: content["object"].update(bias=float("nan")), "not finite"),
    ],
)
def test_invalid_file_is_named(change, expected_error, tmp_path):
    content = json.loads(SHIPPED_FILE.read_text())
    change(content)
    (tmp_path / EVIDENCE_FILE).write_text(json.dumps(content))
    with pytest.raises(UttError, match=expected_error):
        load_evidence_model(tmp_path / EVIDENCE_FILE)
