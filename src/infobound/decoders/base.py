"""`Plan`: a decoder that was chosen on the pilot rows, and how it meets the test rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Forecast
from infobound.betting.games import Game
from infobound.data.checks import Array
from infobound.decoders.quantisers import Quantiser
from infobound.decoders.targets import Target


def _with_strata(t: pd.DataFrame, strata: Array | None) -> pd.DataFrame:
    if strata is None:
        return t
    t = t.set_axis([f"t{position}" for position in range(t.shape[1])], axis=1)
    return t.assign(stratum=pd.Categorical(strata))


@dataclass(frozen=True)
class Sequenced:
    """The pilot rows, in the order in which the plan saw them, and then the test rows."""

    t: pd.DataFrame
    y: Array
    pilot: int
    strata: Array | None = None
    weights: Array | None = None

    @property
    def inputs(self) -> pd.DataFrame:
        """What a model reads: the code, and the stratum if there is one."""
        return _with_strata(self.t, self.strata)


@dataclass(frozen=True)
class Plan(ABC):
    quantiser: Quantiser
    """Turns the label into the levels that are decoded."""
    ratios: Array
    """q(y|t)/p(y) for each pilot row, from a decoder that did not see it."""
    forecast: Forecast
    conclusive: bool = field(default=False, kw_only=True)
    """Whether so little is left to gain that no further decoder is worth trying."""

    @property
    def merit(self) -> float:
        """The plan with the most is chosen."""
        return self.forecast.estimate

    @abstractmethod
    def likelihoods(self, rows: Sequenced) -> Array:
        """q(level | t) for each test row, from the decoder as the pilot rows left it."""

    @abstractmethod
    def game(self, rows: Sequenced) -> Game:
        """Here the decoder may go on learning from the test rows that were already bet on."""


@dataclass(frozen=True)
class ColumnPlan(Plan):
    """Of a single column. It can also bet on rows that are given as counts."""

    @abstractmethod
    def counted_game(
        self, values: Array, y: Array, pilot: Array, total: Array, rng: np.random.Generator
    ) -> Game:
        """Of the ``total[i]`` rows with ``values[i]`` and ``y[i]``, the plan saw ``pilot[i]``."""


@dataclass(frozen=True)
class Problem:
    """The pilot rows of a code and a label. It holds no test row."""

    t: pd.DataFrame
    target: Target
    test_rows: int
    solve: Callable[["Problem"], Plan]
    """Chooses among all decoders, for one that turns this problem into another."""
    turned: bool = False
    """Whether this is such a problem, which is then not turned again."""

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """What a model reads: the code, and the stratum if there is one."""
        return _with_strata(self.t, self.target.strata)


Decoder = Callable[[Problem, Plan | None], list[Plan]]
"""The plans that a kind of decoder offers, if any, given the best plan so far."""
