"""Pretrained `transformers` detectors: DETR as a head on the shared backbone, or any one standalone."""

from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from utt_ros.model.backbone import Features, InputNormalisation
from utt_ros.model.box_ops import convert_to_corners
from utt_ros.model.layers import flatten_positions


class DetectionOutput(NamedTuple):
    """The scores and boxes of all of a detector's queries."""

    scores: Tensor  # (B, Q, classes), from 0 to 1
    boxes: Tensor  # (B, Q, 4) in pixels


def load_pretrained_detector(directory: str) -> Any:
    """Load a frozen detector from a `directory` that `files.fetch_pretrained_model` returned."""
    import transformers  # takes seconds to import, and the light model trains without it

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    load_pretrained: Any = transformers.AutoModelForObjectDetection.from_pretrained
    model = load_pretrained(directory, use_safetensors=True, attn_implementation="eager").eval()
    _fold_batch_norms(model)
    return model.requires_grad_(False)


def _fold_batch_norms(model: nn.Module) -> None:
    """Fuse DETR's frozen batch norms into their convolutions. Unfused, they dominate the run time."""
    for parent in list(model.modules()):
        pairs: Any = list(pairwise(parent.named_children()))
        for (_, conv), (name, norm) in pairs:
            if type(norm).__name__ == "DetrFrozenBatchNorm2d":
                statistics = (norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias)
                conv.weight, conv.bias = nn.utils.fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
                setattr(parent, name, nn.Identity())


def convert_to_pixel_corners(boxes: Tensor, height: int, width: int) -> Tensor:
    """Convert the DETR family's center and size, as fractions of the image, to corners in pixels."""
    x, y = boxes.float()[..., 0::2] * width, boxes.float()[..., 1::2] * height
    return convert_to_corners(
        torch.stack([x[..., 0], y[..., 0]], -1), torch.stack([x[..., 1], y[..., 1]], -1)
    )


class DetrHead(nn.Module):
    """DETR without its ResNet, which is the shared backbone's trunk."""

    def __init__(self, detr: Any) -> None:
        super().__init__()
        self.projection, self.position = detr.model.input_projection, detr.model.position_embedding
        self.encoder, self.decoder = detr.model.encoder, detr.model.decoder
        self.queries = detr.model.query_position_embeddings
        self.classifier, self.box_head = detr.class_labels_classifier, detr.bbox_predictor
        self._position_encodings: dict[tuple[int, int, torch.device], Tensor] = {}

    def _get_position_encoding(self, height: int, width: int, device: torch.device) -> Tensor:
        """Return the encoding, cached by size so that an exported graph has a constant and no CumSum."""
        if (key := (height, width, device)) not in self._position_encodings:
            self._position_encodings[key] = flatten_positions(
                self.position(torch.Size([1, 1, height, width]), device, torch.float32)
            )
        return self._position_encodings[key]

    def forward(self, features: Features) -> DetectionOutput:
        coarsest = features.levels[-1]
        height, width = (int(side) for side in coarsest.shape[2:])
        position = self._get_position_encoding(height, width, coarsest.device)
        tokens = flatten_positions(self.projection(coarsest))
        # A CUDA graph cannot capture the library's default mask.
        attention_mask = tokens.new_zeros(1, 1, 1, height * width)
        memory = self.encoder(
            inputs_embeds=tokens, attention_mask=attention_mask, spatial_position_embeddings=position
        )
        queries = self.queries.weight.unsqueeze(0).expand(int(coarsest.shape[0]), -1, -1)
        decoded = self.decoder(
            inputs_embeds=torch.zeros_like(queries),
            spatial_position_embeddings=position,
            object_queries_position_embeddings=queries,
            encoder_hidden_states=memory.last_hidden_state,
        ).last_hidden_state
        scores = self.classifier(decoded).float().softmax(-1)[..., :-1]
        return DetectionOutput(
            scores,
            convert_to_pixel_corners(self.box_head(decoded).float().sigmoid(), 32 * height, 32 * width),
        )


class PretrainedDetector(nn.Module):
    """A standalone detector: BGR images (B, H, W, 3) from 0 to 255 -> `DetectionOutput`."""

    def __init__(self, directory: str) -> None:
        super().__init__()
        import transformers

        self.model = load_pretrained_detector(directory)
        processor = transformers.AutoImageProcessor.from_pretrained(directory)
        statistics = (
            (processor.image_mean, processor.image_std)
            if processor.do_normalize
            else ((0.0,) * 3, (1.0,) * 3)
        )
        self.normalise = InputNormalisation(*statistics)
        self.head = DetrHead(self.model) if self.model.config.model_type == "detr" else None

    def forward(self, images: Tensor) -> DetectionOutput:
        pixels = self.normalise(images)
        if self.head is not None:
            levels = self.model.model.backbone.model(pixels)
            detections: DetectionOutput = self.head(Features(levels, levels[-1]))
            return detections
        output = self.model(pixel_values=pixels)
        logits = output.logits.float()
        has_background = int(logits.shape[-1]) > self.model.config.num_labels
        scores = logits.softmax(-1)[..., :-1] if has_background else logits.sigmoid()
        return DetectionOutput(
            scores, convert_to_pixel_corners(output.pred_boxes, int(images.shape[1]), int(images.shape[2]))
        )
