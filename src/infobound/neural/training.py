"""The settings of a run, and the loop that trains its candidates on a shared trunk or on a trunk each."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from infobound.data.checks import Array, as_floats, check_choice, check_count
from infobound.data.errors import InputError
from infobound.data.parallel import Progress
from infobound.data.streams import Streams
from infobound.neural.heads import CODES, CategoricalHeads
from infobound.neural.inputs import InputEncoding, InputRows
from infobound.neural.network import Network, batches
from infobound.neural.runtime import Checkpoint, check_finite, fast_precision, full_precision, seeded

MAX_CANDIDATES = 2_000
_DEFAULT_STEPS = 1_500
_WARM_SHARE = 0.3
_RISE_SHARE = 0.05
_HEAD_SPEED = 3.0
_WEIGHT_DECAY = 0.05
_GAINS = (1.0, 1.25, 1.6, 2.0, 3.0, 5.0, 10.0, 100.0, 1000.0)


@dataclass(frozen=True)
class Settings:
    """See `variational_ib` for their meanings."""

    code: str = "gaussian"
    size: int | None = None
    rate_weights: Any = None
    gammas: Any = None
    shared: bool = True
    epochs: int | None = None
    batch_size: int = 128
    learning_rate: float = 3e-3
    augment: Callable[[Tensor], Tensor] | None = None

    def __post_init__(self) -> None:
        check_choice(self.code, CODES, "code")
        check_count(self.batch_size, "batch_size")
        for name in ("size", "epochs"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate < math.inf):
            raise InputError(f"learning_rate must be a positive number, not {self.learning_rate!r}.")
        if self.augment is not None and (not callable(self.augment) or isinstance(self.augment, type)):
            raise InputError(
                "augment must be a function from a batch of inputs to a changed batch, such as Jitter()."
            )
        if self.gammas is not None and self.code != "categorical":
            raise InputError("gammas needs code='categorical': a continuous code has no entropy H(T).")

    @cached_property
    def grid(self) -> dict[str, tuple[float, float]]:
        """Each candidate's name, and its (rate weight, γ)."""
        default = np.geomspace(1e-4, 1, 100 if self.gammas is None else 10)
        weights = _axis(default if self.rate_weights is None else self.rate_weights, "rate_weights", math.inf)
        gammas = {"": 1.0} if self.gammas is None else _axis(self.gammas, "gammas", 1.0)
        if (count := len(weights) * len(gammas)) > MAX_CANDIDATES:
            raise InputError(f"The grid has {count:,} candidates, but the limit is {MAX_CANDIDATES:,}.")
        return {
            f"weight={weight_name}" + (gamma_name and f",gamma={gamma_name}"): (weight, gamma)
            for weight_name, weight in weights.items()
            for gamma_name, gamma in gammas.items()
        }

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        weights, gammas = zip(*self.grid.values(), strict=True)
        values["rate_weights"], values["gammas"] = sorted(set(weights)), sorted(set(gammas))
        values["augment"] = self.augment and stable_repr(self.augment)
        return {name: np.asarray(value).tolist() for name, value in values.items()}


def stable_repr(value: object) -> str:
    """Without memory addresses, which differ from one process to the next."""
    return re.sub(r" at 0x\w+", "", repr(value))


def _axis(values: Any, name: str, highest: float) -> dict[str, float]:
    """The distinct values in rising order, each under the shortest text that tells them apart."""
    numbers = np.unique(as_floats([values] if isinstance(values, Real) else values, name, 1)).tolist()
    if not numbers or numbers[0] < 0 or numbers[-1] > highest:
        limits = "that are not negative" if highest == math.inf else f"from 0 to {highest:g}"
        raise InputError(f"{name} must hold one or more numbers {limits}.")
    namings = ({f"{number:.{digits}g}": number for number in numbers} for digits in range(3, 18))
    return next(naming for naming in namings if len(naming) == len(numbers))


@dataclass(frozen=True)
class TrainingRows:
    """Labelled rows, and which of them may be used for what."""

    inputs: InputEncoding
    rows: InputRows
    labels: Array
    fitting: Array
    validation: Array
    """These choose the epoch, temper the decoders and measure the rates."""

    def labels_at(self, positions: Array, device: torch.device) -> Tensor:
        return torch.as_tensor(self.labels[positions], device=device)


