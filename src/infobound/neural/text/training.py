"""What to train, and the two stages of IBKD that train it: heads on a frozen backbone, or a whole student."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn

from infobound.data.checks import Array, check_choice, check_count
from infobound.data.errors import InputError
from infobound.data.parallel import Progress
from infobound.data.streams import Streams
from infobound.neural.runtime import Checkpoint, check_finite, fast_precision, seeded
from infobound.neural.text.heads import LEAST_BATCH, LinearHeads, teacher_loss, triple_loss
from infobound.neural.text.models import EMBEDDING, LAST, PENULTIMATE, layer_means

STATIC = "static"
"""In place of a student's name: a table of token vectors."""
EPOCHS = 3
BATCH_SIZE = 128
MOST_RATE_WEIGHTS = 500
_RATE_WEIGHTS = (0.01, 0.05, 0.2)
_LEARNING_RATES = {"fast": 1e-2, "full": 1e-4}
SECONDS_BETWEEN_CHECKPOINTS = 60.0
_TUNED_HEAD_RATE = 1e-3
"""Of a head whose backbone is trained with it."""
_TRIPLE_RATE_SHARE = 0.1
_WARM_UP_SHARE = 0.05


def _several(value: Any, name: str) -> tuple[Any, ...]:
    single = isinstance(value, str | PathLike) or not isinstance(value, Iterable)
    values = (value,) if single else tuple(value)
    if not values:
        raise InputError(f"{name} is empty.")
    return values


def _counts(value: Any, name: str) -> tuple[int, ...]:
    given = () if value is None else _several(value, name)
    return tuple(sorted({check_count(each, name) for each in given}))


def _amount(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} takes finite numbers from 0 up, not {value!r}.")
    return float(value)


