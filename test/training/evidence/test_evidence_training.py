"""Restaging, the fit of the evidence weights, and `utt train` with `component: evidence`."""

from dataclasses import fields

import numpy as np
import pytest
from sample_dataset import OBJECT_SEQUENCE, PERSON_SEQUENCE
from training.training_helpers import RECIPE_DIRECTORY, get_training_error, run_training

from utt_ros.boxes import compute_area, from_xywh
from utt_ros.datasets import open_dataset
from utt_ros.model.companions import EVIDENCE_FILE
from utt_ros.tracking.target.evidence import Evidence, compute_probabilities, load_evidence_model
from utt_ros.training.evidence import loop
from utt_ros.training.evidence.fitting import Sample, fit_weights, label_candidates
from utt_ros.training.evidence.recipe import EvidenceRecipe
from utt_ros.training.evidence.scenes import SCENE_TYPES, SceneRenderer
from utt_ros.training.evidence.subjects import VIEW_SIZE, find_subjects

RECIPE = RECIPE_DIRECTORY / "evidence.yaml"
SEQUENCES = (PERSON_SEQUENCE, OBJECT_SEQUENCE)


@pytest.fixture(scope="module")
def subjects(sample_data):
    return [subject for path in SEQUENCES for subject in find_subjects(open_dataset(sample_data / path)[0])]


@pytest.mark.parametrize("scene_type", SCENE_TYPES)
def test_scene_starts_on_subject_and_hides_it_as_scripted(subjects, scene_type):
    renderer = SceneRenderer(subjects[0], subjects, np.random.default_rng(2))
    renderer.frame_rate = 5.0
    frames = renderer.render_scene(scene_type)
    visibility = np.array([frame.visibility for frame in frames])
    assert {frame.image.shape for frame in frames} == {(*VIEW_SIZE[::-1], 3)}
    assert min(visibility[0], visibility[-1]) > 0.8
    assert compute_area(frames[0].box) > 1000
    if scene_type in ("strangers", "crossing", "relighting"):
        assert visibility.min() < 0.3


@pytest.mark.parametrize(
    ("visibility", "expected"), [(1.0, [True, False, False, False]), (0.0, [False, False, False, True])]
)
def test_only_best_box_on_visible_target_is_correct(visibility, expected):
    boxes = from_xywh([(2, 0, 40, 100), (22, 0, 40, 100), (200, 0, 40, 100)])
    assert label_candidates(boxes, from_xywh((0, 0, 40, 100)), visibility).tolist() == expected


def test_fit_recovers_generating_weights():
    random, expected = np.random.default_rng(0), np.zeros(len(Evidence._fields))
    expected[[Evidence._fields.index(name) for name in ("bias", "similarity", "exclusion")]] = -1, 3, -2
    samples = []
    for evidence in random.normal(size=(3000, 2, len(expected))):
        probabilities = compute_probabilities(evidence @ expected)
        choice = random.choice(3, p=[*probabilities, max(1 - probabilities.sum(), 0)])
        samples.append(Sample(evidence, np.arange(3) == choice, True))
    np.testing.assert_allclose(fit_weights(samples, 0), expected, atol=0.25)


def test_training_writes_weights_and_resumes_from_samples(sample_data, tmp_path, monkeypatch, capsys):
    settings = (f"data={list(SEQUENCES)}", "rounds=1", "scenes_per_subject=1", "detector=none")
    run_training(sample_data, tmp_path, *settings, recipe=RECIPE)
    content = (tmp_path / EVIDENCE_FILE).read_bytes()
    assert load_evidence_model(tmp_path / EVIDENCE_FILE).object.any()
    monkeypatch.setattr(loop, "collect_samples", None)
    run_training(sample_data, tmp_path, *settings, recipe=RECIPE)
    assert (tmp_path / EVIDENCE_FILE).read_bytes() == content
    assert "is of a run with seed: 0" in get_training_error(
        capsys, sample_data, tmp_path, *settings, "seed=1", recipe=RECIPE
    )


@pytest.mark.parametrize(
    ("override", "expected_error"),
    [
        ("round=3", "did you mean rounds?"),
        ("workers=0", "workers must be at least 1, not 0"),
        ("data=[]", "data has 0 objects"),
    ],
)
def test_invalid_setting_error_names_setting(override, expected_error, tmp_path, capsys):
    assert expected_error in get_training_error(capsys, tmp_path, tmp_path / "run", override, recipe=RECIPE)


def test_documentation_describes_every_setting():
    page = (RECIPE_DIRECTORY.parents[1] / "docs/training.md").read_text()
    assert [field.name for field in fields(EvidenceRecipe) if f"`{field.name}`" not in page] == []
