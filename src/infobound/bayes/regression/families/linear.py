"""Linear regression: exact with known noise, variational with the log of the noise as a last parameter."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from infobound.bayes.certificates import losses
from infobound.bayes.certificates.rivals import noise_scores
from infobound.bayes.gaussian import Gaussian, normal_log_likelihood
from infobound.bayes.models.outcomes import as_measurements
from infobound.bayes.regression.ascent import GaussianFit
from infobound.bayes.regression.families.base import OutcomeFamily, Refit, Scorer, Terms
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.bayes.regression.supremum import independent_columns, newton_step
from infobound.data.checks import Array

LOG_NOISE_SCALE = 2.5


def _squared_residuals(rows: RegressionRows, coefficients: Array) -> Array:
    """Their sum, for one vector of coefficients or for each row of a matrix."""
    return np.square(coefficients @ rows.triangle[:, :-1].T - rows.triangle[:, -1]).sum(axis=-1)


def _rounding(rows: RegressionRows) -> float:
    """A floor under the squared residuals, which keeps the noise above zero when the fit is exact."""
    return 1e-26 * (float(np.square(rows.triangle[:, -1]).sum()) or 1.0)


def _coefficients(
    rows: RegressionRows, mean: Array, scales: Array, weight: float, diagonal: bool
) -> Gaussian:
    """The posterior when each squared residual counts ``weight``. QR keeps collinear columns accurate."""
    size = len(mean)
    stacked = np.vstack(
        [math.sqrt(weight) * rows.triangle, np.column_stack([np.diag(1 / scales), mean / scales])]
    )
    upper = np.asarray(np.linalg.qr(stacked, mode="r"))
    root = lapack.dtrtri(upper[:size, :size])[0]
    centre = root @ upper[:size, size]
    if diagonal:
        return Gaussian.independent(centre, 1 / np.linalg.norm(stacked[:, :size], axis=0))
    return Gaussian(centre, root)


def _noise(rows: RegressionRows, prior: Gaussian, temperature: float, diagonal: bool) -> tuple[float, float]:
    """Mean and variance of the log noise that maximise the ELBO.

    Given the mean of 1/σ² everything else has a closed form, so this is a search along one line. It
    covers the whole line, because a prior at odds with the data can give two peaks.
    """
    mean, scales = prior.mean[:-1], prior.scales[:-1]
    centre, spread = prior.mean[-1], prior.scales[-1] ** 2
    scaled = rows.triangle[:, :-1] * scales
    left, singular, _ = np.linalg.svd(scaled, full_matrices=False)
    target = rows.triangle[:, -1] - rows.triangle[:, :-1] @ mean
    along = left.T @ target
    rest = np.square(target - left @ along).sum() + _rounding(rows)
    strength = np.square(singular)
    widths = np.square(scaled).sum(axis=0) if diagonal else strength

    def profile(log_precision: Array) -> tuple[Array, Array, Array]:
        weight = temperature * np.exp(log_precision)[:, None]
        shrink, narrow = 1 / (1 + weight * strength), 1 / (1 + weight * widths)
        misfit = weight[:, 0] * (rest + np.square(along * shrink).sum(axis=1)) + (1 - narrow).sum(axis=1)
        variance = 1 / (1 / spread + 2 * misfit)
        level = variance - log_precision / 2
        kl = np.square(weight * singular * along * shrink).sum(axis=1) + (narrow - np.log(narrow)).sum(axis=1)
        kl += (variance + np.square(level - centre)) / spread - np.log(variance)
        return -temperature * rows.outcomes.total(1.0) * level - (misfit + kl) / 2, level, variance

    middle = -math.log((np.square(target).sum() + _rounding(rows)) / len(rows))
    grid = np.linspace(middle - 40, middle + 70, 221)
    for _ in range(7):
        elbo, level, variance = profile(grid)
        best = int(elbo.argmax())
        grid = grid[best] + (grid[1] - grid[0]) * np.linspace(-1, 1, 25)
    return float(level[best]), float(variance[best])


class LinearFamily(OutcomeFamily):
    title, effect = "linear", "outcome"
    options = ("offset", "noise")
    largest_offset = math.inf

    @property
    def extra_names(self) -> list[str]:
        return ["(log noise)"] * (self.noise is None)

    def read(self, y: pd.Series, trials: Array | None) -> tuple[Array, tuple[Any, ...]]:
        return as_measurements(y, "y, for the linear family,"), ()

    def terms(self, outcomes: Outcomes, eta: Array, variance: Array | None = None) -> Terms:
        """With noise 1."""
        residual = outcomes.y - eta
        return -(np.square(residual) + (0 if variance is None else variance)) / 2, residual, np.ones_like(eta)

    def mean(self, eta: Array, variance: Array) -> Array:
        return eta

    def at(self, parameters: Array, features: Array, outcomes: Outcomes) -> tuple[Array, Array]:
        residual = outcomes.y - outcomes.offset - parameters[: len(features)] @ features
        log_noise = parameters[-1] if self.noise is None else math.log(self.noise)
        return normal_log_likelihood(1, np.square(residual), log_noise), residual * math.exp(-2 * log_noise)

    def centre(self, outcomes: Outcomes) -> float:
        return outcomes.average(outcomes.y - outcomes.offset)

    def prior(self, mean: Array, scale: float, outcomes: Outcomes | None) -> Gaussian:
        unit = 1.0
        if outcomes is not None:
            unit = math.sqrt(outcomes.average(np.square(outcomes.y - outcomes.offset - mean[0])))
        if unit <= max(1e-13 * abs(mean[0]), 1e-100):
            unit = max(abs(mean[0]), 1.0)
        law = super().prior(mean, scale * unit, outcomes)
        return law.extended(math.log(unit), LOG_NOISE_SCALE) if self.noise is None else law

    def fit(self, rows: RegressionRows, prior: Gaussian, temperature: float, diagonal: bool) -> GaussianFit:
        size, noise = rows.design.size, self.noise
        level, variance = (
            _noise(rows, prior, temperature, diagonal) if noise is None else (math.log(noise), 0.0)
        )
        precision = math.exp(2 * (variance - level))
        law = _coefficients(rows, prior.mean[:size], prior.scales[:size], temperature * precision, diagonal)
        squares = _squared_residuals(rows, law.mean) + np.square(rows.triangle[:, :-1] @ law.root).sum()
        value = normal_log_likelihood(
            rows.outcomes.total(1.0), (squares + _rounding(rows)) * math.exp(2 * variance), level
        )
        law = law.extended(level, math.sqrt(variance)) if noise is None else law
        return GaussianFit(law, float(value), converged=True)

    def sketch(self, rows: RegressionRows, prior: Gaussian, temperature: float) -> Gaussian:
        return self.fit(rows, prior, temperature, diagonal=False).law

    def log_likelihoods(self, rows: RegressionRows, points: Array) -> Array:
        squares = _squared_residuals(rows, points[:, : rows.design.size])
        log_noise = points[:, -1] if self.noise is None else math.log(self.noise)
        return normal_log_likelihood(rows.outcomes.total(1.0), squares, log_noise)

    def row_losses(self, loss: str, cap: float, outcomes: Outcomes, eta: Array, variance: Array) -> Array:
        return losses.capped_error(outcomes.y, losses.normal_shortfall(eta, variance), cap)

    def supremum(self, rows: RegressionRows, start: Array) -> float:
        """Infinite if the noise can shrink to nothing. On a quadratic, Newton's step is exact."""
        columns, point, count = independent_columns(rows), np.zeros(len(start)), len(rows)
        lengths = np.linalg.norm(rows.triangle[:, columns], axis=0)
        point[columns] = (
            np.linalg.lstsq(rows.triangle[:, columns] / lengths, rows.triangle[:, -1])[0] / lengths
        )
        value, decrement, _ = newton_step(rows, self, point)
        squares = max(0.0, -2 * value - decrement**2)
        if self.noise is None and squares == 0:
            return math.inf
        return float(
            normal_log_likelihood(count, squares, math.log(self.noise or math.sqrt(squares / count)))
        )

    def boosting(self, outcomes: Outcomes, eta: Array) -> tuple[Outcomes, Array, float]:
        unit = float((outcomes.y - eta).std()) or 1.0
        return Outcomes(np.clip((outcomes.y - eta) / unit, -1e6, 1e6)), np.zeros(len(eta)), unit

    def scorer(self, seen: Outcomes, new: Outcomes, seen_eta: Array, refit: Refit) -> Scorer:
        sizes, forecast = refit(np.abs(seen.y - seen_eta))
        spreads = np.clip(forecast / max(float(np.sqrt(np.square(sizes).mean())), 1e-100), 0.2, 50)
        return lambda fitted, eta: noise_scores(seen.y - fitted, new.y - eta, spreads)


FAMILY = LinearFamily
