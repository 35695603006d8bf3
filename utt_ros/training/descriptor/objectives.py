"""Compute the weighted losses of the teacher or the student from a batch of crop indices."""

import torch
from torch import Tensor, nn

from utt_ros.model.descriptor import EMBEDDING_SIZE, PART_COUNT, PartDescription, PersonDescriptor
from utt_ros.training.descriptor.augmentation import OCCLUDER_CLASS, augment_crops, synthesize_people
from utt_ros.training.descriptor.crops import IdentityBatch
from utt_ros.training.descriptor.losses import (
    compute_contrastive_loss,
    compute_distillation_loss,
    compute_identity_loss,
    compute_part_loss,
)
from utt_ros.training.descriptor.teacher import TeacherDescriptor

_PROTOTYPE_STD = 0.02
_EXTRACTION_BATCH_SIZE = 32
_FROZEN_PART_WEIGHT = 2.0
_DISTILLATION_WEIGHT = 20.0
_STUDENT_CONTRASTIVE_WEIGHT = 0.3  # low, because the labels cover few cameras


class SupervisedObjective(nn.Module):
    """Learn identities from the labels, and body parts from the augmentation's geometry."""

    def __init__(self, model: nn.Module, crops: Tensor, identity_count: int) -> None:
        super().__init__()
        self.model = model
        self.prototypes = nn.Parameter(
            _PROTOTYPE_STD * torch.randn(identity_count, PART_COUNT, EMBEDDING_SIZE)
        )
        self._crops = crops

    def forward(self, batch: IdentityBatch) -> dict[str, Tensor]:
        images, part_labels = augment_crops(_convert_to_images(self._crops[batch.crop_indices]))
        description = _describe_in_mixed_precision(self.model, images)
        classes = torch.arange(OCCLUDER_CLASS + 1, device=images.device)[:, None, None]
        return {
            "contrastive": compute_contrastive_loss(description, batch.identities),
            "identity": compute_identity_loss(description, batch.identities, self.prototypes),
            "parts": compute_part_loss(description.part_logits, (part_labels == classes).float()),
        }


class FrozenTrunkObjective(nn.Module):
    """Train only the head, on trunk features that are computed once. This takes minutes on a CPU."""

    def __init__(self, descriptor: PersonDescriptor, crops: Tensor) -> None:
        """Augment each of `crops` once, and store its features and part labels in half precision."""
        super().__init__()
        self.head = descriptor.head
        batches = [
            _extract_training_features(descriptor.eval(), batch)
            for batch in torch.split(crops, _EXTRACTION_BATCH_SIZE)
        ]
        self._features, self._part_probabilities = map(torch.cat, zip(*batches, strict=True))

    def forward(self, batch: IdentityBatch) -> dict[str, Tensor]:
        description = self.head(self._features[batch.crop_indices].float())
        part_loss = compute_part_loss(
            description.part_logits, self._part_probabilities[batch.crop_indices].float()
        )
        return {
            "contrastive": compute_contrastive_loss(description, batch.identities),
            "parts": _FROZEN_PART_WEIGHT * part_loss,
        }


@torch.no_grad()
def _extract_training_features(descriptor: PersonDescriptor, crops: Tensor) -> tuple[Tensor, Tensor]:
    images, part_labels = augment_crops(_convert_to_images(crops))
    features = descriptor.extract_features(_convert_to_crops(images))
    classes = torch.arange(OCCLUDER_CLASS + 1, device=images.device)[:, None, None]
    probabilities = nn.functional.adaptive_avg_pool2d(
        (part_labels == classes).float(), (features.shape[2], features.shape[3])
    )
    return features.half(), probabilities.half()


class DistillationObjective(nn.Module):
    """Imitate the teacher on the batch, and on as many synthesized people from each of two sets of crops."""

    def __init__(
        self, student: PersonDescriptor, teacher: TeacherDescriptor, crops: Tensor, unlabelled_crops: Tensor
    ) -> None:
        """Freeze `teacher`, and on a GPU convert its trunk to half precision."""
        super().__init__()
        self.model = student
        teacher.eval().requires_grad_(False).trunk.to(torch.float16 if crops.is_cuda else torch.float32)
        self._run_teacher = teacher.forward  # not a submodule: it is excluded from the state and from train()
        self._crops, self._unlabelled_crops = crops, unlabelled_crops

    def forward(self, batch: IdentityBatch) -> dict[str, Tensor]:
        batch_size = len(batch.identities)
        random_crops = [
            source[torch.randint(len(source), (batch_size,), device=source.device)]
            for source in (self._crops, self._unlabelled_crops)
        ]
        synthesized = synthesize_people(_convert_to_images(torch.cat(random_crops)))
        images, _ = augment_crops(
            torch.cat([_convert_to_images(self._crops[batch.crop_indices]), synthesized])
        )
        expected = self._run_teacher(_convert_to_crops(images))
        description = _describe_in_mixed_precision(self.model, images)
        labelled = PartDescription(*(output[:batch_size] for output in description))
        return {
            "contrastive": _STUDENT_CONTRASTIVE_WEIGHT * compute_contrastive_loss(labelled, batch.identities),
            "distillation": _DISTILLATION_WEIGHT * compute_distillation_loss(description, expected),
            "parts": compute_part_loss(description.part_logits, expected.part_logits.softmax(1)),
        }


def _describe_in_mixed_precision(model: nn.Module, images: Tensor) -> PartDescription:
    with torch.autocast(images.device.type, torch.bfloat16, enabled=images.is_cuda, cache_enabled=False):
        description: PartDescription = model(_convert_to_crops(images))
    return description


def _convert_to_images(crops: Tensor) -> Tensor:
    """Convert (N, H, W, 3) from 0 to 255 to (N, 3, H, W) from 0 to 1."""
    return crops.permute(0, 3, 1, 2).contiguous() / 255


def _convert_to_crops(images: Tensor) -> Tensor:
    """Convert (N, 3, H, W) from 0 to 1 to (N, H, W, 3) from 0 to 255."""
    return 255 * images.permute(0, 2, 3, 1).contiguous()
