"""The target decoder: updates each target's vector by attending to the current frame."""

from torch import Tensor, nn
from torch.nn import functional

from utt_ros.model.config import ModelConfig
from utt_ros.model.layers import Attention, FeedForward, flatten_positions
from utt_ros.model.roi_align import apply_roi_align

_ATTENTION_STRIDE = 16  # the paper's; a finer map is pooled to it


def extract_target_vectors(reference: Tensor, boxes: Tensor, stride: int) -> Tensor:
    """Compute `F = RoIAlign(R, B)`: (B, C, H, W), (B, N, 4) in pixels -> (B, N, C)."""
    return apply_roi_align(reference, boxes / stride, (1, 1), sampling_ratio=8).squeeze(2)


class TargetDecoder(nn.Module):
    """`Fc = Norm(F + MCA(F, S, S))`, `Fo = Norm(Fc + FFN(Fc))`."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.pooling_size = _ATTENTION_STRIDE // config.stride
        self.attention = Attention(config.channels, config.heads)
        self.norm = nn.LayerNorm(config.channels)
        self.feed_forward = FeedForward(config.channels)

    def forward(self, targets: Tensor, search: Tensor) -> Tensor:
        """Update `targets`: (B, N, C), (B, C, H, W) -> (B, N, C)."""
        frame = flatten_positions(functional.avg_pool2d(search, self.pooling_size))
        targets = self.norm(targets + self.attention.attend_to_frame(targets, frame))  # Fc
        decoded: Tensor = self.feed_forward(targets)  # Fo
        return decoded
