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
    """Compute I(θ̂;S), the information that an estimator holds about its sample, when both are finite.

    For continuous parameters see `GaussianLocation` and `QuadratureModel`.

    Parameters
    ----------
    samples
        The chance of each possible sample. A sufficient statistic can stand for the sample.
    posteriors
        For each of them, a row with the law of θ̂.
    unit
        "nats" or "bits".

    Returns
    -------
    float
        The information.

    Examples
    --------
    >>> from infobound import bayes
    >>> round(bayes.estimator_information([0.5, 0.5], [[1, 0], [0, 1]], unit="bits"), 6)
    1.0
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
    """How far a tempered posterior is from a known truth, beside the bounds on that.

    Each figure is in nats, and is a mean over the sample and over θ drawn from the posterior. The order of
    every Rényi divergence is the temperature α.

    Attributes
    ----------
    n
        The number of rows.
    temperature
        α.
    method
        How the figures were computed.
    information
        I(θ̂;S), between a draw and the sample.
    prior_kl
        The mean KL(posterior ‖ prior), which is at least the information.
    log_ratio
        The mean of LR = (ℓ(θ₀) − ℓ(θ))/n, where ℓ is the total log-likelihood.
    renyi
        The mean D_α(P_θ‖P₀).
    squared_hellinger
        The mean squared Hellinger distance.
    kl
        The mean KL(P₀‖P_θ).
    ratio
        c_α, the least c with KL ≤ c D_α throughout the model.
    dimension
        Catoni's d; for a variational posterior, the corrected d′.
    variational
        Whether the posterior is a mean-field fit.

    Examples
    --------
    >>> from infobound import bayes
    >>> analysis = bayes.GaussianLocation(truth=1.0).analyse(n=100)
    >>> round(analysis.renyi, 4), round(analysis.renyi_bound, 4), round(analysis.pac_bayes_bound, 4)
    (0.0074, 0.009, 0.0442)
    """

    title = "Analysis"
    n: int
    temperature: float
    method: str
    information: float
    prior_kl: float
    log_ratio: float
    renyi: float
    squared_hellinger: float
    kl: float
    ratio: float
    dimension: float
    variational: bool = False

    @property
    def renyi_bound(self) -> float:
        """The bound on `renyi` from the information."""
        return renyi_bound(self.log_ratio, self.information, self.n, order=self.temperature)

    @property
    def pac_bayes_bound(self) -> float:
        """The bound on `renyi` from `prior_kl`."""
        return renyi_bound(self.log_ratio, self.prior_kl, self.n, order=self.temperature)

    @property
    def hellinger_bound(self) -> float:
        """The bound on `squared_hellinger` from the information."""
        return hellinger_bound(self.log_ratio, self.information, self.n)

    @property
    def poster_rate(self) -> float:
        """The bound on `kl` in Khribch and Alquier's form, α(2c/(1 − α))² d/n."""
        return posterior_rate(self.ratio, self.dimension, self.n, temperature=self.temperature, sharp=False)

    @property
    def rate(self) -> float:
        """The best bound on `kl`. It is sharper than `poster_rate` for the exact posterior only."""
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
        bounds = ("renyi_bound", "pac_bayes_bound", "hellinger_bound", "poster_rate", "rate")
        return strict(asdict(self) | {name: getattr(self, name) for name in bounds})
