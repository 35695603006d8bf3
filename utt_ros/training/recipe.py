"""A training run's settings, read from YAML."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)
from pydantic.dataclasses import dataclass

from utt_ros.errors import UttError
from utt_ros.model.config import LEGACY_LAYOUT_ARCHITECTURE, ModelConfig, parse_architecture
from utt_ros.training.recipe_file import read_settings, validate_settings

_REQUIRED_MULTIPLES = {"channels": 8, "crop_size": 32, "deformable_channels": 32}
_MIN_IMAGE_SIZE = 64  # pixels per side
_STRICT_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)

Task = Literal["sot", "mot"]
DatasetWeights = dict[str, PositiveFloat]  # a data set's path -> its relative sampling weight


@dataclass(frozen=True, kw_only=True, config=_STRICT_CONFIG)
class Recipe:
    """Data paths are relative to `--data`. A new setting needs a migration in `checkpoint_format.py`."""

    model: ModelConfig = Field(default_factory=ModelConfig)  # the architecture
    # A shipped model's name, or a weights file relative to the working directory, of the same backbone and
    # shape.
    start_from: str | None = None
    # A model of another backbone, named like `start_from`. Its features are imitated, and its heads are
    # copied and learn at `backbone_learning_rate`.
    teacher: str | None = None
    tasks: tuple[Task, ...] = Field(default=("sot", "mot"), min_length=1)  # one batch each, in turn
    sot_data: DatasetWeights = Field(default_factory=dict)  # a still becomes a pair by two augmentations
    mot_data: DatasetWeights = Field(default_factory=dict)  # must label every person
    # Person crops in Market-1501's layout, for the appearance embedding.
    identity_data: DatasetWeights = Field(default_factory=dict)
    identity_share: float = Field(default=0.15, ge=0, lt=1)  # fraction of MOT pairs from `identity_data`
    # COCO files whose outlined objects are pasted as targets, crowds and occluders.
    cutout_data: tuple[str, ...] = ()
    hold_out_every: NonNegativeInt = 0  # omits every Nth still of each data set; 0 keeps all
    steps: PositiveInt  # batches in total. The learning rate rises for 3% of them, then has a cosine decay
    sot_batch: PositiveInt = 64  # pairs per step, summed over the processes; a multiple of their count
    mot_batch: PositiveInt = 16  # like `sot_batch`
    mot_size: int = Field(default=384, ge=128, le=2048, multiple_of=32)  # side of a MOT frame in pixels
    mot_targets: PositiveInt = 40  # maximum objects per MOT pair; further people are ignored
    learning_rate: PositiveFloat = 1e-3  # AdamW's peak
    backbone_learning_rate: float = Field(default=2e-4, ge=0)  # the peak for the pretrained trunk
    weight_decay: float = Field(default=0.05, ge=0)  # of matrices only
    # Fraction of `steps` after which batch norms keep their statistics. Each process has its own statistics,
    # so only 0 makes the result independent of the process count.
    freeze_norms_at: float = Field(default=0.75, ge=0, le=1)
    bfloat16_on_cpu: bool = False  # for convolutions, as on a GPU; faster only if the CPU supports it
    seed: NonNegativeInt = 0  # of the initial weights and every sample
    workers: NonNegativeInt = 1  # loader processes per training process; 0 loads in that process
    checkpoint_every: PositiveInt = 200  # steps between writes of the checkpoint and the model
    # A data set for each task, scored like `utt eval --detector none`.
    validation: dict[Literal["sot", "mot", "follow"], str] = Field(default_factory=dict)
    validate_every: PositiveInt = 2000  # steps between validations; the last step has one too

    def get_task(self, step: int) -> Task:
        """Return the task of the 0-based `step`. The tasks alternate in round-robin order."""
        return self.tasks[step % len(self.tasks)]


def read_recipe(path: Path, overrides: list[str]) -> Recipe:
    """Read the recipe in `path`, and apply each `name=value` or `model.name=value` of `overrides`."""
    recipe = validate_settings(path, read_settings(path, overrides), Recipe)
    for error in (*_find_recipe_errors(recipe), *_find_model_errors(recipe.model)):
        raise UttError(f"{path}: {error}")
    return recipe


def _find_recipe_errors(recipe: Recipe) -> Iterator[str]:
    for task in recipe.tasks:
        if not getattr(recipe, f"{task}_data"):
            yield f"tasks has {task}, but {task}_data names no data set"
    if recipe.hold_out_every == 1:
        yield "hold_out_every: 1 would leave no stills to train on; 0 keeps them all"


def _find_model_errors(model: ModelConfig) -> Iterator[str]:
    for name, value in asdict(model).items():
        if type(value) in (int, float) and value <= 0:
            yield f"model.{name} must be above 0, not {value}"
        elif name in _REQUIRED_MULTIPLES and value % _REQUIRED_MULTIPLES[name]:
            yield f"model.{name} must be a multiple of {_REQUIRED_MULTIPLES[name]}, not {value}"
    if model.heads and model.channels % model.heads:
        yield f"model.channels must be a multiple of model.heads={model.heads}, not {model.channels}"
    if min(model.crop_size, model.frame_size) < _MIN_IMAGE_SIZE:
        yield (
            f"model.crop_size={model.crop_size} and model.frame_size={model.frame_size} "
            f"must be at least {_MIN_IMAGE_SIZE}"
        )
    if model.classes != ModelConfig.classes:
        yield f"model.classes must be [person], not {list(model.classes)}; `component: classes` adds others"
    if model.detection_head == "detr" and not model.frozen_backbone:
        yield "model.detection_head: detr needs model.frozen_backbone: true, since that DETR is not trained"
    if parse_architecture(model.backbone) == LEGACY_LAYOUT_ARCHITECTURE:
        yield f"model.backbone={model.backbone} is not supported; use mobilenetv3_small_075 or a wider one"
    is_hub_model = not Path(model.backbone).expanduser().is_dir()
    if is_hub_model and model.backbone != ModelConfig.backbone and model.revision == ModelConfig.revision:
        yield f"model.backbone is {model.backbone}, so model.revision must name a commit of it"
