"""A smooth law of ordered levels given a few scores: Gaussian on few rows, and of any shape on many.

Arrays hold the table's rows along their last axis: sums over a few levels are several times quicker that way.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import ndtr

from infobound.betting.forecasts import Tally
from infobound.data.checks import Array
from infobound.decoders.models.boldness import boldness
from infobound.decoders.quantisers import NormalScale, normal_places

_WAVES = np.arange(2, 7)[:, None]
_PEAK_WIDTHS = np.array([[0.1], [0.4]])
_STIFFNESS = 3000.0
"""The precision of a coefficient that the rows give no reason to free."""
_GAUSSIAN_STIFFNESS = 4.0
_NEWTON_STEPS = 25
_BATCH = 2048


class _Basis(NamedTuple):
    curves: Array
    """[curve, row or level]"""
    blocks: Array
    """Curves that are alike have one number, and their coefficients share a prior."""

    @classmethod
    def of(cls, blocks: list[Array]) -> Self:
        return cls(np.concatenate(blocks), np.arange(len(blocks)).repeat([len(each) for each in blocks]))


def _curves(places: Array) -> Array:
    """A line, a parabola and some waves over the ranks, of values on a normal scale."""
    return np.concatenate([[places, (places**2 - 1) / 2**0.5], np.cos(np.pi * ndtr(places) * _WAVES)])


@dataclass(frozen=True)
class _Scores:
    """Turns scores into curves. The first few scores get more curves than the rest."""

    scales: list[NormalScale]
    leading: list[Array]
    """For each of those first scores, its curves in each bin of its scale."""

    @classmethod
    def fit(cls, scores: Array, leading: int, counts: Array) -> Self:
        scales = [NormalScale.fit(column, counts) for column in scores.T]
        return cls(scales, [_curves(scale.places) for scale in scales[:leading]])

    def basis(self, scores: Array) -> _Basis:
        bins = [scale.bins(column) for scale, column in zip(self.scales, scores.T, strict=True)]
        blocks = [np.ones((1, len(scores)))]
        for curves, at in zip(self.leading, bins, strict=False):
            own = curves.take(at, axis=1)
            blocks += [own[:1], own[1:2], own[2:]]
        if len(bins) > 1:
            places = np.array([scale.places[at] for scale, at in zip(self.scales, bins, strict=True)])
            others = places[len(self.leading) :]
            blocks += [others, (others**2 - 1) / 2**0.5, places[:1] * places[1:]]
        return _Basis.of([block for block in blocks if len(block)])


def _level_basis(shares: Array) -> _Basis:
    """A level that holds many rows, such as the zero of a loss, may also go its own way."""
    curves = _curves(normal_places(shares))
    blocks = [curves[:1], curves[1:2], curves[2 : len(shares) - 1]][: max(1, len(shares) - 1)]
    if len(shares) > 12:  # Where the spread varies much, some rows have a sharp peak in the middle.
        blocks.append(np.exp(-np.abs(curves[0]) / _PEAK_WIDTHS))
    if len(shares) > 3 and shares.max() > 3 * np.sort(shares)[-2]:
        blocks.append((shares == shares.max())[None].astype(np.float64))
    return _Basis.of(blocks)


def _laws(tilts: Array, by_level: Array, log_shares: Array, levels: Array) -> tuple[Array, Array]:
    """Each row's law, and the log of the probability of its own level."""
    odds = by_level.T @ tilts
    odds += log_shares[:, None]
    odds -= odds.max(axis=0)
    own = odds.take(levels * len(levels) + np.arange(len(levels)))
    np.exp(np.maximum(odds, -60, out=odds), out=odds)
    sums = odds.sum(axis=0)
    odds *= 1 / sums
    return odds, own - np.log(sums)


@cache
def _pair_places(width: int) -> tuple[Array, Array, Array]:
    first, second = np.triu_indices(width)
    places = np.empty((width, width), np.int64)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places


def _pair_products(curves: Array) -> tuple[Array, Array]:
    """The product of each two curves, once, and where the product of curves i and j lies among those."""
    first, second, places = _pair_places(len(curves))
    products = curves.take(first, axis=0)
    products *= curves.take(second, axis=0)
    return products, places


def _covariance_root(curvature: Array, precisions: Array) -> Array:
    """A matrix R for which RᵀR is the inverse curvature of the penalised likelihood."""
    lower, failed = dpotrf(curvature + np.diag(precisions), lower=True)
    if failed:  # Rounding has left the curvature a hair short of positive.
        return _covariance_root(curvature, 2 * precisions + 1e-9 * abs(curvature.trace()))
    return np.asarray(dtrtri(lower, lower=True, overwrite_c=True)[0])


