"""Add classes to a model. Only the class head is trained; every other tensor is copied unchanged."""

import shutil
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from utt_ros.datasets import Sequence, open_dataset
from utt_ros.datasets.labels import normalize_class_name
from utt_ros.errors import UttError
from utt_ros.files import write_atomically
from utt_ros.model.class_head import ClassHead
from utt_ros.model.companions import COMPANION_FILES, get_companion_path
from utt_ros.model.config import PERSON
from utt_ros.model.files import read_config, resolve_weights_path
from utt_ros.model.layers import compute_cell_centers
from utt_ros.model.storage import load_model, save_model
from utt_ros.training.classes.feature_cache import FeatureCache
from utt_ros.training.classes.losses import compute_class_losses
from utt_ros.training.classes.recipe import ClassRecipe
from utt_ros.training.classes.views import ViewSampler
from utt_ros.training.loop import WEIGHTS_FILE
from utt_ros.training.optimizer import create_optimizer, set_learning_rates
from utt_ros.training.reporter import TrainingReporter

_WARM_UP_FRACTION = 0.05  # of the steps
_MAX_GRADIENT_NORM = 5.0  # limits the effect of a batch with few boxes


def train_classes(
    recipe: ClassRecipe, data_directory: Path, output_directory: Path, device: torch.device
) -> Path:
    """Write `recipe.start_from` with a newly trained class head to `output_directory`; return the file."""
    source, destination = resolve_weights_path(recipe.start_from), output_directory / WEIGHTS_FILE
    if destination.exists():
        raise UttError(f"{output_directory} already holds a model; choose another --out")
    config = read_config(source, as_stored=True)
    if config.detection_head != "centre":
        raise UttError(
            f"start_from={recipe.start_from} has detection_head={config.detection_head}; "
            "classes need a model with detection_head: centre, such as light"
        )
    datasets = {path: _open_sequences(data_directory, path) for path in recipe.data}
    config = replace(config, classes=resolve_classes(recipe.classes, datasets))
    sequences = [sequence for dataset in datasets.values() for sequence in dataset]
    for sequence in sequences:
        if not sequence.is_labelled:
            raise UttError(f"{sequence.directory} has no labels to train on for {sequence.name}")
    sequences += [
        replace(sequence, named_classes=frozenset(config.custom_classes))
        for path in recipe.background_data
        for sequence in _open_sequences(data_directory, path)
    ]
    sampler = ViewSampler(sequences, config.custom_classes, config.frame_size, recipe.view_size)
    output_directory.mkdir(parents=True, exist_ok=True)
    _copy_companions(source, output_directory)

    model = load_model(source).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    torch.manual_seed(recipe.seed)
    head = ClassHead(config, model.backbone.level_channels)
    views = islice(sampler.generate_views(np.random.default_rng(recipe.seed)), recipe.view_count)
    with tqdm(views, total=recipe.view_count, unit="view", disable=None) as progress:
        cache = FeatureCache(model.backbone, progress, device)
    with closing(TrainingReporter(output_directory, 0, recipe.steps)) as reporter:
        _fit_head(head, cache, recipe, device, reporter)
    model.config, model.class_head = config, head
    save_model(model, destination)
    return destination


def _open_sequences(data_directory: Path, path: str) -> list[Sequence]:
    return list(open_dataset(data_directory / Path(path).expanduser()))


def resolve_classes(names: tuple[str, ...], datasets: dict[str, list[Sequence]]) -> tuple[str, ...]:
    """Return the model's classes, `person` first. Raise unless the data sets and the new classes match."""
    labelled_classes = {
        path: {name for sequence in sequences for name in sequence.labelled_classes}
        for path, sequences in datasets.items()
    }
    available = sorted(set().union(*labelled_classes.values()))
    classes = dict.fromkeys(map(normalize_class_name, names or (PERSON, *available)))
    custom_classes = [name for name in classes if name != PERSON]
    hint = f"data labels {', '.join(available) or 'no class by name'}"
    if not custom_classes:
        raise UttError(f"classes needs a class other than {PERSON}; {hint}")
    for name in custom_classes:
        if name not in available:
            raise UttError(f"classes has {name!r}, but {hint}")
    for path, labelled in labelled_classes.items():
        if labelled.isdisjoint(custom_classes):
            raise UttError(
                f"data set {path} labels none of {', '.join(custom_classes)}; "
                "if it shows none either, move it to background_data"
            )
    return (PERSON,) * (PERSON in classes) + tuple(custom_classes)


def _copy_companions(source: Path, output_directory: Path) -> None:
    """Copy the descriptor and the evidence weights beside `source`, so that following stays the same."""
    for name in COMPANION_FILES:
        companion, destination = get_companion_path(source, name), output_directory / name
        if companion.parent == source.parent and not destination.exists():
            with write_atomically(destination, max_mode=companion.stat().st_mode & 0o666) as temporary:
                shutil.copyfile(companion, temporary)


def _fit_head(
    head: ClassHead,
    cache: FeatureCache,
    recipe: ClassRecipe,
    device: torch.device,
    reporter: TrainingReporter,
) -> None:
    head.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = create_optimizer(dict.fromkeys(head.parameters(), recipe.learning_rate), recipe.weight_decay)
    for step in range(1, recipe.steps + 1):
        features, targets = cache.create_batch(
            torch.randint(recipe.view_count, (recipe.batch_size,)).tolist()
        )
        centers = compute_cell_centers(features.search, head.stride)
        losses = compute_class_losses(head(features), centers, targets, recipe.view_size)
        optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        if not torch.nn.utils.clip_grad_norm_(head.parameters(), _MAX_GRADIENT_NORM).isfinite():
            raise UttError(f"training diverged at step {step}; lower learning_rate={recipe.learning_rate}")
        set_learning_rates(optimizer, step, recipe.steps, _WARM_UP_FRACTION)
        optimizer.step()
        reporter.record_step(step, "classes", losses, recipe.batch_size, 0.0)
