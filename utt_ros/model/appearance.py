"""The appearance embedding, an addition to the paper that distinguishes people when IoU is ambiguous."""

from torch import Tensor, nn

from utt_ros.model.config import ModelConfig
from utt_ros.model.roi_align import apply_roi_align

_ROI_BINS = (6, 2)  # rows and columns: clothing varies vertically much more than horizontally
_EMBEDDING_SIZE = 128


class AppearanceHead(nn.Module):
    """Compute unit vectors whose dot product is high for two views of the same object."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.stride = config.stride
        self.bin = nn.Sequential(nn.Linear(config.channels, _EMBEDDING_SIZE), nn.ReLU(inplace=True))
        self.out = nn.Linear(_ROI_BINS[0] * _EMBEDDING_SIZE, _EMBEDDING_SIZE)

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        """Embed each box: (B, C, H, W), (B, N, 4) in pixels -> (B, N, 128)."""
        bins = self.bin(apply_roi_align(features, boxes / self.stride, _ROI_BINS, sampling_ratio=4))
        stripes = bins.reshape(bins.shape[0], bins.shape[1], *_ROI_BINS, _EMBEDDING_SIZE).mean(3)
        embedding: Tensor = self.out(stripes.flatten(2)).float()
        return embedding / ((embedding * embedding).sum(-1, keepdim=True) + 1e-6).sqrt()
