"""What every posterior offers: a summary table, draws, export and printing."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri

from infobound.bayes.certificates.base import strict
from infobound.bayes.certificates.divergence import DivergenceCertificate, DivergenceProblem
from infobound.data.checks import Array, as_floats, check_count, check_fraction
from infobound.data.errors import InputError, needs_extra
from infobound.data.streams import Seed, Streams
from infobound.results.base import Result
from infobound.results.page import Section, cell_text

MAX_PARAMETERS = 2_000
MAX_DRAWN_CELLS = 10**8


class Posterior(Result):
    """A distribution over named parameters, proportional or close to likelihood^temperature × prior."""

    title = "Tempered posterior"
    temperature: float
    rows: int

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    @abstractmethod
    def covariance(self) -> Array: ...

    @property
    @abstractmethod
    def elbo(self) -> float:
        """temperature × mean log-likelihood − KL(posterior ‖ prior), in nats."""

    @abstractmethod
    def divergence_problem(self) -> DivergenceProblem: ...

    @abstractmethod
    def _pointwise(self, theta: Array) -> Array: ...

    @abstractmethod
    def _draw(self, count: int, rng: np.random.Generator) -> Array: ...

    def _sentence(self, description: str) -> str:
        fitted = f"at temperature {self.temperature:g}, from {self.rows:,} rows"
        return f"{description}, {fitted} (ELBO {self.elbo:,.2f})."

    @property
    def legend(self) -> list[str]:
        """How to read the table of parameters."""
        return []

    @property
    def sd(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    def _quantile(self, level: float) -> Array:
        """Of each parameter. By default they are normal."""
        return self.mean + ndtri(level) * self.sd

    def divergence_certificate(
        self, delta: float = 0.05, order: float = 0.5, *, unit: str = "nats"
    ) -> DivergenceCertificate:
        """Bound the Rényi divergence from the true law, *if the model contains it*.

        The bound is None, with a reason, when the data refute the model or no bound can be proved.
        """
        return self.divergence_problem().certificate(delta, order, unit)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each parameter's mean, standard deviation and central credible interval."""
        tail = (1 - check_fraction(level, "level")) / 2
        lower, upper = self._quantile(tail), self._quantile(1 - tail)
        columns = {"mean": self.mean, "sd": self.sd, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index=pd.Index(self.names, name="parameter"))

    def _generator(self, count: int, rng: Seed, least: int = 1) -> np.random.Generator:
        check_count(count, "The number of draws", least, MAX_DRAWN_CELLS // len(self.names))
        # Different posteriors get unrelated draws, so that comparing them draw by draw is right.
        return Streams.of(rng, self.mean, self.sd)("posterior draws")

    def draws(self, count: int = 1000, *, rng: Seed = 0) -> Array:
        """Independent draws, one a row, with columns in the order of `names`."""
        return self._draw(count, self._generator(count, rng))

    def log_likelihood(self, theta: Any) -> Array:
        """Each fitted row's log-likelihood (a column), for each row of ``theta``, such as `draws` gives."""
        theta = as_floats(np.atleast_2d(theta), "theta", 2).astype(np.float64)
        if theta.shape[1] != len(self.names):
            raise InputError(f"theta must have a column for each of the {len(self.names):,} names.")
        if len(theta) * self.rows > MAX_DRAWN_CELLS:
            raise InputError(
                f"{len(theta):,} draws times {self.rows:,} rows is over the limit of {MAX_DRAWN_CELLS:,} "
                "log-likelihoods: take fewer draws."
            )
        return self._pointwise(theta)

    @property
    def _powers(self) -> Array | None:
        """The power on each row's likelihood. None if the rows are no longer at hand."""
        return np.full(self.rows, self.temperature)

    def to_arviz(self, draws: int = 1000, *, log_likelihood: bool | None = None, rng: Seed = 0) -> Any:
        """ArviZ data with four chains of independent draws of ``theta``. Needs the ``arviz`` extra.

        With ``log_likelihood``, by default whenever it is within the size limit, they serve ArviZ's ``loo``
        and ``compare``. Those assume that each row entered with the power 1. So for a row with the power α,
        the export is α ℓ + log E e^((1 − α)ℓ), from which they compute the right figure. At α = 1 that is ℓ.
        """
        with needs_extra("arviz"):
            import arviz

        theta, powers = self.draws(4 * check_count(draws, "draws"), rng=rng), self._powers
        groups = {"posterior": {"theta": theta.reshape(4, draws, -1)}}
        available = powers is not None and len(theta) * self.rows <= MAX_DRAWN_CELLS
        if available if log_likelihood is None else log_likelihood:
            values = self.log_likelihood(theta)
            assert powers is not None
            for start in range(0, self.rows, 256):
                block, power = values[:, start : start + 256], powers[start : start + 256]
                block[:] = power * block + logsumexp((1 - power) * block, axis=0) - math.log(len(theta))
            groups["log_likelihood"] = {"y": values.reshape(4, draws, -1)}
        labels = {"coords": {"parameter": self.names}, "dims": {"theta": ["parameter"], "y": ["row"]}}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(**groups, **labels)
        return arviz.from_dict(groups, **labels)

    def _table(self) -> list[dict[Any, Any]]:
        return self.summary().reset_index().to_dict("records")

    def sections(self) -> list[Section]:
        text = "\n\n".join(["Lower and upper enclose 95% of the posterior.", *self.legend])
        return [Section("Parameters", text, self._table())]

    def text(self) -> str:
        table = self.summary().rename_axis(None).to_string(float_format=cell_text, max_rows=60)
        return "\n".join([self.statement, table, *self.legend, *self.notes])

    def record(self) -> dict[str, Any]:
        return strict({"notes": [*self.legend, *self.notes], "elbo": self.elbo, "parameters": self._table()})
