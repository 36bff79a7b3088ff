"""The IBKD loss, InfoNCE + λ·HSIC, for a stack of heads at once.

Zhang, Long, Li and Xie, "Text representation distillation via information bottleneck principle" (2023).
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

TEACHER_TEMPERATURE = 1.0
TRIPLE_TEMPERATURE = 0.05
LEAST_BATCH = 4
"""The unbiased HSIC needs four rows."""

_BANDWIDTH_ROWS = 16
_TINY = 1e-12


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
    return info_nce(anchors @ others.mT, TRIPLE_TEMPERATURE) + rate_weights * normalised_hsic(
        inputs[:count], anchors
    )
