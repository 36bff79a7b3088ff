"""Train a grid of candidates, and score them on other rows or on a whole finite population."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Streams, fingerprint
from infobound.decoders.targets import Labels
from infobound.measures.plugin import entropy, information
from infobound.measures.units import nats_per
from infobound.metrics.base import Candidate
from infobound.neural.heads import CODES, GaussianHeads, Heads, at_labels
from infobound.neural.inputs import InputEncoding, InputRows, Source
from infobound.neural.network import BATCH_ROWS, Network, batches, check_row_wise, new_trunk
from infobound.neural.runtime import Checkpoint, Device, choose_device, full_precision, pack_tensors, seeded
from infobound.neural.training import Settings, TrainingRows, stable_repr, train
from infobound.selection.ranking import Ranking, Terms

MAX_HEAD_VALUES = 200_000_000
_VALIDATION_ROWS = 4_000
_PROBE_ROWS = 64
_SHARPNESS = tuple(2 ** (step / 4) for step in range(-8, 2))
_BLOCK_ROWS = 32
_NEGLIGIBLE = -60.0


@dataclass(frozen=True)
class TrainedGrid:
    """Trained candidates. Nothing here has seen a row outside those given for training."""

    inputs: InputEncoding
    networks: list[Network]
    rates: dict[str, float]

    def ranking(
        self, terms: Terms, holdout: Holdout, labels: Labels, candidates: Mapping[str, Candidate]
    ) -> Ranking[Candidate]:
        """The candidates ranked, each with its rate as its cost."""
        ranking: Ranking[Candidate] = Ranking.of(
            terms, holdout, {None: labels}, f"{self.networks[0].heads.rate_name} ({terms.unit})"
        )
        rates = [self.rates[name] / nats_per(terms.unit) for name in candidates]
        ranking.add_all({name: partial(candidates.__getitem__, name) for name in candidates}, rates)
        return ranking

    def likelihoods(
        self,
        rows: InputRows,
        labels: Array,
        positions: Array,
        rng: np.random.Generator,
        progress: Progress = silent,
    ) -> dict[str, Array]:
        """q(y|t) under each candidate's own decoder, with a fresh code t for each row."""
        found, done = np.empty((len(self.rates), len(positions))), 0
        for part in batches(positions):
            each = [
                n.heads.likelihoods(n.law(self.inputs, rows, part), labels[part], rng) for n in self.networks
            ]
            found[:, done : done + len(part)] = np.vstack(each)
            done += len(part)
            progress("Encoding", done, len(positions))
        return dict(zip(self.rates, found, strict=True))


def train_sweep(
    source: Source,
    labels: Array,
    fitting: Array,
    validation: Array,
    settings: Settings,
    streams: Streams,
    *,
    trunk: nn.Module | None = None,
    device: Device = None,
    checkpoint: str | Path | None = None,
    progress: Progress = silent,
) -> TrainedGrid:
    """Train on the rows numbered ``fitting``, whose ``labels`` count from 0. Both parts come shuffled."""
    place, classes = choose_device(device), int(labels[fitting].max()) + 1
    validation = validation[labels[validation] < classes][:_VALIDATION_ROWS]
    if not len(validation):
        raise InputError("No label of the training rows recurs in the validation rows: more rows are needed.")
    with seeded(streams("weights"), place):
        inputs = InputEncoding.fit(source, fitting, trunk)
        examples = TrainingRows(inputs, inputs.rows(source), labels, fitting, validation)
        probe = inputs.batch(examples.rows, fitting[:_PROBE_ROWS], place)
        names = list(settings.grid)
        networks = [
            _build(trunk, probe, settings, classes, len(validation), own)
            for own in ([names] if settings.shared else [[name] for name in names])
        ]
    run = settings.to_dict()
    if checkpoint is not None:
        # The streams' hash of a table ignores units, so the exact values count here.
        values = examples.rows if isinstance(examples.rows, np.ndarray) else None
        run["rows"] = fingerprint(values, labels, fitting, validation)
        weights = np.frombuffer(pack_tensors(networks[0].trunk.state_dict()), np.uint8)
        run["trunk"] = [stable_repr(networks[0].trunk), fingerprint(weights)]
        run["learned"] = [parameter.requires_grad for parameter in networks[0].parameters()]
    train(networks, examples, settings, streams, Checkpoint.of(checkpoint, streams, run), progress)
    rates: dict[str, float] = {}
    with seeded(streams("finish"), place):
        for network in networks:
            check_row_wise(network.trunk, probe)
            law = network.law(inputs, examples.rows, validation)
            _temper(network.heads, law, examples.labels_at(validation, place), streams("tempering"))
            rates.update(zip(network.names, network.heads.rates(law), strict=True))
    return TrainedGrid(inputs, networks, rates)