@dataclass(frozen=True)
class Recipe:
    """Every student is tried at every depth, width and λ."""

    students: tuple[str, ...]
    layers: tuple[int, ...]
    """Empty for the whole model."""
    widths: tuple[int, ...]
    """Empty for the mode's default."""
    rate_weights: tuple[float, ...]
    mode: str
    epochs: int
    batch_size: int
    learning_rate: float

    @classmethod
    def of(
        cls,
        student: Any,
        layers: Any,
        widths: Any,
        rate_weights: Any,
        mode: str = "fast",
        epochs: int = EPOCHS,
        batch_size: int = BATCH_SIZE,
        learning_rate: float | None = None,
    ) -> Self:
        names = _several(student, "student")
        for name in names:
            if not isinstance(name, str | PathLike):
                raise InputError(f"A student is given by its name or folder, not as a {type(name).__name__}.")
        given = _RATE_WEIGHTS if rate_weights is None else _several(rate_weights, "rate_weights")
        grid = sorted({_amount(each, "rate_weights") for each in given})
        if len(grid) > MOST_RATE_WEIGHTS:
            raise InputError(f"At most {MOST_RATE_WEIGHTS} rate_weights can be tried, not {len(grid):,}.")
        default_rate = _LEARNING_RATES[check_choice(mode, _LEARNING_RATES, "mode")]
        return cls(
            students=tuple(dict.fromkeys(map(str, names))),
            layers=_counts(layers, "layers"),
            widths=_counts(widths, "widths"),
            rate_weights=tuple(grid),
            mode=mode,
            epochs=check_count(epochs, "epochs"),
            batch_size=check_count(batch_size, "batch_size", LEAST_BATCH),
            learning_rate=default_rate if learning_rate is None else _amount(learning_rate, "learning_rate"),
        )

    def widths_for(self, name: str, own: int) -> tuple[int, ...]:
        """The widths to train on a backbone that is ``own`` wide."""
        if not self.widths:
            return (own,) if self.mode == "full" else tuple(sorted({max(1, own // k) for k in (12, 6, 3)}))
        if self.widths[-1] > own:
            raise InputError(f"{name!r} is {own} wide, so its vectors cannot have width {self.widths[-1]}.")
        if self.widths[-1] == own and self.mode == "fast":
            raise InputError(
                f"A head as wide as {name!r} ({own}) changes no information: "
                "choose a narrower width, or the full mode."
            )
        return self.widths

    def static_widths(self, own: int) -> tuple[int, ...]:
        """Those of a table, if one is asked for, under a teacher whose vectors are ``own`` wide."""
        if STATIC not in self.students:
            return ()
        if self.widths and self.widths[-1] > own:
            raise InputError(f"The teacher is {own} wide, so a table cannot have width {self.widths[-1]}.")
        return self.widths or tuple(sorted({max(1, own // k) for k in (12, 6, 3, 1)}))


@dataclass(frozen=True)
class IbkdTrainer:
    """Holds everything that training may see."""

    texts: Array
    """Stage 1's texts, followed by those that only the triples use."""
    teacher: Tensor
    """Centred unit vectors of stage 1's texts."""
    triples: Array
    """(rows, 3) positions in ``texts``."""
    recipe: Recipe
    streams: Streams
    device: torch.device
    progress: Progress

    def fit_heads(self, heads: LinearHeads, means: Array, checkpoint: Checkpoint, title: str) -> None:
        """``means`` holds the frozen backbone's `layer_means` of ``texts``."""

        def look_up(rows: Array) -> Tensor:
            return torch.from_numpy(means[:, rows]).to(self.device)

        self._fit(heads, [(heads, self.recipe.learning_rate)], look_up, checkpoint, title)

    def fine_tune(
        self, heads: LinearHeads, backbone: SentenceTransformer, checkpoint: Checkpoint, title: str
    ) -> None:
        def run(rows: Array) -> Tensor:
            with fast_precision(self.device):
                return layer_means(backbone, self.texts[rows])

        parts = [(heads, _TUNED_HEAD_RATE), (backbone.train(), self.recipe.learning_rate)]
        self._fit(heads, parts, run, checkpoint, title)
        backbone.eval()

    def _steps(self) -> Iterator[tuple[int, int, int, float]]:
        """Each step's stage, epoch, batch and share of the learning rate."""
        for stage, share in ((1, 1.0), (2, _TRIPLE_RATE_SHARE)):
            batches = len(self._batches(stage, 0))
            count = self.recipe.epochs * batches
            for step in range(count):
                ramp = min((step + 1) / (_WARM_UP_SHARE * count + 1), 1 - step / count)
                yield stage, *divmod(step, batches), share * ramp

    def _batches(self, stage: int, epoch: int) -> list[Array]:
        count = len(self.teacher if stage == 1 else self.triples)
        order = self.streams(f"order {stage} {epoch}").permutation(count)
        return np.array_split(order, max(1, count // self.recipe.batch_size)) if count else []

    def _loss(
        self, stage: int, batch: Array, heads: LinearHeads, encode: Callable[[Array], Tensor]
    ) -> Tensor:
        # The input side is detached: HSIC must fall by changing the code, not what it is compared with.
        if stage == 1:
            means, teacher = encode(batch), self.teacher[batch].to(self.device)
            return teacher_loss(
                heads(means[LAST]), heads.lift, teacher, means[EMBEDDING].detach(), heads.rate_weights
            )
        means = encode(self.triples[batch].T.ravel())
        return triple_loss(heads(means[LAST]), means[PENULTIMATE].detach(), heads.rate_weights)

    def _fit(
        self,
        heads: LinearHeads,
        parts: list[tuple[nn.Module, float]],
        encode: Callable[[Array], Tensor],
        checkpoint: Checkpoint,
        title: str,
    ) -> None:
        """Train each part at its rate, from where the checkpoint left off."""
        modules = nn.ModuleList(module for module, _ in parts).to(self.device)
        optimiser = torch.optim.Adam([{"params": module.parameters()} for module in modules], fused=True)
        steps, batches = list(self._steps()), lru_cache(1)(self._batches)
        done = 0
        if (state := checkpoint.load()) is not None:
            done = state["done"]
            for module, weights in zip(modules, state["weights"], strict=True):
                module.load_state_dict(weights)
            if done < len(steps):
                optimiser.load_state_dict(state["optimiser"])
        saved_at = time.monotonic()
        for number, (stage, epoch, batch, share) in enumerate(steps[done:], done + 1):
            if epoch == batch == 0:
                optimiser.state.clear()  # The stages' gradients differ in size.
            for group, (_, rate) in zip(optimiser.param_groups, parts, strict=True):
                group["lr"] = rate * share
            with seeded(self.streams(f"dropout {number}"), self.device), torch.enable_grad():
                loss = self._loss(stage, batches(stage, epoch)[batch], heads, encode).sum()
                check_finite(loss, f"in epoch {epoch + 1} of stage {stage}")
                loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            finished = number == len(steps)
            if finished or time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                weights = [module.state_dict() for module in modules]
                moments = None if finished else optimiser.state_dict()
                checkpoint.save({"done": number, "weights": weights, "optimiser": moments})
                saved_at = time.monotonic()
            self.progress(title, number, len(steps))
