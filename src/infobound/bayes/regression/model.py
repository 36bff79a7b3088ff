"""A regression model with its prior: what can be computed from any set of rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.design import Design
from infobound.bayes.regression.families import family_named
from infobound.bayes.regression.families.base import OutcomeFamily
from infobound.bayes.regression.rows import RegressionRows
from infobound.data.checks import Array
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
    """Fixed before any row is seen, as the certificates' priors need. The fit's own may be lower."""
    prior_scale: float = 1.0
    intercept: bool = True
    standardize: bool = True
    covariance: str = "full"
    noise: float | None = None
    classes: tuple[Any, ...] = ()
    given: tuple[str, ...] = ()
    """Which of "offset", "trials" and "weights" the rows had."""

    @property
    def outcome(self) -> OutcomeFamily:
        return family_named(self.family)(self.noise, self.classes)

    def prior(self, rows: RegressionRows) -> Gaussian:
        """Independent normals. Standardising takes their centre and scale from these rows' outcomes."""
        family, size = self.outcome, rows.design.size
        mean = np.zeros(family.predictors * size)
        if self.standardize and self.intercept:
            mean[::size] = family.centre(rows.outcomes)
        return family.prior(mean, self.prior_scale, rows.outcomes if self.standardize else None)

    def fit(self, rows: RegressionRows, temperature: float) -> GaussianFit:
        with _well_conditioned():
            return self.outcome.fit(rows, self.prior(rows), temperature, self.covariance == "diagonal")

    def unscaling(self, design: Design) -> Array:
        """The matrix that turns the fit's parameters into those for the columns' own units."""
        return block_diag(
            *[design.unscaling()] * self.outcome.predictors, np.eye(len(self.outcome.extra_names))
        )

    def sketch(self, rows: RegressionRows, temperature: float, prior: Gaussian | None = None) -> Gaussian:
        with _well_conditioned():
            return self.outcome.sketch(rows, prior or self.prior(rows), temperature)
