"""Building blocks shared by several modules of the model."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def create_conv_block(
    input_channels: int, output_channels: int, kernel_size: int = 3, dilation: int = 1
) -> nn.Sequential:
    """Create a convolution followed by batch normalisation and a ReLU."""
    convolution = nn.Conv2d(
        input_channels,
        output_channels,
        kernel_size,
        padding=dilation * (kernel_size // 2),
        dilation=dilation,
        bias=False,
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels), nn.ReLU(inplace=True))


def create_mlp(input_channels: int, hidden_channels: int, output_channels: int) -> nn.Sequential:
    """Create two linear layers with a ReLU between them."""
    return nn.Sequential(
        nn.Linear(input_channels, hidden_channels),
        nn.ReLU(inplace=True),
        nn.Linear(hidden_channels, output_channels),
    )


def flatten_positions(features: Tensor) -> Tensor:
    """Reshape (B, C, H, W) to (B, HW, C)."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)


def unflatten_positions(positions: Tensor, reference_map: Tensor) -> Tensor:
    """Reshape (B, HW, C) to (B, C, H, W), with the H and W of `reference_map`."""
    return positions.reshape(
        reference_map.shape[0], reference_map.shape[2], reference_map.shape[3], -1
    ).permute(0, 3, 1, 2)


def compute_cell_centers(features: Tensor, stride: int) -> Tensor:
    """Return the pixel coordinates x and y of each cell's center: (B, C, H, W) -> (HW, 2)."""
    rows, columns = (torch.arange(int(side), device=features.device) for side in features.shape[2:])
    return (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1) + 0.5) * stride


class FeedForward(nn.Module):
    """`Norm(F + FFN(F))`."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.ffn = create_mlp(channels, 2 * channels, channels)
        self.norm = nn.LayerNorm(channels)

    def forward(self, targets: Tensor) -> Tensor:
        updated: Tensor = self.norm(targets + self.ffn(targets))
        return updated


class Attention(nn.Module):
    """Multi-head attention: the paper's MCA and MSA."""

    def __init__(self, channels: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.query, self.key, self.value, self.out = (nn.Linear(channels, channels) for _ in range(4))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
        """Attend: (B, N, C), (B, P, C), (B, P, C) -> (B, N, C). `mask` (B, N, P) is 1 where allowed."""
        query, key, value = (
            projected.reshape(projected.shape[0], projected.shape[1], self.head_count, -1).transpose(1, 2)
            for projected in (self.query(queries), self.key(keys), self.value(values))
        )
        logits = (query * int(query.shape[-1]) ** -0.5 @ key.transpose(2, 3)).float()
        if mask is not None:
            logits = logits + (mask.unsqueeze(1) - 1) * 1e4
        attended: Tensor = self.out((functional.softmax(logits, -1) @ value).transpose(1, 2).flatten(2))
        return attended

    def attend_to_frame(self, queries: Tensor, frame: Tensor) -> Tensor:
        """Compute `forward(queries, frame, frame)`, projecting the N queries and not the P ≫ N positions."""
        batch_size, query_count, channels = queries.shape
        keys, values = (
            linear.weight.reshape(self.head_count, -1, channels) for linear in (self.key, self.value)
        )
        query = self.query(queries).reshape(batch_size, query_count, self.head_count, -1).transpose(1, 2)
        # The keys' bias cancels in softmax.
        projected_queries = (query * int(query.shape[-1]) ** -0.5 @ keys).flatten(1, 2)
        pooled = functional.softmax((projected_queries @ frame.transpose(1, 2)).float(), -1) @ frame
        value = pooled.reshape(batch_size, self.head_count, query_count, channels) @ values.transpose(1, 2)
        attended: Tensor = self.out(value.transpose(1, 2).flatten(2) + self.value.bias)
        return attended
