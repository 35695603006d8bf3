"""The frozen backbone's features of each view, computed once and held in memory."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from utt_ros.model.backbone import Backbone, Features
from utt_ros.training.classes.views import View


class ClassTargets(NamedTuple):
    """The labels of `View` for a batch, padded to N boxes with empty ones."""

    boxes: Tensor  # (B, N, 4)
    class_ids: Tensor  # (B, N)
    is_instance: Tensor  # (B, N)
    is_class_labelled: Tensor  # (B, classes)


class FeatureCache:
    """Features in half precision, in the host's memory."""

    def __init__(self, backbone: Backbone, views: Iterable[View], device: torch.device) -> None:
        self._device = device
        self._maps: list[list[Tensor]] = []
        self._targets: list[list[Tensor]] = []
        for image, *targets in views:
            with torch.no_grad():
                levels, search = backbone(torch.from_numpy(image)[None].to(device))
            self._maps.append([tensor.to("cpu", torch.float16) for tensor in (*levels[-2:], search)])
            self._targets.append([torch.tensor(array) for array in targets])

    def create_batch(self, indices: list[int]) -> tuple[Features, ClassTargets]:
        """Return the views at `indices`, on the device."""
        *levels, search = (
            torch.cat(maps).to(self._device, torch.float32, memory_format=torch.channels_last)
            for maps in zip(*(self._maps[index] for index in indices), strict=True)
        )
        *columns, is_class_labelled = zip(*(self._targets[index] for index in indices), strict=True)
        # The extra row keeps N above 0 in a batch with no box.
        padded = [
            pad_sequence([*column, column[0].new_zeros(1, *column[0].shape[1:])], batch_first=True)[:-1]
            for column in columns
        ]
        targets = (tensor.to(self._device) for tensor in (*padded, torch.stack(is_class_labelled)))
        return Features(levels, search), ClassTargets(*targets)
