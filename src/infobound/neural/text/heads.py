"""A stack of linear heads on one backbone, one head for each λ, and their IBKD loss, InfoNCE + λ·HSIC.

Zhang, Long, Li and Xie, "Text representation distillation via information bottleneck principle" (2023).
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from infobound.data.checks import Array

_RIDGE = 0.01
"""The share of the mean variance that is added to each."""
_ROUNDING = 1e-10
"""A direction with less of the features' energy holds rounding errors, which differ from batch to batch."""
TEACHER_TEMPERATURE = 1.0
TRIPLE_TEMPERATURE = 0.05
LEAST_BATCH = 4
"""The unbiased HSIC needs four rows."""

_BANDWIDTH_ROWS = 16
_TINY = 1e-12


class LinearHeads(nn.Module):
    """Each head starts as the rank-``width`` least-squares map to the teacher, and learns on its own.

    They act on whitened features, so that one learning rate suits every backbone.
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


def centred_kernel(points: Tensor) -> Tensor:
    """The Gaussian kernel of (..., rows, width) points, centred for the unbiased HSIC, with norm 1 or 0.

    The bandwidth is the median distance. With a narrow one the kernel is the identity whatever the
    points are, and λ does nothing.
    """
    rows = points.shape[-2]
    points = points - points[..., :1, :]
    lengths = points.square().sum(dim=-1, keepdim=True)
    distances = lengths + lengths.mT - 2 * points @ points.mT
    median = distances[..., :_BANDWIDTH_ROWS, :].flatten(-2).median(dim=-1).values[..., None, None]
    apart = 1 - torch.eye(rows, device=points.device)
    kernel = torch.expm1(distances.clamp(min=0) * (-0.5 / median.clamp(min=_TINY))) * apart
    sums = kernel.sum(dim=-1, keepdim=True) / (rows - 2)
    shift = sums - sums.sum(dim=-2, keepdim=True) / (2 * (rows - 1))
    return normalize(((kernel - shift - shift.mT) * apart).flatten(-2), dim=-1)


def normalised_hsic(inputs: Tensor, codes: Tensor) -> Tensor:
    """Near 0 for independent rows and 1 for equal ones: (rows, a) inputs against (..., rows, b) codes."""
    return centred_kernel(codes) @ centred_kernel(inputs)


def info_nce(cosines: Tensor, temperature: float) -> Tensor:
    """Row i of (..., rows, keys) cosines should pick key i."""
    return -(cosines / temperature).log_softmax(dim=-1).diagonal(dim1=-2, dim2=-1).mean(dim=-1)


def teacher_loss(
    codes: Tensor, lift: Tensor, teacher: Tensor, inputs: Tensor, rate_weights: Tensor
) -> Tensor:
    """Stage 1, one value a head. ``lift`` maps each head's codes to the teacher's space."""
    # Cosines of codes @ lift with the teacher's unit vectors, in the narrow space.
    lengths = ((codes @ (lift @ lift.mT)) * codes).sum(dim=-1, keepdim=True).clamp(min=_TINY).sqrt()
    cosines = (codes / lengths) @ (lift @ teacher.T)
    return info_nce(cosines, TEACHER_TEMPERATURE) + rate_weights * normalised_hsic(inputs, codes)


def triple_loss(codes: Tensor, inputs: Tensor, rate_weights: Tensor) -> Tensor:
    """Stage 2, one value a head. Rows are a batch's anchors, then its positives, then its negatives."""
    count = codes.shape[-2] // 3
    anchors, others = codes[..., :count, :], codes[..., count:, :]
    contrast = info_nce(anchors @ others.mT, TRIPLE_TEMPERATURE)
    return contrast + rate_weights * normalised_hsic(inputs[:count], anchors)
