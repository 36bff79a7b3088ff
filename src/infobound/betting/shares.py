"""The paired test that a code keeps a share of what a baseline extracts. docs/method.md has the proof.

A row scores ln q(Y|T) − ρ ln m(Y|X) − (1 − ρ) ln p(Y). Both models err on the same rows, so the score
varies about as much as the information that the code loses, and not as the information that it keeps.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from infobound.betting.bettor import Bettor, Round
from infobound.betting.forecasts import MAX_LOSS, Forecast, Outlook, Tally
from infobound.betting.games import Evidence, Game, cut
from infobound.betting.wealth import highest_refuted
from infobound.data.checks import Array, value_codes

_MIXES = np.array([1e-4, 1e-3, 3e-3, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 0.9])
_RUNGS = (8, 4, 2.5, 1.7, 1.3)
"""Shares below the one asked for, as multiples of the loss that it allows."""


@dataclass(frozen=True)
class Envelope:
    """How far the baseline can outdo a decoder, for each code (row) and label (column).

    Both tables must hold for every possible input, and not only for the rows at hand.
    """

    floors: Array
    """The decoder's q(y|t) is at least this."""
    ceilings: Array
    """The baseline's m(y|x) is at most this."""

    @classmethod
    def unknown(cls, labels: int) -> Self:
        return cls(np.zeros((1, labels)), np.ones((1, labels)))

    @cached_property
    def cautious(self) -> Array:
        """A decoder that the baseline can outdo only a little. Some of it is mixed into the real one."""
        return self.ceilings / self.ceilings.sum(axis=1, keepdims=True)

    @cached_property
    def _logs(self) -> tuple[Array, Array]:
        mixed = (1 - _MIXES[:, None]) * self.floors.ravel() + _MIXES[:, None] * self.cautious.ravel()
        return np.log(self.ceilings.ravel()), np.log(mixed)

    def depths(self, share: float) -> Array:
        """For each mix, a depth that keeps every bet both positive and convex in p."""
        ceilings, mixed = self._logs
        deepest = (share * ceilings - mixed).max(axis=1)
        return np.maximum(np.maximum(deepest, MAX_LOSS * (deepest + 1 - share)), 0.01)


@dataclass(frozen=True)
class PairedRows:
    """Each row's label, and the probability of that label under the two models."""

    labels: Array
    decoder: Array
    baseline: Array
    """Never zero."""
    codes: Array | int = 0
    """The row of the envelope that applies."""
    weights: Array | None = None

    def distinct(self) -> tuple["PairedRows", Tally]:
        """Tables of counts give few different rows, and these are much quicker to go over."""
        tally = Tally.of_rows(len(self.labels), self.weights)
        if len(self.labels) < 2000 or len(np.unique(self.baseline[:400])) > 200:
            return self, tally
        keys = self.labels + np.sqrt(2) * self.decoder + np.pi * self.baseline + np.e * self.codes
        index = value_codes(keys)
        at = np.empty(index.max() + 1, np.int64)
        at[index] = np.arange(len(index))
        codes = self.codes if isinstance(self.codes, int) else self.codes[at]
        return PairedRows(self.labels[at], self.decoder[at], self.baseline[at], codes), tally.merged(index)

    def log_decoder(self, envelope: Envelope, mix: Array | float) -> Array:
        return np.log((1 - mix) * self.decoder + mix * envelope.cautious[self.codes, self.labels])


@dataclass(frozen=True)
class ShareOutlook(Outlook):
    """For each mix, the moments of the decoder's gain over the base rate, and of the baseline's."""

    envelope: Envelope
    kept: Array
    full: float
    covariances: tuple[Array, Array, float]
    """Of the two gains: the decoder's variance, their covariance and the baseline's variance."""
    rows: float
    mean_weight: float
    least: float = 0.0
    _supported: dict[tuple[float, float, float], float] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, paired: PairedRows, envelope: Envelope) -> Self:
        """From held-out rows."""
        paired, (mass, squares, rows) = paired.distinct()
        total = max(float(mass.sum()), 1e-6)
        base_rate = np.log(np.maximum(np.bincount(paired.labels, mass) / total, 1e-12))[paired.labels]
        kept, full = (
            paired.log_decoder(envelope, _MIXES[:, None]) - base_rate,
            np.log(paired.baseline) - base_rate,
        )
        means, mean, scale = kept @ mass / total, float(full @ mass / total), squares * rows / total**2
        kept, full = kept - means[:, None], full - mean
        covariances = kept**2 @ scale, (kept * full) @ scale, float(full**2 @ scale)
        return cls(envelope, means, mean, covariances, max(rows, 1), total / max(rows, 1))

    def at(self, share: float) -> Forecast:
        """Of the paired score, whose mean is positive if the share is kept."""
        own, between, baseline = self.covariances
        variances = np.maximum(own - 2 * share * between + share**2 * baseline, 0)
        means, depths = self.kept - share * self.full, self.envelope.depths(share)
        return Forecast.of_moments(_MIXES, depths, means, variances, self.rows, self.mean_weight)

    @property
    def information(self) -> float:
        """What the decoder extracts, in nats."""
        return max(0.0, float(self.kept.max()))

    @property
    def estimate(self) -> float:
        return self.information / self.full if self.full > 1e-9 else 0.0

    @property
    def spread(self) -> float:
        return self.at(min(self.estimate, 1)).spread / max(self.full, 1e-9)

    @property
    def evident(self) -> bool:
        return self.information > 0 and self.full > 2 * math.sqrt(self.covariances[2] / self.rows) + 1e-9

    def supported(self, rows: float, delta: float, power: float = 0.8) -> float:
        def excess(share: float) -> float:
            return 1e3 * float(self.at(share).bounds(rows, delta, power).max()) / max(self.full, 1e-9)

        if (rows, delta, power) not in self._supported:
            self._supported[rows, delta, power] = (
                highest_refuted(excess, 0, 1, 1e-4) if self.full > 0 else 0.0
            )
        return self._supported[rows, delta, power]

    def merit(self, rows: float, delta: float) -> float:
        """A finer code may keep no more and still be easier to certify. The estimate settles ties."""
        return self.supported(rows, delta, power=0.5) + 1e-3 * self.estimate


