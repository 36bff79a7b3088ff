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
    """A distribution over named parameters, proportional or close to likelihood^temperature × prior.

    Attributes
    ----------
    temperature
        The power on the likelihood.
    rows
        How many rows were fitted.
    """

    title = "Tempered posterior"
    temperature: float
    rows: int

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The parameters, in the order of `mean`, `covariance` and `draws`."""

    @property
    @abstractmethod
    def mean(self) -> Array:
        """Each parameter's posterior mean."""

    @property
    @abstractmethod
    def covariance(self) -> Array:
        """The parameters' posterior covariance matrix."""

    @property
    @abstractmethod
    def elbo(self) -> float:
        """temperature × mean log-likelihood − KL(posterior ‖ prior), in nats."""

    @abstractmethod
    def divergence_problem(self) -> DivergenceProblem:
        """Gather the parts from which `divergence_certificate` is computed, for studies of that bound.

        Returns
        -------
        DivergenceProblem
            The mean log-likelihood, and ways to bound its supremum and to fit priors and rivals.
        """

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
        """Each parameter's posterior standard deviation."""
        return np.sqrt(self.covariance.diagonal())

    def _quantile(self, level: float) -> Array:
        """Of each parameter. By default they are normal."""
        return self.mean + ndtri(level) * self.sd

    def divergence_certificate(
        self, delta: float = 0.05, order: float = 0.5, *, unit: str = "nats"
    ) -> DivergenceCertificate:
        """Bound the Rényi divergence from the true law, *if the model contains the truth*.

        The divergence is averaged over the posterior and, in a regression, over the fitted rows of X. The
        model is first tested against more flexible rivals, and a right one fails with probability at most
        ``delta``. Passing proves nothing: a slightly wrong model can pass, and its bound can then be too
        small.

        Parameters
        ----------
        delta
            The largest chance that the guarantee is false, if the model contains the truth.
        order
            The order α of the Rényi divergence, between 0 and 1.
        unit
            "nats" or "bits".

        Returns
        -------
        DivergenceCertificate
            Its bound is None, with a reason, if the data refute the model, the rows are dependent, grouped or
            weighted, or the likelihood has no proved upper bound, as for a negative binomial.
        """
        return self.divergence_problem().certificate(delta, order, unit)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Tabulate each parameter's mean, standard deviation and central credible interval.

        Parameters
        ----------
        level
            The share of the posterior inside the interval.

        Returns
        -------
        pandas.DataFrame
            A row for each of `names`, with the columns "mean", "sd", "lower" and "upper".
        """
        tail = (1 - check_fraction(level, "level")) / 2
        lower, upper = self._quantile(tail), self._quantile(1 - tail)
        columns = {"mean": self.mean, "sd": self.sd, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index=pd.Index(self.names, name="parameter"))

    def _generator(self, count: int, rng: Seed, least: int = 1) -> np.random.Generator:
        check_count(count, "The number of draws", least, MAX_DRAWN_CELLS // len(self.names))
        # Different posteriors get unrelated draws, so that comparing them draw by draw is right.
        return Streams.of(rng, self.mean, self.sd)("posterior draws")

    def draws(self, count: int = 1000, *, rng: Seed = 0) -> Array:
        """Draw parameters from the posterior, independently.

        Two posteriors draw independently of each other, unless they are identical and share ``rng``.

        Parameters
        ----------
        count
            How many draws. Draws × parameters may be 10⁸.
        rng
            The seed: a whole number or a NumPy generator. None draws one from the operating system.

        Returns
        -------
        array
            A row for each draw, and a column for each of `names`.
        """
        return self._draw(count, self._generator(count, rng))

    def log_likelihood(self, theta: Any) -> Array:
        """Give each fitted row's plain log-likelihood, without temperature or weights.

        Parameters
        ----------
        theta
            A value of the parameters in each row, such as `draws` gives.

        Returns
        -------
        array
            A row for each row of ``theta``, and a column for each fitted row; at most 10⁸ numbers.
        """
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
        """Export draws to ArviZ, for its plots, ``loo`` and ``compare``. Needs the extra ``arviz``.

        ArviZ assumes that each row entered with the power 1. So for a row with the power α and the
        log-likelihood ℓ, the export is α ℓ + log E e^((1 − α)ℓ), from which ``loo`` computes the tempered
        posterior's own score. Its ``p_loo`` is then about α times the number of parameters. It leaves out
        rows, not groups, and weighs them equally.

        Parameters
        ----------
        draws
            How many in each of four chains.
        log_likelihood
            Whether to export that value for each row. By default yes, if the data are at hand and all draws ×
            rows is at most 10⁸.
        rng
            The seed: a whole number or a NumPy generator. None draws one from the operating system.

        Returns
        -------
        ArviZ data
            With the variable "theta", and "y" among the log-likelihoods.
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
