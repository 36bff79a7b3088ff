"""A stack of linear heads on one backbone, one head for each λ."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from infobound.data.checks import Array

_RIDGE = 0.01
"""The share of the mean variance that is added to each."""
_ROUNDING = 1e-10
"""A direction with less of the features' energy holds rounding errors, which differ from batch to batch."""


class LinearHeads(nn.Module):
    """Each head starts as the rank-``width`` least-squares map to the teacher, and learns on its own.

    LinearHeads act on whitened features, so that one learning rate suits every backbone.
    """

    mean: Tensor
    whitening: Tensor
    rate_weights: Tensor

    def __init__(
        self, features: Tensor, teacher: Tensor, width: int, rate_weights: tuple[float, ...]
    ) -> None:
        super().__init__()
        mean = features.mean(dim=0)
        centred = features - mean
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        real = variances > _ROUNDING * features.square().mean()
        whitening = axes * torch.where(real, (variances + _RIDGE * variances.mean()).rsqrt(), 0)
        cross = whitening.T @ (centred.T @ teacher) / len(centred)
        left, strengths, right = torch.linalg.svd(cross, full_matrices=False)
        spare = width - len(strengths)  # Negative padding crops.
        weight, lift = pad(left * strengths, (0, spare)), pad(right, (0, 0, 0, spare))
        weight = weight / weight.square().sum(dim=0).mean().clamp(min=1e-24).sqrt()
        self.register_buffer("mean", mean)
        self.register_buffer("whitening", whitening)
        self.register_buffer("rate_weights", torch.tensor(rate_weights))
        self.weight = nn.Parameter(weight.repeat(len(rate_weights), 1, 1))
        self.lift = nn.Parameter(lift.repeat(len(rate_weights), 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        """Unit vectors: (heads, rows, width)."""
        return normalize((features - self.mean) @ self.whitening @ self.weight, dim=-1)

    def export(self) -> list[tuple[Array, Array]]:
        """Each head as the weight and bias of one linear layer."""
        weights = (self.whitening @ self.weight.detach()).mT.contiguous()
        return [(weight.cpu().numpy(), (-weight @ self.mean).cpu().numpy()) for weight in weights]