class _PairedGame(Game):
    """Rows that score offset − slope · ln p(label), against the level 0."""

    def __init__(self, paired: PairedRows, offsets: Array, slope: float, forecast: Forecast) -> None:
        self.paired, self.offsets, self.slope, self.forecast = paired, offsets, slope, forecast
        self.pilot, self.total = 0, len(offsets)

    def block(self, rows: slice) -> Round:
        labels, weights = self.paired.labels[rows], cut(self.paired.weights, rows)
        ones = np.ones(len(labels))
        return Round(self.forecast, ones, ones, labels, weights, self.offsets[rows], self.slope)

    def rounds(self, edges: Array) -> Iterator[Round]:
        return (self.block(slice(start, stop)) for start, stop in pairwise(edges))

    def overall(self) -> Forecast:
        return self.forecast


def knows_something(known: PairedRows, tested: PairedRows, least: float, excess: float) -> Game:
    """The game against "the baseline extracts nothing".

    Its probabilities are at least ``least``, and sum over the labels to at most 1 + ``excess``.
    """
    outlook = ShareOutlook.of(known, Envelope.unknown(int(known.labels.max()) + 1))
    depth = np.array([MAX_LOSS - math.log(least / (1 + excess))])
    moments = np.array([outlook.full]), np.array([outlook.covariances[2]]), outlook.rows, outlook.mean_weight
    forecast = Forecast.of_moments(np.zeros(1), depth, *moments)
    return _PairedGame(tested, np.log(tested.baseline / (1 + excess)), 1.0, forecast)


@dataclass(frozen=True)
class ShareEvidence(Evidence):
    """About I(T;Y)/J, which means something only if the baseline's J is positive."""

    tested: PairedRows
    outlook: ShareOutlook

    def _mix(self, share: float, delta: float) -> int:
        return int(self.outlook.at(share).bounds(max(len(self.tested.labels), 1), delta).argmax())

    def _game(self, share: float, mix: int) -> _PairedGame:
        every = self.outlook.at(share)
        chosen = {name: getattr(every, name)[mix : mix + 1] for name in ("depths", "means", "variances")}
        decoder = self.tested.log_decoder(self.outlook.envelope, _MIXES[mix])
        offsets = decoder - share * np.log(self.tested.baseline)
        return _PairedGame(self.tested, offsets, 1 - share, replace(every, mixes=np.zeros(1), **chosen))

    def passes(self, floor: float, delta: float) -> bool:
        return self._game(floor, self._mix(floor, delta)).passes(0.0, delta)

    def p_value(self, floor: float) -> float:
        return self._game(floor, self._mix(floor, 0.01)).p_value(0.0)

    def reach(self, floor: float, delta: float) -> float:
        """Rising shares are tested in turn up to the first failure, so each may use all of δ."""
        rungs = [round(1 - multiple * max(1 - floor, 0.01), 3) for multiple in _RUNGS]
        reached = 0.0
        for share in [*([rung for rung in rungs if rung >= 0.2] or [floor / 2]), floor]:
            if not self.passes(share, delta):
                break
            reached = share
        return reached

    def lower(self, delta: float) -> float:
        """With one stake the evidence is concave in the share: if two are refuted, so are all between."""
        rows = max(len(self.tested.labels), 1)
        expected = self.outlook.supported(rows, delta, power=0.5)
        start = max(
            0.0, min(expected - 0.1, 2 * self.outlook.supported(rows, delta, power=0.9999) - expected)
        )
        mix = self._mix(expected, delta)
        forecast, deepest = self.outlook.at(expected), self.outlook.envelope.depths(start)[mix]
        stake = math.sqrt(-2 * math.log(delta) / (rows * forecast.variances[mix])) / forecast.mean_weight

        def excess(share: float) -> float:
            played = self._game(share, mix).block(slice(None))
            return Bettor().step(played, min(stake, MAX_LOSS / deepest), 0.0).settled().wealth + math.log(
                delta
            )

        return highest_refuted(excess, start, 1.0, 5e-4) if excess(start) >= 0 else 0.0
