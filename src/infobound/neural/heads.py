"""Many small encoders, each with its own decoder, computed side by side.

Tensors are laid out (head, coordinate, row), so that elementwise work runs along the long axis.
"""

import copy
import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from infobound.data.checks import Array
from infobound.neural.runtime import full_precision

_TINY = 1e-12
_LOG_SCALE_RANGE = (-8.0, 4.0)
_DECODER_MEMORY = 0.98
_DECODER_START = 0.5


def _uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def _divergence(mean: Tensor, log_scale: Tensor) -> Tensor:
    """Each head's mean KL divergence from the standard normal."""
    return (0.5 * (mean * mean + (2 * log_scale).exp() - 1) - log_scale).sum(1).mean(1)


def at_labels(by_label: Tensor, labels: Tensor) -> Tensor:
    """From (head, label, row), each row's entry at its own label."""
    return by_label.gather(1, labels.expand(len(by_label), 1, -1)).squeeze(1)


class Heads(nn.Module, ABC):
    """Every tensor in the state has one entry a head along its first axis, so slices are whole heads."""

    rate_name: str
    sharpness: Tensor

    def __init__(self, count: int, width: int, size: int, classes: int, outputs: int) -> None:
        super().__init__()
        self.width, self.size, self.classes = width, size, classes
        self.weight = _uniform(0.3 / math.sqrt(width), count, outputs, width)
        self.bias = nn.Parameter(torch.zeros(count, outputs, 1))
        self.register_buffer("sharpness", torch.ones(count, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        """The parameters of p(t|x) for each head and row."""
        flat = self.weight.flatten(0, 1) @ features.T
        return flat.unflatten(0, self.weight.shape[:2]).float() + self.bias

    def take(self, positions: list[int]) -> Self:
        """A copy with only these heads."""
        taken = copy.deepcopy(self)
        for tensor in (*taken.parameters(), *taken.buffers()):
            tensor.grad, tensor.data = None, tensor.data[positions]
        return taken

    def decode(self, codes: Tensor) -> Tensor:
        """ln q(y|t) for every label."""
        return (self.label_logits(codes) * self.sharpness).log_softmax(1)

    def likelihoods(self, law: Tensor, labels: Array, rng: np.random.Generator) -> Array:
        """q(y|t) as (head, row), with fresh codes. A label that training never met gets 0."""
        with full_precision(law.device):
            logits = self.decode(self.sample(law, rng)).cpu()
            # Normalised again in float64: a decoder must not sum to more than 1.
            q = at_labels(logits.double().softmax(1), torch.as_tensor(np.minimum(labels, self.classes - 1)))
        return np.where(labels < self.classes, q.numpy(), 0.0)

    def rates(self, law: Tensor) -> list[float]:
        """`rate` one head at a time, which takes little memory."""
        return [float(self.rate(one)) for one in law.split(1)]

    @abstractmethod
    def label_logits(self, codes: Tensor) -> Tensor: ...

    @abstractmethod
    def sample(self, law: Tensor, rng: np.random.Generator) -> Tensor:
        """Codes with independent noise for every head and row."""

    @abstractmethod
    def rate(self, law: Tensor) -> Tensor:
        """Each head's I(X;T) on these rows, or an upper bound on it."""

    @abstractmethod
    def loss_terms(self, law: Tensor, labels: Tensor, gammas: Tensor, warmth: float) -> tuple[Tensor, Tensor]:
        """Each head's E −ln q(Y|T) and its compression term. ``warmth`` rises to 1 early in training."""


class GaussianHeads(Heads):
    """T = mean(x) + scale(x) · noise, with a standard normal prior and a linear softmax decoder."""

    rate_name = "KL rate"

    def __init__(self, count: int, width: int, size: int, classes: int) -> None:
        super().__init__(count, width, size, classes, outputs=2 * size)
        self.decoder_weight = _uniform(2 / math.sqrt(size), count, classes, size)
        self.decoder_bias = nn.Parameter(torch.zeros(count, classes, 1))

    @staticmethod
    def moments(law: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log of the scale."""
        mean, log_scale = law.chunk(2, dim=1)
        return mean, log_scale.clamp(*_LOG_SCALE_RANGE)

    def label_logits(self, codes: Tensor) -> Tensor:
        return torch.baddbmm(self.decoder_bias, self.decoder_weight, codes)

    def sample(self, law: Tensor, rng: np.random.Generator) -> Tensor:
        mean, log_scale = self.moments(law)
        return mean + log_scale.exp() * torch.from_numpy(rng.standard_normal(mean.shape, np.float32)).to(mean)

    def rate(self, law: Tensor) -> Tensor:
        return _divergence(*self.moments(law))

    def loss_terms(self, law: Tensor, labels: Tensor, gammas: Tensor, warmth: float) -> tuple[Tensor, Tensor]:
        mean, log_scale = self.moments(law)
        # Heads may share noise in training: each one's loss is still unbiased.
        codes = mean + log_scale.exp() * torch.randn_like(mean[0])
        return -at_labels(self.decode(codes), labels).mean(1), _divergence(mean, log_scale)


class CategoricalHeads(Heads):
    """T is one of ``size`` symbols. Sums over T are exact, so training needs no relaxation of the code.

    Given the encoder, the best decoder and prior are p(y|t) and p(t). Both are read from a running
    average of the joint law of T and Y, as in the Blahut-Arimoto iteration.
    """

    rate_name = "rate I(X;T)"
    joint: Tensor

    def __init__(self, count: int, width: int, size: int, classes: int) -> None:
        super().__init__(count, width, size, classes, outputs=size)
        # Each symbol starts out leaning to a label, the first round of symbols firmly and the others less.
        leaning = torch.arange(size) % classes == torch.arange(classes)[:, None]
        firmness = 4 / (1 + torch.arange(size) // classes)
        logits = leaning * firmness + 0.3 * torch.randn(count, classes, size)
        self.register_buffer("joint", logits.softmax(1) / size)

    def label_logits(self, codes: Tensor) -> Tensor:
        return (self.joint + _TINY).log().gather(2, codes[:, None].expand(-1, self.classes, -1))

    def sample(self, law: Tensor, rng: np.random.Generator) -> Tensor:
        uniform = torch.from_numpy(rng.random((len(law), 1, law.shape[2]), np.float32)).to(law)
        return (law.softmax(1).cumsum(1)[:, :-1] <= uniform).sum(1)

    def rate(self, law: Tensor) -> Tensor:
        probabilities = law.softmax(1)
        marginal, conditional = torch.special.entr(probabilities.mean(2)), torch.special.entr(probabilities)
        return (marginal.sum(1) - conditional.sum(1).mean(1)).clamp(min=0)

    def loss_terms(self, law: Tensor, labels: Tensor, gammas: Tensor, warmth: float) -> tuple[Tensor, Tensor]:
        log_p = law.log_softmax(1)
        p = log_p.exp()
        joint = self.joint + 1e-4 / self.joint[0].numel()
        prior = joint.sum(1, keepdim=True)
        log_q = (joint / prior).log().transpose(1, 2)[:, :, labels]
        distortion = -(p * log_q).sum(1).mean(1)
        if warmth < 1:
            # The exact term is linear in p, so it gives up on rows that it gets wrong, merges labels and
            # drops symbols for good. Start by teaching each row the symbols that suit its label.
            imitation = -(log_q.softmax(1) * log_p).sum(1).mean(1)
            distortion = torch.lerp(imitation, distortion, warmth**2)
        if self.training and warmth > _DECODER_START:
            seen = torch.zeros_like(joint).index_add_(1, labels, p.detach().transpose(1, 2)) / len(labels)
            self.joint.lerp_(seen, 1 - _DECODER_MEMORY)
        entropy = -(p.mean(2) * prior[:, 0].log()).sum(1)
        return distortion, entropy + gammas * (p * log_p).sum(1).mean(1)


CODES: dict[str, type[GaussianHeads | CategoricalHeads]] = {
    "gaussian": GaussianHeads,
    "categorical": CategoricalHeads,
}
