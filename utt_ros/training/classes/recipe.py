"""The settings of a recipe with `component: classes`."""

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, config=ConfigDict(extra="forbid", allow_inf_nan=False))
class ClassRecipe:
    """Data paths are relative to `--data`."""

    data: tuple[str, ...] = Field(min_length=1)  # data sets that name their classes
    background_data: tuple[str, ...] = ()  # data sets, in any layout, that show none of the new classes
    # The model's classes; by default `person` and every class that `data` labels. Without `person`, only the
    # keyframe detector finds people.
    classes: tuple[str, ...] = ()
    # A model with the `center` head. Its descriptor and evidence weights are copied, and any classes that
    # were added to it are replaced.
    start_from: str = "light"
    view_count: PositiveInt = 2400  # augmented crops whose features stay in memory, at 0.6 MB each
    view_size: int = Field(default=384, ge=128, le=2048, multiple_of=32)  # side of a crop in pixels
    steps: PositiveInt = 2000  # batches in total
    batch_size: PositiveInt = 8  # crops per batch
    learning_rate: PositiveFloat = 4e-3  # AdamW's peak
    weight_decay: float = Field(default=0.05, ge=0)  # of matrices only
    seed: NonNegativeInt = 0  # of the initial weights and every sample
