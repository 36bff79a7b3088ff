"""Ways of looking at a table of numbers, each a set of features that a linear method can combine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from infobound.data.checks import Array
from infobound.decoders.quantisers import NormalScale

_MOST_CURVED = 32
_MOST_MULTIPLIED = 26
_MOST_WAVED = 5
_WAVES = 120


@dataclass(frozen=True)
class ScaledRows:
    """Some rows, on two scales, with the most promising columns first."""

    ranks: Array
    """Normal scores, which no rising change of a column's scale can alter."""
    plain: Array
    """In robust standard deviations from the median, which keeps linear relations linear."""
    frequencies: Array


@dataclass(frozen=True)
class Side:
    """How one side's numbers become `ScaledRows`."""

    scales: list[NormalScale]
    centre: Array
    spread: Array
    order: Array
    frequencies: Array

    @classmethod
    def fit(cls, matrix: Array, rng: np.random.Generator) -> Self:
        centre = np.median(matrix, axis=0)
        distances = np.abs(matrix - centre)
        spread = 1.48 * np.median(distances, axis=0)
        spread = np.where(spread > 0, spread, np.sqrt(np.square(distances).mean(axis=0)))
        waved = min(matrix.shape[1], _MOST_WAVED)
        frequencies = rng.normal(size=(waved, min(_WAVES, 20 * waved, len(matrix) // 16 + 1) // 2 + 1))
        scales = [NormalScale.fit(column) for column in matrix.T]
        order = np.arange(matrix.shape[1])
        return cls(
            scales, centre, np.where(spread > 0, spread, np.inf), order, frequencies * 1.2 / waved**0.5
        )

    def __call__(self, matrix: Array) -> ScaledRows:
        ranks = np.column_stack([self.scales[at](matrix[:, at]) for at in self.order])
        plain = ((matrix - self.centre) / self.spread)[:, self.order]
        return ScaledRows(ranks, plain.clip(-1e100, 1e100), self.frequencies)


def promising_first(sides: tuple[Side, Side], matrices: tuple[Array, Array]) -> tuple[Side, Side]:
    """Order each side's columns by their strongest relation, straight or curved, to one of the other side."""
    looks = []
    for side, matrix in zip(sides, matrices, strict=True):
        places = side(matrix[:4000]).ranks
        both = np.hstack([places, np.abs(places)])
        both -= both.mean(axis=0)
        looks.append(both / (np.linalg.norm(both, axis=0) + 1e-9))
    strengths = np.abs(looks[0].T @ looks[1]).reshape(2, matrices[0].shape[1], 2, -1).max(axis=(0, 2))
    first, second = (np.argsort(-strengths.max(axis=other), kind="stable") for other in (1, 0))
    return replace(sides[0], order=first), replace(sides[1], order=second)


Look = Callable[[ScaledRows], Array]


def ranks(columns: ScaledRows) -> Array:
    return columns.ranks


def plain(columns: ScaledRows) -> Array:
    return columns.plain.clip(-6, 6)


def curves(columns: ScaledRows) -> Array:
    """Each column bent on its own."""
    line = columns.ranks[:, :_MOST_CURVED]
    angles = np.pi * ndtr(line)
    return np.hstack([line, line**2 / 2, *(np.cos(turns * angles) / 2 for turns in (2, 3))])


def products(columns: ScaledRows) -> Array:
    """Any quadratic, whichever way the axes are turned."""
    line = plain(columns)[:, :_MOST_MULTIPLIED]
    first, second = np.triu_indices(line.shape[1])
    return np.hstack([line, line[:, first] * line[:, second] / 2])


def length(columns: ScaledRows) -> Array:
    """How far a row lies from the centre."""
    return np.log(np.square(columns.plain).mean(axis=1, keepdims=True) + 0.1)


def rank_length(columns: ScaledRows) -> Array:
    """The same by ranks alone, as if the tails were heavy."""
    return np.log(np.expm1(columns.ranks**2 / 3).mean(axis=1, keepdims=True) + 0.1)


def sizes(columns: ScaledRows) -> Array:
    """Curves of several lengths. Their best mix may rise with none, so those above are tried alone too."""
    squares = np.square(columns.ranks).mean(axis=1, keepdims=True)
    lengths = np.hstack([np.exp(length(columns)), np.exp(rank_length(columns)), squares + 0.1])
    return np.hstack([np.log(lengths), np.log1p(lengths), 1 / (lengths + 1)])


def scaled(columns: ScaledRows) -> Array:
    """Directions that may change with the distance from the centre."""
    line = columns.ranks[:, :_MOST_CURVED]
    size = np.square(columns.ranks).mean(axis=1, keepdims=True)
    return np.hstack([line, *(line * np.exp(-rate * size) for rate in (0.3, 0.8, 1.6))])


def waves(columns: ScaledRows) -> Array:
    """Random Fourier features, which can approach any smooth function of a few columns."""
    line = columns.ranks[:, :_MOST_WAVED]
    angles = line @ columns.frequencies
    return np.hstack([line, np.cos(angles) / 2, np.sin(angles) / 2])


PAIRS_OF_LOOKS: tuple[tuple[Look, Look], ...] = (
    (ranks, ranks),
    (plain, plain),
    (length, length),
    (rank_length, rank_length),
    (sizes, sizes),
    (curves, ranks),
    (ranks, curves),
    (ranks, sizes),
    (sizes, ranks),
    (curves, curves),
    (products, plain),
    (plain, products),
    (scaled, scaled),
    (waves, waves),
)
"""Of the code and of the label, the simplest first."""
