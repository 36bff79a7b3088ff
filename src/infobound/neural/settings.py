"""The choices that shape a training run, checked."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from torch import Tensor

from infobound.data.checks import as_floats, check_choice
from infobound.data.errors import InputError
from infobound.neural.heads import CODES

MAX_CANDIDATES = 2_000
_DEFAULT_STEPS = 1_500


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
        for name in ("size", "epochs", "batch_size"):
            value = getattr(self, name)
            if (value is not None or name == "batch_size") and not (
                isinstance(value, Integral) and int(value) > 0
            ):
                raise InputError(f"{name} must be a positive whole number, not {value!r}.")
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

    def size_for(self, classes: int) -> int:
        if self.size is not None:
            return int(self.size)
        return min(max(classes, 4), 32) if self.code == "gaussian" else max(2 * classes, 8)

    def epochs_for(self, steps_per_epoch: int) -> int:
        return int(self.epochs or np.clip(math.ceil(_DEFAULT_STEPS / steps_per_epoch), 10, 100))

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values["rate_weights"], values["gammas"] = (
            sorted(set(axis)) for axis in zip(*self.grid.values(), strict=True)
        )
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
