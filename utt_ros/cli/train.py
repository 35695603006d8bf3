"""`utt train`: run a recipe."""

import argparse
import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from utt_ros.errors import UttError

if TYPE_CHECKING:
    from utt_ros.evaluation import EvaluationTask

_REQUIRED_MODULES = ("pydantic", "tensorboard")  # the `train` extra
_EPILOG = """\
It needs the `train` extra. docs/training.md describes the recipes.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    parser.add_argument("recipe", type=Path, help="a YAML file, such as config/train/light.yaml")
    parser.add_argument("--data", type=Path, default=Path(), help="the base directory of the recipe's paths")
    parser.add_argument(
        "--out", type=Path, required=True, help="the output directory; a run in it is resumed"
    )
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="override the recipe's settings",
    )


def run_command(args: argparse.Namespace) -> int:
    """Train the recipe's component, and print the path of the result."""
    for name in _REQUIRED_MODULES:
        if find_spec(name) is None:
            raise UttError(f"{name} is missing: install utt_ros[train], or use ./run")
    from utt_ros.training.recipe_file import read_settings

    settings = read_settings(args.recipe, args.set)
    if "component" not in settings:
        _train_model(args)
        return 0
    component = str(settings.pop("component"))
    if component not in _COMPONENT_TRAINERS:
        raise UttError(
            f"{args.recipe}: component must be {' or '.join(_COMPONENT_TRAINERS)}, not {component!r}; "
            "omit it to train the tracking model"
        )
    if (process_count := os.environ.get("WORLD_SIZE", "1")) != "1":
        raise UttError(f"component {component} trains in 1 process, but WORLD_SIZE={process_count}")
    path = _COMPONENT_TRAINERS[component](args, settings)
    print(f"The {path.stem} is {path}")
    return 0


def _train_classes(args: argparse.Namespace, settings: dict[str, Any]) -> Path:
    from utt_ros.training.classes.recipe import ClassRecipe
    from utt_ros.training.recipe_file import validate_settings

    recipe = validate_settings(args.recipe, settings, ClassRecipe)

    from utt_ros.training.classes.loop import train_classes  # imports PyTorch, so it follows validation
    from utt_ros.training.distributed import init_process_group

    with init_process_group() as device:
        return train_classes(recipe, args.data, args.out, device)


def _train_descriptor(args: argparse.Namespace, settings: dict[str, Any]) -> Path:
    from utt_ros.training.descriptor.recipe import DescriptorRecipe
    from utt_ros.training.recipe_file import validate_settings

    recipe = validate_settings(args.recipe, settings, DescriptorRecipe)

    from utt_ros.training.descriptor.loop import train_descriptor  # imports PyTorch, so it follows validation
    from utt_ros.training.distributed import init_process_group

    with init_process_group() as device:
        return train_descriptor(recipe, args.data, args.out, device)


def _train_evidence(args: argparse.Namespace, settings: dict[str, Any]) -> Path:
    from utt_ros.training.evidence.loop import train_evidence
    from utt_ros.training.evidence.recipe import EvidenceRecipe
    from utt_ros.training.recipe_file import validate_settings

    return train_evidence(validate_settings(args.recipe, settings, EvidenceRecipe), args.data, args.out)


# A recipe's `component` -> a function that takes the recipe's other settings and returns the file it wrote.
_COMPONENT_TRAINERS = {
    "descriptor": _train_descriptor,
    "evidence": _train_evidence,
    "classes": _train_classes,
}


def _train_model(args: argparse.Namespace) -> None:
    from utt_ros.training.recipe import read_recipe

    recipe = read_recipe(args.recipe, args.set)
    tasks_by_name = {
        str(task_name): _plan_validation(task_name, args.data / Path(path).expanduser())
        for task_name, path in recipe.validation.items()
    }

    # These import PyTorch, so they follow validation.
    from utt_ros.training.distributed import get_rank, init_process_group
    from utt_ros.training.loop import WEIGHTS_FILE, train_model

    with init_process_group() as device:
        backend = "cuda" if device.type == "cuda" else "torch"
        train_model(
            recipe, args.data, args.out, device, partial(_compute_validation_scores, tasks_by_name, backend)
        )
        if get_rank() == 0:
            print(f"The model is {args.out / WEIGHTS_FILE}")


def _plan_validation(task_name: str, dataset_directory: Path) -> "list[EvaluationTask]":
    """Return the validation tasks. Raise `UttError` before training starts if they cannot be scored."""
    from utt_ros.datasets import open_dataset
    from utt_ros.evaluation.planning import plan
    from utt_ros.evaluation.scoring import validate_scorable

    try:
        tasks = plan(open_dataset(dataset_directory), task_name)
        validate_scorable(task_name, tasks)
    except UttError as error:
        raise UttError(f"validation: {error}") from error
    return tasks


def _compute_validation_scores(
    tasks_by_name: "dict[str, list[EvaluationTask]]", backend: str, weights_path: Path
) -> dict[str, float]:
    """Score `weights_path` without a key-frame detector, which would mask its detection head's errors."""
    from utt_ros.evaluation import run_task, score
    from utt_ros.tracking import Options, Tracker

    tracker = Tracker(Options(model=str(weights_path), backend=backend, detector="none"))
    return {
        f"validation/{task_name}/{name}": value
        for task_name, tasks in tasks_by_name.items()
        for name, value in score(
            task_name, tasks, (run_task(tracker, task).rows for task in tasks)
        ).overall.items()
    }
