"""Running the tracker on restaged scenes, to collect labelled decisions."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from utt_ros.boxes import to_xywh
from utt_ros.datasets import open_dataset
from utt_ros.errors import SelectionError
from utt_ros.runtime.networks import Networks
from utt_ros.tracking import Options, Tracker
from utt_ros.tracking.config import TrackingConfig
from utt_ros.tracking.target.evidence import EvidenceModel
from utt_ros.training.evidence.fitting import Sample, label_candidates
from utt_ros.training.evidence.recipe import EvidenceRecipe
from utt_ros.training.evidence.scenes import SCENE_TYPES, SceneRenderer
from utt_ros.training.evidence.subjects import Subject, find_subjects


@cache
def load_subjects(data_directory: Path, dataset_paths: tuple[str, ...]) -> list[Subject]:
    """Return the subjects of every sequence in the data sets, in a fixed order."""
    datasets = (open_dataset(data_directory / Path(path).expanduser()) for path in dataset_paths)
    return [subject for dataset in datasets for sequence in dataset for subject in find_subjects(sequence)]


@cache
def _load_networks(options: Options) -> Networks:
    return Networks(options.model, options.backend, options.key_detector)


def collect_samples(
    recipe: EvidenceRecipe, data_directory: Path, model: EvidenceModel, scene_index: int
) -> list[Sample]:
    """Follow the subject of one scene with `model`. `scene_index` selects the subject, type and seed."""
    subjects, options = load_subjects(data_directory, recipe.data), recipe.create_options()
    repetition, subject_index = divmod(scene_index, len(subjects))
    renderer = SceneRenderer(
        subjects[subject_index], subjects, np.random.default_rng([recipe.seed, scene_index])
    )
    frames = renderer.render_scene(list(SCENE_TYPES)[(subject_index + repetition) % len(SCENE_TYPES)])
    tracker = Tracker(options, networks=_load_networks(options), config=TrackingConfig(evidence_model=model))
    samples = []
    # A first box can be too small to select. That scene then gives no samples.
    with suppress(SelectionError):
        tracker.follow(box=to_xywh(frames[0].box).tolist())
        for index, frame in enumerate(frames):
            tracker.update(frame.image, index / renderer.frame_rate)
            if decision := tracker.get_last_decision():
                is_correct = label_candidates(decision.boxes, frame.box, frame.visibility)
                samples.append(Sample(decision.evidence, is_correct, decision.is_person))
    return samples
