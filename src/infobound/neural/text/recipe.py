"""What to train, checked once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

from infobound.data.checks import check_choice
from infobound.data.errors import InputError
from infobound.neural.text.loss import LEAST_BATCH

EPOCHS = 3
BATCH_SIZE = 128
MOST_RATE_WEIGHTS = 500
_RATE_WEIGHTS = (0.01, 0.05, 0.2)
_LEARNING_RATES = {"fast": 1e-2, "full": 1e-4}


def _several(value: Any, name: str) -> tuple[Any, ...]:
    single = isinstance(value, str | PathLike) or not isinstance(value, Iterable)
    values = (value,) if single else tuple(value)
    if not values:
        raise InputError(f"{name} is empty.")
    return values


def _count(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} takes whole numbers from {least} up, not {value!r}.")
    return int(value)


def _counts(value: Any, name: str) -> tuple[int, ...]:
    return () if value is None else tuple(sorted({_count(each, name) for each in _several(value, name)}))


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
            epochs=_count(epochs, "epochs"),
            batch_size=_count(batch_size, "batch_size", LEAST_BATCH),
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
