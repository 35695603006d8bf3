"""The forward pass from a batch of either task to its losses."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from utt_ros.model.backbone import Features
from utt_ros.model.center_head import Candidates, CenterHead
from utt_ros.model.detr import DetrHead
from utt_ros.model.layers import compute_cell_centers
from utt_ros.model.target_decoder import extract_target_vectors
from utt_ros.model.target_model import create_gaussian_label
from utt_ros.model.unified import UnifiedTracker
from utt_ros.training import losses
from utt_ros.training.canvas import MASK_STRIDE, MotPair
from utt_ros.training.distributed import compute_weighted_mean
from utt_ros.training.sot_pairs import SotPair
from utt_ros.training.teacher import Teacher

_PERSON_BOX_WEIGHT = 1.5  # relative to the other losses, which have weight 1
_MAX_DISTRACTOR_IOU = 0.2  # a candidate with more IoU is a duplicate of the target


class Objective(nn.Module):
    """Compute both tasks' losses in a single `forward`, as DistributedDataParallel requires."""

    def __init__(self, model: UnifiedTracker, teacher: Teacher | None = None, bfloat16: bool = False) -> None:
        """`bfloat16` enables mixed precision on a CPU. It is always enabled on a GPU."""
        super().__init__()
        self.model, self.stride = model, model.config.stride
        self.teacher, self._bfloat16 = teacher, bfloat16

    def forward(self, batch: SotPair | MotPair) -> dict[str, Tensor]:
        images = batch.images.flatten(0, 1)
        with self._create_autocast(images):
            features = self.model.backbone(images)
            terms = {} if self.teacher is None else {"imitation": self.teacher(images, features.search)}
        reference, search = features.search.float().unflatten(0, (-1, 2)).unbind(1)
        if isinstance(batch, SotPair):
            return terms | self._compute_sot_losses(batch, features, reference, search)
        return (
            terms
            | self._compute_mot_losses(batch, reference, search)
            | self._compute_detection_losses(batch, features)
        )

    def _compute_sot_losses(
        self, batch: SotPair, features: Features, reference: Tensor, search: Tensor
    ) -> dict[str, Tensor]:
        model, image_size = self.model, batch.images.shape[2]
        ground_truth, is_present = batch.boxes[:, 1:], batch.is_present.unsqueeze(1)
        vector = extract_target_vectors(reference, batch.boxes[:, :1], self.stride)
        target = model.decode_targets(vector, search)
        responses = self._compute_responses(features.search, batch.boxes[:, 0])
        with self._create_autocast(search):
            candidates, conditioned_search = model.propose_boxes(
                target.squeeze(1), search, responses, batch.previous_box
            )

        terms = {}
        if model.config.proposal_decoder == "centre":
            centers = compute_cell_centers(search, self.stride)
            terms["heat"], terms["proposal"] = losses.compute_heat_map_losses(
                candidates, centers, ground_truth, is_present, torch.ones_like(is_present), image_size
            )
            label = create_gaussian_label(search, batch.boxes[:, 1], self.stride) * is_present
            terms["response"] = losses.compute_response_loss(responses[:, 0].flatten(1), label)
        elif model.config.proposal_decoder == "corners":
            terms["proposal"] = compute_weighted_mean(
                losses.compute_box_loss(candidates.boxes, ground_truth, image_size), is_present
            )

        # The three proposals share one target, so each is refined independently, as at inference.
        proposals = torch.cat(
            [_select_best_and_distractor(candidates, ground_truth), batch.noisy_box.unsqueeze(1)], 1
        )
        diagonal_mask = torch.eye(3, device=search.device).unsqueeze(0)
        targets = model.decode_targets(vector, conditioned_search.float()).expand(-1, 3, -1)
        estimates = model.target_transformer(targets, conditioned_search.float(), proposals, diagonal_mask)
        is_valid = torch.ones_like(is_present).expand(-1, 3)
        return terms | losses.compute_transformer_losses(
            estimates, proposals, ground_truth, is_present, is_valid, image_size
        )

    def _compute_responses(self, features: Tensor, boxes: Tensor) -> Tensor:
        """Fit the target model to each reference crop, and apply it to the corresponding search crop."""
        with self._create_autocast(features):
            reference, search = self.model.target_model(features).unflatten(0, (-1, 2)).unbind(1)
        sample = self.model.target_model.compute_sample(reference, boxes)
        kernel = torch.linalg.solve_ex(sample.gram, sample.moment.unsqueeze(-1)).result.squeeze(-1)
        return self.model.target_model.compute_responses(search, sample.template, kernel)

    def _compute_mot_losses(self, batch: MotPair, reference: Tensor, search: Tensor) -> dict[str, Tensor]:
        model, (reference_boxes, search_boxes) = self.model, batch.noisy_boxes.unbind(1)
        targets = model.decode_targets(
            extract_target_vectors(reference, reference_boxes, self.stride), search
        )
        is_valid = batch.is_present[:, 0] & batch.is_scene.unsqueeze(1)
        estimates = model.target_transformer(targets, search, batch.proposals, is_valid.unsqueeze(1).float())
        terms = losses.compute_transformer_losses(
            estimates,
            batch.proposals,
            batch.boxes[:, 1],
            batch.is_present[:, 1],
            is_valid,
            batch.images.shape[2],
        )
        embeddings = (
            model.appearance(reference, reference_boxes).flatten(0, 1),
            model.appearance(search, search_boxes).flatten(0, 1),
        )
        identity_loss = losses.compute_identity_loss(
            *embeddings, batch.identity.flatten(), batch.identity_weight.flatten()
        )
        return terms | {"identity": identity_loss}

    def _compute_detection_losses(self, batch: MotPair, features: Features) -> dict[str, Tensor]:
        """Compute the detection head's losses on all labelled people of both frames; none for DETR."""
        head, ground_truth = self.model.detection_head, batch.boxes.flatten(0, 1)
        is_person = (batch.is_present & batch.is_person.unsqueeze(1) & batch.is_scene[:, None, None]).flatten(
            0, 1
        )
        if isinstance(head, CenterHead):
            with self._create_autocast(ground_truth):
                candidates = head(features.search)
            unlabelled = functional.max_pool2d(batch.unlabelled.float(), self.stride // MASK_STRIDE)
            centers = compute_cell_centers(features.search, self.stride)
            is_labelled = unlabelled.flatten(0, 1).flatten(1) == 0
            heat_loss, box_loss = losses.compute_heat_map_losses(
                candidates, centers, ground_truth, is_person, is_labelled, batch.images.shape[2]
            )
            return {"person_heat": heat_loss, "person_box": _PERSON_BOX_WEIGHT * box_loss}
        if isinstance(head, DetrHead):
            return {}
        from utt_ros.training.set_loss import compute_set_loss  # imports transformers

        deformable: Any = head
        layers = deformable.predict_all_layers(
            features._replace(levels=[level.float() for level in features.levels])
        )
        return {
            "set": compute_set_loss(
                layers, ground_truth, is_person, batch.unlabelled.flatten(0, 1), batch.images.shape[2]
            )
        }

    def _create_autocast(self, tensor: Tensor) -> torch.autocast:
        """Return the autocast context for the convolutions, which dominate the run time.

        bfloat16 needs no loss scaling.
        """
        return torch.autocast(tensor.device.type, torch.bfloat16, tensor.is_cuda or self._bfloat16, False)


@torch.no_grad()
def _select_best_and_distractor(candidates: Candidates, ground_truth: Tensor) -> Tensor:
    """Return the boxes (B, 2, 4) of the best candidate and of the best one that is off the target."""
    distractor_logits = candidates.logits - 100 * (
        losses.compute_iou_and_giou(candidates.boxes, ground_truth)[0] > _MAX_DISTRACTOR_IOU
    )
    indices = torch.stack([candidates.logits.argmax(1), distractor_logits.argmax(1)], 1)
    return candidates.boxes.gather(1, indices.unsqueeze(-1).expand(-1, -1, 4))
