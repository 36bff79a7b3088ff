"""A smooth law of ordered levels given a few scores: Gaussian on few rows, and of any shape on many."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from infobound.betting.forecasts import Tally
from infobound.data.checks import Array
from infobound.decoders.models.boldness import boldness
from infobound.decoders.quantisers import NormalScale, normal_places

_SCORE_WAVES = np.arange(2, 7)
_LEVEL_WAVES = np.arange(2, 7)
_PEAK_WIDTHS = np.array([0.1, 0.4])
_STIFFNESS = 3000.0
"""The precision of a coefficient that the rows give no reason to free."""
_GAUSSIAN_STIFFNESS = 4.0
_NEWTON_STEPS = 25
_BATCH = 8192


class _Basis(NamedTuple):
    columns: Array
    blocks: Array
    """Columns that are alike have one number, and their coefficients share a prior."""

    @classmethod
    def of(cls, blocks: list[Array]) -> Self:
        return cls(np.hstack(blocks), np.repeat(np.arange(len(blocks)), [each.shape[1] for each in blocks]))


def _curves(places: Array, waves: Array) -> list[Array]:
    """A line, a parabola and some waves over the ranks, of values on a normal scale."""
    line = places[:, None]
    return [line, (line**2 - 1) / 2**0.5, np.cos(np.pi * ndtr(line) * waves)]


def _score_basis(places: Array, leading: int) -> _Basis:
    own = [block for column in places.T[:leading] for block in _curves(column, _SCORE_WAVES)]
    others = places[:, leading:]
    blocks = [
        np.ones((len(places), 1)),
        *own,
        others,
        (others**2 - 1) / 2**0.5,
        places[:, :1] * places[:, 1:],
    ]
    return _Basis.of([block for block in blocks if block.size])


def _level_basis(shares: Array) -> _Basis:
    """A level that holds many rows, such as the zero of a loss, may also go its own way."""
    line, parabola, waves = _curves(normal_places(shares), _LEVEL_WAVES)
    blocks = [line, parabola, waves[:, : max(0, len(shares) - 3)]][: max(1, len(shares) - 1)]
    if len(shares) > 12:  # Where the spread varies much, some rows have a sharp peak in the middle.
        blocks.append(np.exp(-np.abs(line) / _PEAK_WIDTHS))
    if len(shares) > 3 and shares.max() > 3 * np.sort(shares)[-2]:
        blocks.append((shares == shares.max())[:, None].astype(np.float64))
    return _Basis.of(blocks)


def _laws(tilts: Array, by_level: Array, log_shares: Array, levels: Array) -> tuple[Array, Array]:
    """Each row's law, and the log of the probability of its own level."""
    odds = tilts @ by_level.T
    odds += log_shares
    odds -= odds.max(axis=1, keepdims=True)
    own = odds[np.arange(len(odds)), levels]
    np.exp(np.maximum(odds, -60, out=odds), out=odds)
    sums = odds.sum(axis=1)
    odds /= sums[:, None]
    return odds, own - np.log(sums)


@cache
def _pair_places(width: int) -> tuple[Array, Array, Array]:
    first, second = np.triu_indices(width)
    places = np.empty((width, width), np.int64)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places


def _pair_products(columns: Array) -> tuple[Array, Array]:
    """The product of each two columns, once, and where the product of columns i and j lies among those."""
    first, second, places = _pair_places(columns.shape[1])
    return columns[:, first] * columns[:, second], places


def _newton(curvature: Array, gradient: Array, precisions: Array, at: Array) -> tuple[Array, Array, float]:
    """The inverse curvature of the penalised likelihood, the step to its top, and the gain to expect."""
    covariance, slope = np.linalg.inv(curvature + np.diag(precisions)), gradient - precisions * at
    step = covariance @ slope
    return covariance, step, float(step @ slope / 2)


