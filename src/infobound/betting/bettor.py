"""`Bettor`: the bets made so far, as plain arrays. Each step gives a new state and leaves the old one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from infobound.betting.forecasts import Forecast
from infobound.betting.wealth import Bets, highest_refuted, solve_bound, worst_case
from infobound.data.checks import Array


@dataclass(frozen=True)
class Round:
    """One block of rows: a forecast from the rows before it, then its outcomes."""

    forecast: Forecast
    values: Array
    """Likelihoods q(y|t) of the ``labels``; without labels, the scores themselves."""
    counts: Array
    """How many rows had each outcome."""
    labels: Array | None = None
    weights: Array | None = None
    """Sampling weights between 0 and 1. They scale a bet, and must never be passed as ``counts``."""
    offsets: Array | float = 0.0
    slope: float = 1.0
    """A labelled row scores offset + slope · ln(its likelihood ratio)."""

    def bets(self, stake: float, mix: float) -> Bets:
        size = len(self.values)
        if self.labels is None:  # a plain score is an offset, with nothing that depends on a law
            return replace(self, labels=np.zeros(size, np.int64), offsets=self.values, slope=0.0).bets(
                stake, mix
            )
        stakes, mixes, offsets, slopes = np.array([[stake], [mix], [0], [self.slope]]).repeat(size, axis=1)
        return Bets(self.labels, self.values, self.counts, stakes, mixes, offsets + self.offsets, slopes)


@dataclass(frozen=True)
class Bettor:
    """``Bettor()`` has made no bet yet."""

    stratum: Array | None = None
    """Of each label, if the labels' probabilities sum to one within each stratum."""
    rows: Array = field(default_factory=partial(np.zeros, 0))
    """Of each block."""
    stakes: Array = field(default_factory=partial(np.zeros, 0))
    wealth: float = 0.0
    """The log wealth, at the least favourable law of the label if there is one to be found."""
    bets: tuple[Bets, ...] = ()
    """The bets whose outcome depends on that law or, through their ``weights``, on the level."""
    weights: Array | None = None
    law: Array | None = None
    """Where the last search for that law ended."""

    def step(self, played: Round, stake: float, mix: float) -> Self:
        """Bet on one more block. Any ``bets`` count toward the wealth only once they are `settled`."""
        if stake <= 0 or len(played.values) == 0:
            return self
        rows, stakes = (
            np.array([*self.rows.tolist(), played.counts.sum()]),
            np.array([*self.stakes.tolist(), stake]),
        )
        if played.labels is None and played.weights is None:
            wealth = self.wealth + float(played.counts @ np.log1p(stake * played.values))
            return type(self)(self.stratum, rows, stakes, wealth, self.bets, self.weights, self.law)
        weights = played.weights if self.weights is None else np.append(self.weights, played.weights)  # type: ignore[arg-type]
        bets = (*self.bets, played.bets(stake, mix))
        return type(self)(self.stratum, rows, stakes, self.wealth, bets, weights, self.law)

    def hoped(self, level: float) -> float:
        """The most that the last step can have added to the log wealth: its worth at the last law found."""
        last = self.bets[-1]
        weights = None if self.weights is None else self.weights[-len(last.labels) :]
        return math.inf if self.law is None else last.weighted(weights, level).total(self.law)

    def settled(self, level: float = 0.0, tolerance: float = 1e-3) -> Self:
        """With the wealth found to within ``tolerance``, erring low. With weights it holds for one level."""
        if not self.bets:
            return self
        bets = Bets.joined(self.bets) if len(self.bets) > 1 else self.bets[0]
        wealth, law = worst_case(bets.weighted(self.weights, level), self.stratum, self.law, tolerance)
        return replace(self, wealth=wealth, bets=(bets,), law=law)

    def evidence(self, level: float) -> float:
        """The log evidence that the truth is above the level at which the bets were settled."""
        return self.wealth - float(np.log1p(self.stakes * level) @ self.rows)

    def lower(self, delta: float, least: float = 0.0) -> float:
        """The level against which the evidence is just 1/δ, or ``least`` if that is larger."""
        if self.weights is None:
            return solve_bound(self.settled().wealth + math.log(delta), self.rows, self.stakes, least)

        def excess(level: float) -> float:
            return self.settled(level).evidence(level) + math.log(delta)

        span = 0.01 / self.stakes.max()
        while excess(least + span) >= 0:
            span *= 4
        return highest_refuted(excess, least, least + span, 1e-5 * span)

    def to_arrays(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "bets" and value is not None}
        return own | {
            f"bets.{name}": value
            for name, value in (vars(Bets.joined(self.bets)) if self.bets else {}).items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        bets = {name.removeprefix("bets."): value for name, value in arrays.items() if "." in name}
        own = {each.name: arrays[each.name] for each in fields(cls) if each.name in arrays}
        return replace(cls(**own), wealth=float(own["wealth"]), bets=(Bets(**bets),) if bets else ())
