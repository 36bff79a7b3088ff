"""`Plan`: a decoder that was chosen on the pilot rows, and how it meets the test rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import pandas as pd

from infobound.betting.forecasts import Forecast
from infobound.betting.games import Game
from infobound.data.checks import Array
from infobound.decoders.quantisers import Quantiser


@dataclass(frozen=True)
class Sequenced:
    """The pilot rows, in the order in which the plan saw them, and then the test rows."""

    t: pd.DataFrame
    y: Array
    pilot: int
    strata: Array | None = None
    weights: Array | None = None


@dataclass(frozen=True)
class Plan(ABC):
    quantiser: Quantiser
    """Turns the label into the levels that are decoded."""
    ratios: Array
    """q(y|t)/p(y) for each pilot row, from a decoder that did not see it."""
    forecast: Forecast

    @abstractmethod
    def likelihoods(self, rows: Sequenced) -> Array:
        """q(level | t) for each test row, from the decoder as the pilot rows left it."""

    @abstractmethod
    def game(self, rows: Sequenced) -> Game:
        """Here the decoder may go on learning from the test rows that were already bet on."""