@dataclass(frozen=True)
class _Fit:
    """Penalised likelihood, by Newton's method. Each group of coefficients learns its own penalty."""

    by_row: _Basis
    by_level: _Basis
    log_shares: Array
    levels: Array
    counts: Array

    def laws(self, coefficients: Array) -> tuple[Array, float]:
        """With their log likelihood."""
        tilts = self.by_row.columns @ coefficients.reshape(len(self.by_row.blocks), -1)
        laws, own = _laws(tilts, self.by_level.columns, self.log_shares, self.levels)
        return laws, float(self.counts @ own)

    @property
    def gaussian(self) -> Array:
        """Marks the coefficients that a bivariate normal law needs."""
        return (self.by_row.blocks[:, None] + self.by_level.blocks <= 1).ravel()

    @property
    def lenient(self) -> Array:
        return np.where(self.gaussian, 1e-4, 1.0)

    def precisions(self, curvature: Array, pull: Array) -> Array:
        """MacKay's updates on the quadratic that stands for the likelihood, with a prior toward stiffness."""
        rows, levels = self.by_row.blocks[:, None], self.by_level.blocks
        gaussian = self.gaussian
        groups = np.where(gaussian, 0, (rows * (levels.max() + 1) + levels).ravel())
        slack = np.where(gaussian, 1 / _GAUSSIAN_STIFFNESS, 1 / _STIFFNESS)
        least = 1e-10 * (1 + curvature.trace())  # keeps the inverse finite where the scores fix the level
        precisions = self.lenient + least
        for _ in range(5):
            covariance = np.linalg.inv(curvature + np.diag(precisions))
            determined = np.bincount(groups, 1 - precisions * covariance.diagonal()).clip(0)
            precisions = (determined + 1)[groups] / (
                np.bincount(groups, (covariance @ pull) ** 2)[groups] + slack
            ) + least
        return precisions

    def run(self, coefficients: Array) -> tuple[Array, Array]:
        """The coefficients, and how each row's tilts would change if one such row were left out."""
        inputs, outputs, shape = self.by_row.columns, self.by_level.columns, coefficients.shape
        (input_pairs, input_at), (output_pairs, output_at) = _pair_products(inputs), _pair_products(outputs)
        input_pairs *= self.counts[:, None]
        flat, precisions, updates = coefficients.ravel(), self.lenient, 0
        laws, fit = self.laws(flat)
        small = 0.3 + 5e-4 * self.counts.sum()
        for _ in range(_NEWTON_STEPS):
            means = laws @ outputs
            gradient = (inputs.T @ (self.counts[:, None] * (outputs[self.levels] - means))).ravel()
            packed = input_pairs.T @ (laws @ output_pairs - _pair_products(means)[0])
            curvature = packed[input_at[:, None, :, None], output_at[None, :, None, :]].reshape(len(flat), -1)
            covariance, step, promised = _newton(curvature, gradient, precisions, flat)
            # Only near the top is the quadratic a safe guide to the penalties.
            if updates < 2 and promised < 20 * small + len(flat):
                precisions, updates = self.precisions(curvature, gradient + curvature @ flat), updates + 1
                covariance, step, promised = _newton(curvature, gradient, precisions, flat)
            for shrink in 0.4 ** np.arange(10):
                moved = flat + shrink * step
                tried, tried_fit = self.laws(moved)
                if tried_fit - precisions @ moved**2 / 2 >= fit - precisions @ flat**2 / 2:
                    flat, laws, fit = moved, tried, tried_fit
                    break
            else:
                break
            if promised < small:
                break
        surprises = outputs[self.levels] - laws @ outputs
        blocks = covariance.reshape(*shape, *shape).transpose(0, 2, 1, 3)
        folded = np.zeros((input_pairs.shape[1], shape[1] ** 2))
        np.add.at(folded, input_at.ravel(), blocks.reshape(shape[0] ** 2, -1))
        leverages = (input_pairs @ folded).reshape(-1, shape[1], shape[1]) / self.counts[:, None, None]
        return flat.reshape(shape), -np.einsum("rij,rj->ri", leverages, surprises)


def _gaussian_start(fit: _Fit) -> Array:
    """The coefficients of a bivariate normal law, with the correlation of the first score and the level."""
    score, place = fit.by_row.columns[:, 1], fit.by_level.columns[fit.levels, 0]
    slope = np.clip(fit.counts @ (score * place) / (fit.counts @ score**2 + 1), -1, 1)
    noise = (fit.counts @ (place - slope * score) ** 2 + 1) / (fit.counts.sum() + 1)
    coefficients = np.zeros((len(fit.by_row.blocks), len(fit.by_level.blocks)))
    coefficients[1, 0] = slope / noise
    coefficients[0, 1:2] = min(0, 1 - 1 / noise) / 2**0.5
    return coefficients


@dataclass(frozen=True)
class SmoothLaw:
    """q(level | scores) ∝ share(level) · exp(curves of the scores · coefficients · curves of the level).

    Scores and levels enter by their ranks alone. The first ``leading`` scores get more curves than the rest.
    """

    scales: list[NormalScale]
    leading: int
    shares: Array
    coefficients: Array

    @classmethod
    def fit(
        cls,
        scores: Array,
        leading: int,
        levels: Array,
        size: int,
        tally: Tally,
        start: Self | None = None,
        bold: bool = False,
    ) -> tuple[Self, Array]:
        """A law of ``size`` levels, and about the likelihood that each row would have if it were left out.

        Every entry of ``tally`` must have some mass. ``start`` is an earlier fit, and only saves time.
        """
        unit = tally.squares.sum() / tally.mass.sum()
        counts = tally.mass / unit
        scales = [NormalScale.fit(column, counts) for column in scores.T]
        shares = (np.bincount(levels, counts, size) + 0.5) / (counts.sum() + size / 2)
        by_row = _score_basis(_placed(scales, scores), leading)
        fit = _Fit(by_row, _level_basis(shares), np.log(shares), levels, counts)
        first = _gaussian_start(fit)
        if start is not None and start.coefficients.shape == first.shape:
            first = start.coefficients
        coefficients, changes = fit.run(first.copy())
        if bold:
            slope = coefficients[1, 0]
            power = boldness(abs(slope))
            coefficients[1, 0], changes = power * slope, power * changes
            coefficients[0, 1:2] -= (power**2 - 1) * slope**2 / 2**0.5  # keeps the levels' shares
        tilts = by_row.columns @ coefficients + changes * (tally.squares / tally.mass / unit)[:, None]
        left_out = np.exp(_laws(tilts, fit.by_level.columns, fit.log_shares, levels)[1])
        return cls(scales, leading, shares, coefficients), left_out

    def likelihoods(self, scores: Array, levels: Array) -> Array:
        by_level, result = _level_basis(self.shares).columns, np.empty(len(levels))
        for start in range(0, len(levels), _BATCH):
            rows = slice(start, start + _BATCH)
            tilts = _score_basis(_placed(self.scales, scores[rows]), self.leading).columns @ self.coefficients
            result[rows] = np.exp(_laws(tilts, by_level, np.log(self.shares), levels[rows])[1])
        return result


def _placed(scales: list[NormalScale], scores: Array) -> Array:
    return np.column_stack([scale(column) for scale, column in zip(scales, scores.T, strict=True)])
