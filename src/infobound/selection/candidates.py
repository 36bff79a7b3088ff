"""The kinds of candidate that `select` takes: an encoder's output on every row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from infobound.data.checks import Array, as_array, as_floats, as_frame
from infobound.data.errors import InputError
from infobound.data.holdout import Part
from infobound.data.streams import Hashed, fingerprint
from infobound.decoders.methods import Method
from infobound.measures.plugin import entropy
from infobound.metrics.base import Candidate, Decoding
from infobound.metrics.requirement import is_number
from infobound.selection.costs import Cost, code_cost

_ROUNDING = 1e-2
"""How far from one a row of probabilities may sum; half-precision outputs need this much."""


class Output(Candidate, ABC):
    """A candidate whose output on every row was computed beforehand."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _content(self) -> tuple[Hashed, ...]: ...

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(*self._content())

    def cost(self, rows: Array, x: Array | None) -> Cost | None:
        """The default cost, measured on these rows; ``x`` numbers their inputs."""
        return None

    @property
    def width(self) -> int:
        return 1

    def columns(self) -> Hashed:
        """What the check for dependent rows reads: something computed from the input alone, or None."""
        return self._content()[0]


class Codes(Output):
    """A deterministic encoder's codes, numbers or vectors: for every row, or for the given ``rows`` only."""

    def __init__(self, values: Any, name: str, rows: Array | None = None) -> None:
        self.frame = as_frame(values, name)
        self.rows = None if rows is None else pd.Index(rows)
        declared = getattr(getattr(values, "dtype", None), "itemsize", None)
        self.bytes = (
            declared * self.width if declared else sum(getattr(d, "itemsize", 8) for d in self.frame.dtypes)
        )

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def width(self) -> int:
        return int(self.frame.shape[1])

    def _content(self) -> tuple[Hashed, ...]:
        return (self.frame,)

    def _take(self, rows: Array) -> pd.DataFrame:
        return self.frame.take(rows if self.rows is None else self.rows.get_indexer(rows))

    def codes(self, part: Part) -> pd.DataFrame:
        return self._take(part.rows)

    def cost(self, rows: Array, x: Array | None) -> Cost:
        return code_cost(self._take(rows), x, self.bytes)


def _probabilities(values: Any, name: str, complete: bool) -> Array:
    probs = as_floats(values, name, 2).astype(np.float64)
    totals = probs.sum(axis=1, keepdims=True)
    wrong = (
        (probs < 0).any(axis=1) | (totals[:, 0] > 1 + _ROUNDING) | complete & (totals[:, 0] < 1 - _ROUNDING)
    )
    if wrong.any():
        raise InputError(
            f"Each row of {name} must hold probabilities that sum to 1, and row {wrong.argmax()} does not: "
            "are these logits?"
        )
    return probs / (totals if complete else np.maximum(totals, 1))


class CategoricalChannel(Output):
    """A stochastic encoder: ``probs[i, t]`` is P(T = t | row i). Its cost is I(X;T)."""

    def __init__(self, probs: Any) -> None:
        self.probs = _probabilities(probs, "probs", complete=True)

    def __len__(self) -> int:
        return len(self.probs)

    def _content(self) -> tuple[Hashed, ...]:
        return (self.probs,)

    def codes(self, part: Part) -> pd.DataFrame:
        rows, rng = part.rows, part.noise(self.fingerprint)
        below = np.cumsum(self.probs[rows, :-1], axis=1)
        return pd.DataFrame({"code": pd.Categorical((below <= rng.random((len(rows), 1))).sum(axis=1))})

    def cost(self, rows: Array, x: Array | None) -> Cost:
        probs = self.probs[rows]
        return Cost(max(0.0, entropy(probs.sum(axis=0)) - entr(probs).sum() / len(rows)), "I(X;T)")


