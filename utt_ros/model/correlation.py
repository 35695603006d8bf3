"""Correlation attention: `CorrAtt(F, S) = (F * S) ⊙ S`."""

from torch import Tensor


def apply_correlation_attention(targets: Tensor, search: Tensor) -> Tensor:
    """Scale each position by its response to the target: (..., C), (..., P, C) -> (..., P, C).

    The response is divided by √C, as in other attention, which keeps it within half precision.
    """
    scale: float = int(targets.shape[-1]) ** -0.5
    return (search * targets.unsqueeze(-2) * scale).sum(-1, keepdim=True) * search
