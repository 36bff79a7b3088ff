"""`Bettor`: the bets made so far, as plain arrays. Each step gives a new state and leaves the old one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from infobound.betting.stakes import Forecast
from infobound.betting.wealth import Bets, solve_bound, worst_case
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
    bets: Bets | None = None
    """The bets whose outcome depends on that law."""
    law: Array | None = None
    """Where the last search for that law ended."""

    def step(self, played: Round, stake: float, mix: float) -> Self:
        """Bet on one more block. Bets on likelihoods count toward the wealth once they are `settled`."""
        if stake <= 0:
            return self
        after = replace(
            self, rows=np.append(self.rows, played.counts.sum()), stakes=np.append(self.stakes, stake)
        )
        if played.labels is None:
            return replace(after, wealth=self.wealth + float(played.counts @ np.log1p(stake * played.values)))
        settings = (np.full(len(played.labels), value) for value in (stake, mix))
        bets = Bets(played.labels, played.values, played.counts, *settings)
        return replace(after, bets=bets if self.bets is None else self.bets + bets)

    def settled(self, tolerance: float = 1e-3) -> Self:
        """With the wealth found to within ``tolerance``, erring low."""
        if self.bets is None:
            return self
        wealth, law = worst_case(self.bets, self.stratum, self.law, tolerance)
        return replace(self, wealth=wealth, law=law)

    def evidence(self, level: float) -> float:
        """The log evidence that the truth is above ``level``."""
        return self.wealth - float(np.log1p(self.stakes * level) @ self.rows)

    def lower(self, delta: float, least: float = 0.0) -> float:
        """The level against which the evidence is just 1/δ, or ``least`` if that is larger."""
        return solve_bound(self.wealth + math.log(delta), self.rows, self.stakes, least)

    def to_arrays(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "bets" and value is not None}
        return own | {f"bets.{name}": value for name, value in (vars(self.bets) if self.bets else {}).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        bets = {name.removeprefix("bets."): value for name, value in arrays.items() if "." in name}
        own = {each.name: arrays[each.name] for each in fields(cls) if each.name in arrays}
        return replace(cls(**own), wealth=float(own["wealth"]), bets=Bets(**bets) if bets else None)
