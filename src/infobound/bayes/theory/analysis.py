"""What the information bounds say about a tempered posterior when the truth is known."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from infobound.bayes.certificates.base import strict
from infobound.bayes.theory.inequalities import hellinger_bound, posterior_rate, renyi_bound
from infobound.data.errors import InputError
from infobound.measures.plugin import as_weights, information
from infobound.measures.units import nats_per
from infobound.results.base import Result
from infobound.results.page import Section


def estimator_information(samples: Any, posteriors: Any, *, unit: str = "nats") -> float:
    """I(θ̂;S) for finitely many samples: their probabilities, and for each a row with the law of θ̂.

    A sufficient statistic can stand for the sample. For continuous parameters see `GaussianLocation` and
    `QuadratureModel`.
    """
    chances, laws = as_weights(samples, "samples", 1), as_weights(posteriors, "posteriors", 2)
    if len(laws) != len(chances) or not laws.any(axis=1).all():
        raise InputError(
            f"posteriors must have a row of probabilities for each of the {len(chances):,} samples."
        )
    return information(laws * (chances / laws.sum(axis=1))[:, None]) / nats_per(unit)


def largest(function: Callable[[float], float], low: float, high: float) -> float:
    """The maximum of a smooth function of β between ``low`` and ``high``: a scan in log β, then a polish."""
    grid = np.arange(math.log(low), math.log(high), 0.25)
    values = [function(math.exp(point)) for point in grid]
    best = int(np.argmax(values))
    around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    polished = minimize_scalar(lambda point: -function(math.exp(point)), bounds=around, method="bounded")
    return max(values[best], -float(polished.fun))


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """Means over the sample and over θ drawn from the posterior, in nats, and the poster's bounds on them.

    The order of every Rényi divergence is the temperature α.
    """

    title = "Analysis"
    n: int
    temperature: float
    method: str
    information: float
    """I(θ̂;S)."""
    prior_kl: float
    """E KL(ρ̂‖π), which is at least the information."""
    log_ratio: float
    """E LR, with LR = (ℓ(θ₀) − ℓ(θ))/n."""
    renyi: float
    """E D_α(P_θ‖P₀)."""
    squared_hellinger: float
    kl: float
    """E KL(P₀‖P_θ)."""
    ratio: float
    """c_α, the least c with KL ≤ c D_α throughout the model."""
    dimension: float
    """Catoni's d; for a variational posterior, the corrected d′."""
    variational: bool = False

    @property
    def renyi_bound(self) -> float:
        return renyi_bound(self.log_ratio, self.information, self.n, order=self.temperature)

    @property
    def pac_bayes_bound(self) -> float:
        return renyi_bound(self.log_ratio, self.prior_kl, self.n, order=self.temperature)

    @property
    def hellinger_bound(self) -> float:
        return hellinger_bound(self.log_ratio, self.information, self.n)

    @property
    def poster_rate(self) -> float:
        return posterior_rate(self.ratio, self.dimension, self.n, temperature=self.temperature, sharp=False)

    @property
    def rate(self) -> float:
        """The sharper rate, which is proved for the exact posterior only; else the poster's."""
        return posterior_rate(
            self.ratio, self.dimension, self.n, temperature=self.temperature, sharp=not self.variational
        )

    def _table(self) -> list[dict[str, Any]]:
        rows = [
            ("Rényi divergence", self.renyi, "by information", self.renyi_bound),
            ("Rényi divergence", self.renyi, "by PAC-Bayes", self.pac_bayes_bound),
            ("squared Hellinger distance", self.squared_hellinger, "by information", self.hellinger_bound),
            ("KL divergence", self.kl, "by the rate", self.rate),
        ]
        return [dict(zip(("mean of", "true value", "bounded", "at most"), row, strict=True)) for row in rows]

    @property
    def statement(self) -> str:
        return (
            f"From {self.n:,} rows of the model at temperature {self.temperature:g}, a posterior draw holds "
            f"{self.information:.4g} nats about the sample; c is {self.ratio:.4g} and the dimension "
            f"{self.dimension:.4g} ({self.method})."
        )

    def text(self) -> str:
        line = "  mean {mean of} {true value:.4g}, {bounded} at most {at most:.4g}"
        return "\n".join([self.statement, *map(line.format_map, self._table())])

    def sections(self) -> list[Section]:
        return [Section("Bounds", table=self._table())]

    def record(self) -> dict[str, Any]:
        """Infinite quantities are None."""
        bounds = ("renyi_bound", "pac_bayes_bound", "hellinger_bound", "poster_rate", "rate")
        return strict(asdict(self) | {name: getattr(self, name) for name in bounds})