def _newton(curvature: Array, gradient: Array, precisions: Array, at: Array) -> tuple[Array, Array, float]:
    """The `_covariance_root`, the step to the top of the penalised likelihood, and the gain to expect."""
    root = _covariance_root(curvature, precisions)
    whitened = root @ (gradient - precisions * at)
    return root, whitened @ root, float(whitened @ whitened / 2)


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
        tilts = coefficients.reshape(len(self.by_row.blocks), -1).T @ self.by_row.curves
        laws, own = _laws(tilts, self.by_level.curves, self.log_shares, self.levels)
        return laws, float(self.counts @ own)

    @cached_property
    def gaussian(self) -> Array:
        """Marks the coefficients that a bivariate normal law needs."""
        return (self.by_row.blocks[:, None] + self.by_level.blocks <= 1).ravel()

    @cached_property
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
            root = _covariance_root(curvature, precisions)
            determined = np.maximum(np.bincount(groups, 1 - precisions * np.vecdot(root.T, root.T)), 0)
            sizes = np.bincount(groups, (root @ pull @ root) ** 2)
            precisions = (determined + 1)[groups] / (sizes[groups] + slack) + least
        return precisions

    def run(self, coefficients: Array) -> tuple[Array, Array]:
        """The coefficients, and how each row's tilts would change if one such row were left out."""
        inputs, outputs, shape = self.by_row.curves, self.by_level.curves, coefficients.shape
        (input_pairs, input_at), (output_pairs, output_at) = _pair_products(inputs), _pair_products(outputs)
        input_pairs *= self.counts
        observed = outputs.take(self.levels, axis=1)
        flat, precisions, updates = coefficients.ravel(), self.lenient, 0
        laws, fit = self.laws(flat)
        small = 0.3 + 5e-4 * self.counts.sum()
        for _ in range(_NEWTON_STEPS):
            means = outputs @ laws
            gradient = (inputs @ (self.counts * (observed - means)).T).ravel()
            packed = input_pairs @ (output_pairs @ laws - _pair_products(means)[0]).T
            curvature = packed[input_at[:, None, :, None], output_at[None, :, None, :]].reshape(len(flat), -1)
            root, step, promised = _newton(curvature, gradient, precisions, flat)
            # Only near the top is the quadratic a safe guide to the penalties.
            if updates < 2 and promised < 20 * small + len(flat):
                precisions, updates = self.precisions(curvature, gradient + curvature @ flat), updates + 1
                root, step, promised = _newton(curvature, gradient, precisions, flat)
            for shrunk in range(10):
                moved = flat + 0.4**shrunk * step
                tried, tried_fit = self.laws(moved)
                if tried_fit - precisions @ moved**2 / 2 >= fit - precisions @ flat**2 / 2:
                    flat, laws, fit = moved, tried, tried_fit
                    break
            else:
                break
            if promised < small:
                break
        blocks = (root.T @ root).reshape(*shape, *shape).transpose(0, 2, 1, 3)
        folded = (blocks + blocks.swapaxes(0, 1))[_pair_places(shape[0])[:2]].reshape(len(input_pairs), -1)
        folded[input_at.diagonal()] /= 2
        leverages = (folded.T @ input_pairs).reshape(shape[1], shape[1], -1)
        surprises = (observed - outputs @ laws) / self.counts
        return flat.reshape(shape), -np.einsum("ijr,jr->ir", leverages, surprises)


def _gaussian_start(fit: _Fit) -> Array:
    """The coefficients of a bivariate normal law, with the correlation of the first score and the level."""
    score, place = fit.by_row.curves[1], fit.by_level.curves[0, fit.levels]
    slope = min(max(fit.counts @ (score * place) / (fit.counts @ score**2 + 1), -1), 1)
    noise = (fit.counts @ (place - slope * score) ** 2 + 1) / (fit.counts.sum() + 1)
    coefficients = np.zeros((len(fit.by_row.blocks), len(fit.by_level.blocks)))
    coefficients[1, 0] = slope / noise
    coefficients[0, 1:2] = min(0, 1 - 1 / noise) / 2**0.5
    return coefficients


@dataclass(frozen=True)
class SmoothLaw:
    """q(level | scores) ∝ share(level) · exp(curves of the scores · coefficients · curves of the level).

    Scores and levels enter by their ranks alone.
    """

    scores: _Scores
    by_level: Array
    log_shares: Array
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

        The first ``leading`` scores get more curves than the rest. Every entry of ``tally`` must have some
        mass. ``start`` is an earlier fit, and only saves time.
        """
        unit = tally.squares.sum() / tally.mass.sum()
        counts = tally.mass / unit
        reader = _Scores.fit(scores, leading, counts)
        shares = (np.bincount(levels, counts, size) + 0.5) / (counts.sum() + size / 2)
        fit = _Fit(reader.basis(scores), _level_basis(shares), np.log(shares), levels, counts)
        first = _gaussian_start(fit)
        if start is not None and start.coefficients.shape == first.shape:
            first = start.coefficients
        coefficients, changes = fit.run(first.copy())
        if bold:
            slope = coefficients[1, 0]
            power = boldness(abs(slope))
            coefficients[1, 0], changes = power * slope, power * changes
            coefficients[0, 1:2] -= (power**2 - 1) * slope**2 / 2**0.5  # keeps the levels' shares
        tilts = coefficients.T @ fit.by_row.curves + changes * (tally.squares / tally.mass / unit)
        left_out = np.exp(_laws(tilts, fit.by_level.curves, fit.log_shares, levels)[1])
        return cls(reader, fit.by_level.curves, fit.log_shares, coefficients), left_out

    def likelihoods(self, scores: Array, levels: Array) -> Array:
        result = np.empty(len(levels))
        for start in range(0, len(levels), _BATCH):
            rows = slice(start, start + _BATCH)
            tilts = self.coefficients.T @ self.scores.basis(scores[rows]).curves
            result[rows] = np.exp(_laws(tilts, self.by_level, self.log_shares, levels[rows])[1])
        return result
