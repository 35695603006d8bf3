"""Fitting by dataset aggregation: each round follows new scenes with the last round's weights.

The samples therefore include the states that the tracker's own errors lead to.
"""

import json
import logging
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from utt_ros.errors import UttError
from utt_ros.files import write_atomically
from utt_ros.model.companions import EVIDENCE_FILE, get_companion_path
from utt_ros.model.file_format import read_metadata
from utt_ros.model.files import resolve_weights_path
from utt_ros.tracking.target.evidence import load_evidence_model, save_evidence_model
from utt_ros.training.evidence.fitting import Sample, fit_evidence_model
from utt_ros.training.evidence.recipe import EvidenceRecipe
from utt_ros.training.evidence.rollout import collect_samples, load_subjects

_log = logging.getLogger(__name__)

RESUMABLE_CHANGES = ("rounds", "regularization", "workers", "backend")


def train_evidence(recipe: EvidenceRecipe, data_directory: Path, output_directory: Path) -> Path:
    """Fit the weights and return their file. Rounds whose samples are in `output_directory` are skipped."""
    subject_count = len(load_subjects(data_directory, recipe.data))
    if subject_count < 2:
        raise UttError(
            f"data has {subject_count} objects labelled for 1.5 s or longer; at least 2 are needed"
        )
    model = load_evidence_model(get_companion_path(resolve_weights_path(recipe.weights), EVIDENCE_FILE))
    settings = {
        name: json.dumps(value) for name, value in asdict(recipe).items() if name not in RESUMABLE_CHANGES
    }
    scene_count, samples = subject_count * recipe.scenes_per_subject, []
    with ProcessPoolExecutor(recipe.workers, get_context("spawn")) as pool:
        for round_index in range(recipe.rounds):
            path = output_directory / f"evidence-samples-{round_index + 1}.safetensors"
            if not path.exists():
                scene_indices = range(round_index * scene_count, (round_index + 1) * scene_count)
                results = pool.map(partial(collect_samples, recipe, data_directory, model), scene_indices)
                save_samples(list(chain.from_iterable(results)), settings, path)
            samples += load_samples(path, settings)
            model = fit_evidence_model(samples, recipe.regularization)
            _log.info("round %d of %d: %d samples", round_index + 1, recipe.rounds, len(samples))
    save_evidence_model(model, output_directory / EVIDENCE_FILE)
    return output_directory / EVIDENCE_FILE


def save_samples(samples: list[Sample], settings: dict[str, str], path: Path) -> None:
    """Write one round's samples, with the `settings` that produced them."""
    if not samples:
        raise UttError("no scene gave a sample: every selected box was refused")
    tensors = {
        "evidence": np.concatenate([sample.evidence for sample in samples], dtype=np.float32),
        "is_correct": np.concatenate([sample.is_correct for sample in samples]),
        "candidate_counts": np.array([len(sample.evidence) for sample in samples]),
        "is_person": np.array([sample.is_person for sample in samples]),
    }
    with write_atomically(path) as temporary:
        temporary.write_bytes(save(tensors, settings))


def load_samples(path: Path, settings: dict[str, str]) -> list[Sample]:
    """Read a file of `save_samples`, which must have been written with the same `settings`."""
    stored = read_metadata(path)
    for name, value in settings.items():
        if stored.get(name) != value:
            raise UttError(
                f"{path} is of a run with {name}: {stored.get(name)}; restore that, or choose another --out"
            )
    tensors = load_file(path)
    counts = tensors["candidate_counts"]
    evidence = np.split(tensors["evidence"], counts.cumsum()[:-1])
    is_correct = np.split(tensors["is_correct"], (counts + 1).cumsum()[:-1])
    return list(map(Sample, evidence, is_correct, tensors["is_person"].tolist()))
