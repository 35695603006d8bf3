"""The settings of a recipe with `component: evidence`."""

from dataclasses import dataclass

from utt_ros.errors import UttError
from utt_ros.tracking import Options


@dataclass(frozen=True, kw_only=True)
class EvidenceRecipe:
    """Data paths are relative to `--data`."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    # Labelled videos with both people and other objects. An object must be in view for 1.5 seconds, and a
    # person must be 70 pixels tall.
    data: tuple[str, ...]
    weights: str = Options.model  # the tracker's option `model`
    backend: str = Options.backend  # the tracker's option `backend`
    detector: str = Options.detector  # the tracker's option `detector`
    rounds: int = 2  # each follows new scenes and refits on all so far; a run resumes after a whole round
    scenes_per_subject: int = 2  # per round; a scene has about 90 frames
    regularization: float = 2e-5  # coefficient of the squared weights in the loss
    seed: int = 0  # of the scenes
    workers: int = 1  # processes, each of which loads the networks

    def __post_init__(self) -> None:
        minimums = {"rounds": 1, "scenes_per_subject": 1, "regularization": 0, "seed": 0, "workers": 1}
        for name, minimum in minimums.items():
            if getattr(self, name) < minimum:
                raise UttError(f"{name} must be at least {minimum}, not {getattr(self, name)}")
        self.create_options()

    def create_options(self) -> Options:
        return Options(model=self.weights, backend=self.backend, detector=self.detector)