class GaussianChannel(Output):
    """A stochastic encoder: T ~ N(mean, scale²) for each row.

    Its cost is the mean KL divergence from a standard normal, an upper bound on I(X;T).
    """

    def __init__(self, mean: Any, scale: Any) -> None:
        mean = as_floats(mean, "mean")
        scale = as_floats([scale] if np.ndim(scale) == 0 else scale, "scale")
        if mean.ndim > 2 or not mean.size:
            raise InputError(
                f"mean must have one or two dimensions and some rows, but its shape is {mean.shape}."
            )
        if (scale <= 0).any():
            raise InputError("scale is a standard deviation, and must be positive.")
        try:
            scale = np.broadcast_to(scale, mean.shape)
        except ValueError as error:
            raise InputError(
                f"scale has shape {scale.shape}, which does not fit mean's {mean.shape}."
            ) from error
        self.mean, self.scale = mean.reshape(len(mean), -1), scale.reshape(len(mean), -1)

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def width(self) -> int:
        return int(self.mean.shape[1])

    def _content(self) -> tuple[Hashed, ...]:
        return self.mean, self.scale

    def codes(self, part: Part) -> pd.DataFrame:
        rows, rng = part.rows, part.noise(self.fingerprint)
        return as_frame(
            self.mean[rows] + self.scale[rows] * rng.standard_normal((len(rows), self.width)), "T"
        )

    def cost(self, rows: Array, x: Array | None) -> Cost:
        mean, scale = self.mean[rows].astype(np.float64), self.scale[rows].astype(np.float64)
        return Cost(float(((mean**2 + scale**2 - 1) / 2 - np.log(scale)).sum() / len(rows)), "rate")


class Likelihoods(Output):
    """q(y|t) of each row's own label, for a decoder that sums to at most one over the labels.

    That cannot be checked from these numbers, so users pass `Decoded`.
    """

    def __init__(self, q: Any, probs: Array | None = None) -> None:
        self.q = as_floats(q, "q", 1)
        self._probs = None if probs is None else probs[:, :4].copy()
        if (self.q < 0).any() or (self.q > 1 + 1e-6).any():
            raise InputError("Likelihoods must lie between 0 and 1.")

    def __len__(self) -> int:
        return len(self.q)

    def _content(self) -> tuple[Hashed, ...]:
        return (self.q,)

    def columns(self) -> Hashed:
        return self._probs

    def decoding(self, part: Part) -> Decoding:
        return Decoding(self.q[part.rows])


class Scores(Output):
    """Your own score for each row or query, such as recall, nDCG, agreement, or pass and fail.

    Higher is better. No score that could ever occur may lie outside ``low`` to ``high``, so take these from
    the score's definition and not from the data. For a loss, pass its negative.

    Example:
        >>> from infobound import select
        >>> select({"small": Scores([1] * 480 + [0] * 20)}, floor=0.9).chosen
        'small'
    """

    def __init__(self, values: Any, low: float = 0.0, high: float = 1.0) -> None:
        if not (is_number(low) and is_number(high) and low < high):
            raise InputError(f"low and high must be numbers with low < high, not {low!r} and {high!r}.")
        values = as_floats(values, "Scores")
        self.values = as_floats(values[:, 0] if values.shape[1:] == (1,) else values, "Scores", 1).astype(
            np.float64
        )
        self.range = float(low), float(high)
        slack = 1e-6 * (high - low)  # a score computed in single precision can overshoot by a hair
        outside = (self.values < low - slack) | (self.values > high + slack)
        if outside.any():
            raise InputError(
                f"Row {outside.argmax()} has the score {self.values[outside][0]:g}, outside {low:g} to "
                f"{high:g}: give the score's whole possible range as low and high."
            )
        self.values = self.values.clip(low, high)

    def __len__(self) -> int:
        return len(self.values)

    def _content(self) -> tuple[Hashed, ...]:
        return (self.values,)

    def scores(self, part: Part) -> Array:
        return self.values[part.rows]


@dataclass(frozen=True)
class Decoded:
    """An encoder with its own decoder: ``probs[i, k]`` is q(classes[k] | the code of row i).

    The decoder must see the code alone, noise included, and must not have been fitted on these rows.
    ``classes`` defaults to 0, 1, 2, ...
    """

    probs: Any
    classes: Any = None

    def against(self, labels: pd.DataFrame | None, method: Method) -> Output:
        probs = _probabilities(self.probs, "probs", complete=False)
        if (codes := method.read_probabilities(probs)) is not None:
            return Codes(pd.Categorical(codes), "probs")
        if labels is None or labels.shape[1] > 1:
            raise InputError("A Decoded candidate needs one label of one column.")
        classes = pd.Index(
            range(probs.shape[1]) if self.classes is None else as_array(self.classes, "classes")
        )
        if len(classes) != probs.shape[1] or classes.has_duplicates:
            raise InputError(f"classes must name each of the {probs.shape[1]} columns of probs once.")
        if len(probs) != len(labels):
            raise InputError(f"y has {len(labels):,} rows but probs has {len(probs):,}.")
        position = classes.astype(object).get_indexer(labels.iloc[:, 0].astype(object))
        if (position < 0).all():
            raise InputError("None of the labels is among the decoder's classes: pass classes=.")
        return Likelihoods(probs[np.arange(len(probs)), position] * (position >= 0), probs)
