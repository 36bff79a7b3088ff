"""Candidates whose output on every row was computed beforehand, as the metrics read them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from infobound.data.checks import Array, as_array, as_floats, as_frame, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Part
from infobound.data.streams import Hashed, fingerprint
from infobound.decoders.methods import Method
from infobound.measures.plugin import entropy
from infobound.metrics.base import Candidate, Decoding
from infobound.selection.costs import Cost, code_cost
from infobound.selection.supplied import CategoricalChannel, Decoded, GaussianChannel, Scores, probabilities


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


@dataclass(eq=False)
class _Symbols(Output):
    """Of a `CategoricalChannel`."""

    probs: Array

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


@dataclass(eq=False)
class _NoisyVectors(Output):
    """Of a `GaussianChannel`."""

    mean: Array
    scale: Array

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


@dataclass(eq=False)
class RowScores(Output):
    """Of `Scores`."""

    values: Array
    range: tuple[float, float]

    def __len__(self) -> int:
        return len(self.values)

    def _content(self) -> tuple[Hashed, ...]:
        return (self.values,)

    def scores(self, part: Part) -> Array:
        return self.values[part.rows]


def _of_decoder(decoded: Decoded, labels: pd.DataFrame | None, method: Method) -> Output:
    probs = probabilities(decoded.probs, "probs", complete=False)
    if (codes := method.read_probabilities(probs)) is not None:
        return Codes(pd.Categorical(codes), "probs")
    if labels is None or labels.shape[1] > 1:
        raise InputError("A Decoded candidate needs one label of one column.")
    classes = pd.Index(
        range(probs.shape[1]) if decoded.classes is None else as_array(decoded.classes, "classes")
    )
    if len(classes) != probs.shape[1] or classes.has_duplicates:
        raise InputError(f"classes must name each of the {probs.shape[1]} columns of probs once.")
    if len(probs) != len(labels):
        raise InputError(f"y has {len(labels):,} rows but probs has {len(probs):,}.")
    position = classes.astype(object).get_indexer(labels.iloc[:, 0].astype(object))
    if (position < 0).all():
        raise InputError("None of the labels is among the decoder's classes: pass classes=.")
    return Likelihoods(probs[np.arange(len(probs)), position] * (position >= 0), probs)


def as_output(value: Any, title: str, labels: pd.DataFrame | None, method: Method) -> Output:
    """Whatever a user gave as a candidate. ``labels`` is None unless there is exactly one label."""
    match value:
        case Output():
            return value
        case CategoricalChannel():
            return _Symbols(value.probs)
        case GaussianChannel():
            return _NoisyVectors(value.mean, value.scale)
        case Scores():
            return RowScores(value.values, value.range)
        case Decoded():
            return _of_decoder(value, labels, method)
    same_rows(**{title: value})
    return Codes(value, title)
