"""Train a grid of candidates on training rows, and score them on other rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Streams, fingerprint
from infobound.decoders.targets import Labels
from infobound.measures.units import nats_per
from infobound.metrics.base import Candidate
from infobound.neural.heads import CODES, Heads, at_labels
from infobound.neural.inputs import InputEncoding, Rows, Source
from infobound.neural.network import BATCH_ROWS, Network, batches
from infobound.neural.runtime import Checkpoint, Device, choose_device, full_precision, seeded, weights_hash
from infobound.neural.settings import Settings, stable_repr
from infobound.neural.training import Examples, train
from infobound.neural.trunks import check_row_wise, new_trunk, takes_integers
from infobound.selection.ranking import Ranking, Terms

MAX_HEAD_VALUES = 200_000_000
_VALIDATION_ROWS = 4_000
_PROBE_ROWS = 64
_SHARPNESS = tuple(2 ** (step / 4) for step in range(-8, 2))


@dataclass(frozen=True)
class Sweep:
    """Trained candidates. Nothing here has seen a row outside those given for training."""

    inputs: InputEncoding
    networks: list[Network]
    rates: dict[str, float]

    @property
    def rate_name(self) -> str:
        return self.networks[0].heads.rate_name

    def ranking(
        self, terms: Terms, holdout: Holdout, labels: Labels, candidates: Mapping[str, Candidate]
    ) -> Ranking[Candidate]:
        """The candidates ranked, each with its rate as its cost."""
        ranking: Ranking[Candidate] = Ranking.of(
            terms, holdout, {None: labels}, f"{self.rate_name} ({terms.unit})"
        )
        for name, candidate in candidates.items():
            ranking.add(name, candidate, self.rates[name] / nats_per(terms.unit))
        return ranking

    def likelihoods(
        self,
        rows: Rows,
        labels: Array,
        positions: Array,
        rng: np.random.Generator,
        progress: Progress = silent,
    ) -> dict[str, Array]:
        """q(y|t) under each candidate's own decoder, with a fresh code t for each row."""
        found, done = np.empty((len(self.rates), len(positions))), 0
        for part in batches(positions):
            found[:, done : done + len(part)] = np.vstack(
                [
                    likelihoods(n.heads, n.law(self.inputs, rows, part), labels[part], rng)
                    for n in self.networks
                ]
            )
            done += len(part)
            progress("Encoding", done, len(positions))
        return dict(zip(self.rates, found, strict=True))


def likelihoods(heads: Heads, law: Tensor, labels: Array, rng: np.random.Generator) -> Array:
    """q(y|t) as (head, row). A label that training never met gets 0."""
    with full_precision(law.device):
        logits = heads.decode(heads.sample(law, rng)).cpu()
        # Normalised again in float64: a decoder must not sum to more than 1.
        q = at_labels(logits.double().softmax(1), torch.as_tensor(np.minimum(labels, heads.classes - 1)))
    return np.where(labels < heads.classes, q.numpy(), 0.0)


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
) -> Sweep:
    """Train on the rows numbered ``fitting``, whose ``labels`` count from 0. Both parts come shuffled."""
    place, classes = choose_device(device), int(labels[fitting].max()) + 1
    validation = validation[labels[validation] < classes][:_VALIDATION_ROWS]
    if not len(validation):
        raise InputError("No label of the training rows recurs in the validation rows: more rows are needed.")
    with seeded(streams("weights"), place):
        inputs = InputEncoding.fit(source, fitting, trunk is not None, takes_integers(trunk))
        examples = Examples(inputs, inputs.rows(source), labels, fitting, validation)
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
        run["trunk"] = [stable_repr(networks[0].trunk), weights_hash(networks[0].trunk)]
        run["learned"] = [parameter.requires_grad for parameter in networks[0].parameters()]
    train(networks, examples, settings, streams, Checkpoint.of(checkpoint, streams, run), progress)
    rates: dict[str, float] = {}
    with seeded(streams("finish"), place):
        for network in networks:
            check_row_wise(network.trunk, probe)
            law = network.law(inputs, examples.rows, validation)
            _temper(network.heads, law, examples.labels_at(validation, place), streams("tempering"))
            rates.update(zip(network.names, network.heads.rates(law), strict=True))
    return Sweep(inputs, networks, rates)


def _build(
    trunk: nn.Module | None, probe: Tensor, settings: Settings, classes: int, rows: int, names: list[str]
) -> Network:
    body = new_trunk(trunk, probe)
    width = check_row_wise(body.to(probe.device), probe)
    size = settings.size_for(classes)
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
