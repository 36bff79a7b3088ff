"""A regression model with its prior: what can be computed from any set of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.design import RegressionRows
from infobound.bayes.regression.families import family_named
from infobound.bayes.regression.families.base import OutcomeFamily
from infobound.data.errors import InputError


@contextmanager
def _well_conditioned() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise InputError(
            "Some columns are too nearly collinear for a prior this wide: drop one of them, "
            "lower prior_scale, or leave standardize on."
        ) from error


@dataclass(frozen=True)
class Regression:
    family: str
    temperature: float = 0.5
    prior_scale: float = 1.0
    intercept: bool = True
    standardize: bool = True
    covariance: str = "full"
    noise: float | None = None

    @property
    def outcome(self) -> OutcomeFamily:
        return family_named(self.family)(self.noise)

    def prior(self, rows: RegressionRows) -> Gaussian:
        """Independent normals. Standardising takes their centre and scale from these rows' outcomes."""
        mean = np.zeros(rows.design.size)
        if self.standardize and self.intercept:
            mean[0] = self.outcome.centre(rows.y)
        return self.outcome.prior(mean, self.prior_scale, rows.y if self.standardize else None)

    def fit(self, rows: RegressionRows) -> GaussianFit:
        with _well_conditioned():
            return self.outcome.fit(rows, self.prior(rows), self.temperature, self.covariance == "diagonal")

    def sketch(self, rows: RegressionRows, temperature: float, prior: Gaussian | None = None) -> Gaussian:
        with _well_conditioned():
            return self.outcome.sketch(rows, prior or self.prior(rows), temperature)