def _build(
    trunk: nn.Module | None, probe: Tensor, settings: Settings, classes: int, rows: int, names: list[str]
) -> Network:
    body = new_trunk(trunk, probe)
    width = check_row_wise(body.to(probe.device), probe)
    usual = min(max(classes, 4), 32) if settings.code == "gaussian" else max(2 * classes, 8)
    size = int(settings.size or usual)
    # Encoders and their outputs on the validation rows; decoders and their outputs on one batch.
    values = len(settings.grid) * (2 * size * (width + rows) + classes * (size + BATCH_ROWS))
    if values > MAX_HEAD_VALUES:
        raise InputError(
            f"{len(settings.grid):,} heads of size {size:,} for {classes:,} labels need {values:,} numbers, "
            f"but the limit is {MAX_HEAD_VALUES:,}: give fewer rate_weights or a smaller size."
        )
    return Network(body, CODES[settings.code](len(names), width, size, classes), names).to(probe.device)


def _temper(heads: Heads, law: Tensor, labels: Tensor, rng: np.random.Generator) -> None:
    """Scale each decoder's logits, which are overconfident away from the rows that it was fitted on."""
    # The test mixes a little of the label's law into q, so a confident miss has a bounded price here too.
    slack = 1e-3 / heads.classes
    scores = law.new_zeros(len(_SHARPNESS), len(law))
    with full_precision(law.device):
        for part, truth in zip(law.split(BATCH_ROWS, 2), labels.split(BATCH_ROWS), strict=True):
            logits = heads.label_logits(heads.sample(part, rng))
            for score, sharpness in zip(scores, _SHARPNESS, strict=True):
                score += (at_labels((logits * sharpness).softmax(1), truth) + slack).log().sum(1)
        heads.sharpness[:, 0, 0] = law.new_tensor(_SHARPNESS)[scores.argmax(0)]


@dataclass(frozen=True)
class Population:
    """Equally likely labelled rows, already passed through the trunk and every head."""

    names: list[str]
    heads: Heads
    law: Tensor
    labels: Array

    @classmethod
    def of(cls, sweep: TrainedGrid, X: Array, labels: Array) -> Self:
        """``sweep`` must have a shared trunk."""
        (network,) = sweep.networks
        law = network.law(sweep.inputs, sweep.inputs.rows(X), np.arange(len(labels)))
        return cls(network.names, network.heads, law, labels)

    def likelihoods(self, rows: Array, rng: np.random.Generator) -> Array:
        """q(y|t) as (head, row), with fresh noise."""
        return np.hstack(
            [self.heads.likelihoods(self.law[..., b], self.labels[b], rng) for b in batches(rows)]
        )

    def guesses(self, rows: Array, rng: np.random.Generator) -> Array:
        """The label that each decoder thinks likeliest, as (head, row): a discrete function of T."""
        with torch.no_grad():
            logits = self.heads.label_logits(self.heads.sample(self.law[..., rows], rng))
            return logits.max(1).indices.cpu().numpy()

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
