"""A regression model with its prior: what can be computed from any set of rows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from infobound.bayes.design import Rows
from infobound.bayes.families import FAMILIES, Family
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.glm import Fit, laplace, variational
from infobound.bayes.linear import fit_linear, normal_log_likelihood, squared_residuals
from infobound.bayes.supremum import supremum
from infobound.data.checks import Array
from infobound.data.errors import InputError

LOG_NOISE_SCALE = 2.5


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
    def outcome(self) -> Family:
        return FAMILIES[self.family]

    @property
    def learns_noise(self) -> bool:
        return self.family == "linear" and self.noise is None

    @property
    def exact(self) -> bool:
        return self.noise is not None and self.covariance == "full"

    def prior(self, rows: Rows) -> Gaussian:
        """Independent normals. Standardising takes their centre and scale from these rows' outcomes."""
        mean, unit = np.zeros(rows.design.size), 1.0
        if self.standardize and self.intercept:
            mean[0] = self.outcome.centre(rows.y)
        if self.standardize and self.family == "linear":
            unit = float(np.sqrt(np.square(rows.y - mean[0]).mean()))
            if unit <= max(1e-13 * abs(mean[0]), 1e-100):
                unit = max(abs(mean[0]), 1.0)
        scales = np.full(len(mean), self.prior_scale * unit)
        if self.learns_noise:
            return Gaussian.independent(np.append(mean, math.log(unit)), np.append(scales, LOG_NOISE_SCALE))
        return Gaussian.independent(mean, scales)

    def fit(self, rows: Rows) -> Fit:
        diagonal = self.covariance == "diagonal"
        with _well_conditioned():
            if self.family == "linear":
                return fit_linear(rows, self.prior(rows), self.temperature, self.noise, diagonal)
            return variational(rows, self.outcome, self.prior(rows), self.temperature, diagonal)

    def sketch(self, rows: Rows, temperature: float, prior: Gaussian | None = None) -> Gaussian:
        """A quick Gaussian fit that depends on these rows alone, not even through a starting point."""
        prior = prior or self.prior(rows)
        with _well_conditioned():
            if self.family == "linear":
                return fit_linear(rows, prior, temperature, self.noise, diagonal=False).law
            return laplace(rows, self.outcome, prior, temperature)

    def log_likelihoods(self, rows: Rows, points: Array) -> Array:
        """Of all rows together, at each row of ``points``."""
        if self.family == "linear":
            squares = squared_residuals(rows, points[:, : rows.design.size])
            log_noise = points[:, -1] if self.noise is None else math.log(self.noise)
            return normal_log_likelihood(len(rows.y), squares, log_noise)
        total = np.full(len(points), self.outcome.constant(rows.y))
        for features, y in rows:
            for start in range(0, len(points), 16):
                part = slice(start, start + 16)
                total[part] += self.outcome.terms(y, points[part] @ features)[0].sum(axis=1)
        return total

    def supremum(self, rows: Rows, start: Array) -> float:
        """A proved upper bound on the log-likelihood; infinite if the noise can shrink to nothing."""
        bound = supremum(rows, self.outcome, start[: rows.design.size])
        if self.family != "linear":
            return bound + self.outcome.constant(rows.y)
        count, squares = len(rows.y), -2 * bound
        if self.noise is None and squares <= 0:
            return math.inf
        return float(
            normal_log_likelihood(count, squares, math.log(self.noise or math.sqrt(squares / count)))
        )
