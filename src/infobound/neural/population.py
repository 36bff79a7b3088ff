"""Candidates on a finite population, where their informations can be computed and not only bounded."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from infobound.data.checks import Array
from infobound.measures.plugin import entropy, information
from infobound.neural.heads import GaussianHeads, Heads
from infobound.neural.network import batches
from infobound.neural.sweep import Sweep, likelihoods

_BLOCK_ROWS = 32
_NEGLIGIBLE = -60.0


@dataclass(frozen=True)
class Population:
    """Equally likely labelled rows, already passed through the trunk and every head."""

    names: list[str]
    heads: Heads
    law: Tensor
    labels: Array

    @classmethod
    def of(cls, sweep: Sweep, X: Array, labels: Array) -> Self:
        """``sweep`` must have a shared trunk."""
        (network,) = sweep.networks
        law = network.law(sweep.inputs, sweep.inputs.rows(X), np.arange(len(labels)))
        return cls(network.names, network.heads, law, labels)

    def likelihoods(self, rows: Array, rng: np.random.Generator) -> Array:
        """q(y|t) as (head, row), with fresh noise."""
        return np.hstack(
            [likelihoods(self.heads, self.law[..., b], self.labels[b], rng) for b in batches(rows)]
        )

    def guesses(self, rows: Array, rng: np.random.Generator) -> Array:
        """The label that each decoder thinks likeliest, as (head, row): a discrete function of T."""
        with torch.no_grad():
            logits = self.heads.label_logits(self.heads.sample(self.law[..., rows], rng))
            return logits.max(1).indices.cpu().numpy()

    def rates(self) -> list[float]:
        return self.heads.rates(self.law)

    def informations(self, rng: np.random.Generator) -> list[float]:
        """I(T;Y): a finite sum for categorical codes, and for Gaussian ones one draw of T for each row."""
        members = self.law.new_tensor(self.labels[:, None] == np.unique(self.labels))
        if not isinstance(self.heads, GaussianHeads):
            return [information(joint) for joint in (self.law.softmax(1) @ members).cpu().double().numpy()]
        prior = entropy(members.sum(0).cpu().double().numpy())
        return [prior - _equivocation(self.heads, law, members, rng) for law in self.law.split(1)]


def _equivocation(heads: GaussianHeads, law: Tensor, members: Tensor, rng: np.random.Generator) -> float:
    """H(Y|T) for one head, with p(y|t) from the mixture of all rows' Gaussians."""
    mean, log_scale = (part[0] for part in heads.moments(law))
    precision = (-2 * log_scale).exp()
    # ln p(t|x) is linear in (t², t), so one product of matrices gives it for every pair.
    slopes = torch.cat([-precision / 2, mean * precision])
    offsets = -(mean * mean * precision / 2 + log_scale).sum(0)
    codes = heads.sample(law, rng)[0].T
    weights = []
    for block in torch.cat([codes * codes, codes], dim=1).split(_BLOCK_ROWS):
        densities = torch.addmm(offsets, block, slopes)
        densities -= densities.amax(1, keepdim=True)
        weights.append(densities.clamp_(min=_NEGLIGIBLE).exp_() @ members)  # Denormal numbers are slow.
    joint = torch.cat(weights)
    return float(torch.special.entr(joint / joint.sum(1, keepdim=True)).sum(1).mean())
