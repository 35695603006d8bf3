"""The settings of a `component: descriptor` recipe."""

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from utt_ros.model.config import ModelConfig

CROPS_PER_IDENTITY = 4  # in a batch


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class DescriptorRecipe:
    """Data paths are relative to `--data`. A new setting needs a migration in `checkpoint.py`."""

    # Sampling weights of data sets in Market-1501's or MOT's layout. One ID in one sequence is one person,
    # and a batch comes from one data set. All crops stay in the device's memory, at 24 KiB each.
    identity_data: dict[str, PositiveFloat] = Field(min_length=1)
    teacher_backbone: str = "facebook/dinov2-small"  # a DINOv2 on the Hub, or a directory
    teacher_revision: str | None = "ed25f3a31f01632728cabb09d1542f84ab7b0056"  # its commit
    teacher_steps: NonNegativeInt  # batches that fine-tune the teacher; 0 trains without a teacher
    # Labelled crops per step.
    teacher_batch_size: int = Field(default=256, ge=2 * CROPS_PER_IDENTITY, multiple_of=CROPS_PER_IDENTITY)
    # The peak for the teacher's last layer; each earlier layer has 0.9 times that of the next.
    teacher_learning_rate: PositiveFloat = 1e-4
    student_backbone: str = ModelConfig.backbone  # Hub weights of this architecture, or a directory
    student_revision: str | None = ModelConfig.revision  # their commit
    student_steps: PositiveInt  # batches that train the student
    # Labelled crops per step; distillation adds twice as many unlabelled crops.
    student_batch_size: int = Field(default=192, ge=2 * CROPS_PER_IDENTITY, multiple_of=CROPS_PER_IDENTITY)
    # The peak for the student's trunk. With 0 and no teacher, its features are computed only once.
    student_learning_rate: float = Field(default=2e-3, ge=0)
    unlabelled_data: tuple[str, ...] = ()  # data sets whose person boxes are used only for distillation
    hold_out_every: NonNegativeInt = 0  # omits every Nth still of `unlabelled_data`; 0 keeps all
    head_learning_rate: PositiveFloat = 1e-3  # the peak for the heads of both networks
    weight_decay: float = Field(default=0.03, ge=0)  # of matrices only
    seed: NonNegativeInt = 0  # of the initial weights and every sample
    checkpoint_every: PositiveInt = 1000  # steps between checkpoints