class _NetworkTrainer:
    """A network with its optimiser, and its best weights so far."""

    def __init__(self, network: Network, settings: Settings) -> None:
        self.network = network
        grid = network.heads.weight.new_tensor([settings.grid[name] for name in network.names])
        self.rate_weights, self.gammas = grid.T
        trunk = [parameter for parameter in network.trunk.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.AdamW(
            [
                {"params": trunk, "peak": settings.learning_rate, "weight_decay": _WEIGHT_DECAY},
                {"params": network.heads.parameters(), "peak": settings.learning_rate * _HEAD_SPEED},
            ],
            betas=(0.9, 0.99),
            weight_decay=0,
            fused=True,
        )
        self.best_loss = math.inf
        self.best: dict[str, Tensor] = {}

    def losses(self, law: Tensor, labels: Tensor, warmth: float) -> Tensor:
        distortion, compression = self.network.heads.loss_terms(law, labels, self.gammas, warmth)
        return distortion + warmth * self.rate_weights * compression

    def step(self, batch: Tensor, labels: Tensor, done: float) -> Tensor:
        """One update, when the share ``done`` of all steps is over."""
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * min(done / _RISE_SHARE, (1 - done) / (1 - _RISE_SHARE))
        with fast_precision(batch.device):
            law = self.network(batch)
        loss = self.losses(law, labels, min(1.0, done / _WARM_SHARE)).mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def _validation(self, examples: TrainingRows) -> Iterator[tuple[Tensor, Tensor]]:
        for positions in batches(examples.validation):
            law = self.network.law(examples.inputs, examples.rows, positions)
            yield law, examples.labels_at(positions, law.device)

    def validate(self, examples: TrainingRows, when: str) -> None:
        """Keep the weights if they are the best so far."""
        total = torch.zeros((), device=self.network.device)
        with full_precision(total.device):
            for law, labels in self._validation(examples):
                total += len(labels) * self.losses(law, labels, 1.0).mean()
        check_finite(total, when)
        if float(total) < self.best_loss:
            self.best_loss = float(total)
            self.best = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def state(self) -> list[Any]:
        return [self.network.state_dict(), self.optimiser.state_dict(), self.best_loss, self.best]

    def restore(self, state: list[Any]) -> None:
        weights, moments, self.best_loss, self.best = state
        self.network.load_state_dict(weights)
        self.optimiser.load_state_dict(moments)
        # Fused Adam walks raw memory, so the moments must be laid out as their weights are.
        for parameter, kept in self.optimiser.state.items():
            for name in ("exp_avg", "exp_avg_sq"):
                kept[name] = torch.empty_like(parameter).copy_(kept[name])

    def finish(self, examples: TrainingRows) -> None:
        self.network.load_state_dict(self.best)
        self.network.zero_grad()
        if not isinstance(heads := self.network.heads, CategoricalHeads):
            return
        # Scale each head's logits to suit its objective: gradients alone never make a code deterministic.
        totals = heads.weight.new_zeros(len(_GAINS), len(heads.weight))
        with full_precision(totals.device):
            for law, labels in self._validation(examples):
                totals += len(labels) * torch.stack([self.losses(gain * law, labels, 1.0) for gain in _GAINS])
            gains = totals.new_tensor(_GAINS)[totals.argmin(0), None, None]
            heads.weight.mul_(gains)
            heads.bias.mul_(gains)


def train(
    networks: Sequence[Network],
    examples: TrainingRows,
    settings: Settings,
    streams: Streams,
    checkpoint: Checkpoint,
    progress: Progress,
) -> None:
    """Train in place. Each network ends with the weights of its best epoch on the validation rows."""
    device = networks[0].device
    learners = [_NetworkTrainer(network, settings) for network in networks]
    # Batches of nearly equal size: a last batch of one row would break batch normalisation.
    steps = max(1, len(examples.fitting) // settings.batch_size)
    epochs = int(settings.epochs or np.clip(math.ceil(_DEFAULT_STEPS / steps), 10, 100))
    first = 0
    if saved := checkpoint.load():
        first = saved["epochs"]
        for learner, state in zip(learners, saved["learners"], strict=True):
            learner.restore(state)
    progress("Training", first * steps, epochs * steps)
    for epoch in range(first, epochs):
        when, rng = f"in epoch {epoch + 1}", streams(f"epoch {epoch}")
        for network in networks:
            network.train()
        with seeded(rng, device), torch.enable_grad():
            parts = np.array_split(rng.permutation(examples.fitting), steps)
            for step, positions in enumerate(parts, epoch * steps):
                batch = examples.inputs.batch(examples.rows, positions, device)
                batch = batch if settings.augment is None else settings.augment(batch)
                labels = examples.labels_at(positions, device)
                for learner in learners:
                    check_finite(learner.step(batch.clone(), labels, (step + 0.5) / (epochs * steps)), when)
                progress("Training", step + 1, epochs * steps)
        # The same noise after every epoch, so that the comparison is between the weights.
        with seeded(streams("validation"), device):
            for learner in learners:
                learner.validate(examples, when)
        checkpoint.save({"epochs": epoch + 1, "learners": [learner.state() for learner in learners]})
    for learner in learners:
        learner.finish(examples)
