"""Distillation into a model with another backbone, which copies the heads and imitates the features.

Every position of every image is then supervised, so the new backbone needs far fewer pairs than the first.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from utt_ros.errors import UttError
from utt_ros.model.files import resolve_weights_path
from utt_ros.model.storage import get_trainable_state_dict, load_model
from utt_ros.model.unified import UnifiedTracker

_IMITATION_WEIGHT = 10.0  # relative to the task losses, whose sum is about 5


class Teacher(nn.Module):
    """A frozen model that is excluded from the student's weights and checkpoints."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = load_model(resolve_weights_path(name)).requires_grad_(False)

    def copy_head_weights(self, student: UnifiedTracker) -> None:
        """Copy all weights except the backbone's to `student`."""
        teacher_state, student_state = self.model.state_dict(), get_trainable_state_dict(student)
        head_keys = [key for key in student_state if not key.startswith("backbone.")]
        mismatched_keys = [
            key
            for key in head_keys
            if key not in teacher_state or teacher_state[key].shape != student_state[key].shape
        ]
        if mismatched_keys or student.config.stride != self.model.config.stride:
            raise UttError(
                f"teacher does not match the model: {min(mismatched_keys, default='stride')} differs"
            )
        student.load_state_dict({key: teacher_state[key] for key in head_keys}, strict=False)

    def forward(self, images: Tensor, search: Tensor) -> Tensor:
        """Return the imitation loss: the fraction of teacher variance that `search` leaves unexplained."""
        with torch.no_grad():
            expected: Tensor = self.model.backbone(images).search.float()
        return (
            _IMITATION_WEIGHT * (search.float() - expected).square().mean() / expected.var((0, 2, 3)).mean()
        )


def get_transferred_modules(student: UnifiedTracker) -> Iterator[nn.Module]:
    """Return the modules whose weights are copied from a teacher."""
    return (module for module in student.children() if module is not student.backbone)
