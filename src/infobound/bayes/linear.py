"""Linear regression: exact with known noise, variational with the log of the noise as a last parameter."""

import math

import numpy as np
from scipy.linalg import block_diag, lapack

from infobound.bayes.design import Rows
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.glm import Fit
from infobound.data.checks import Array


def normal_log_likelihood(rows: int, squares: Array | float, log_noise: Array | float) -> Array:
    """Of ``rows`` residuals whose squares sum to ``squares``."""
    return -rows * (log_noise + math.log(2 * math.pi) / 2) - squares * np.exp(-2 * log_noise) / 2


def squared_residuals(rows: Rows, coefficients: Array) -> Array:
    """Their sum, for one vector of coefficients or for each row of a matrix."""
    return np.square(coefficients @ rows.triangle[:, :-1].T - rows.triangle[:, -1]).sum(axis=-1)


def _rounding(rows: Rows) -> float:
    """A floor under the squared residuals, which keeps the noise above zero when the fit is exact."""
    return 1e-26 * (float(np.square(rows.triangle[:, -1]).sum()) or 1.0)


def _coefficients(rows: Rows, mean: Array, scales: Array, weight: float, diagonal: bool) -> Gaussian:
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


def _noise(rows: Rows, prior: Gaussian, temperature: float, diagonal: bool) -> tuple[float, float]:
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
        return -temperature * len(rows.y) * level - (misfit + kl) / 2, level, variance

    middle = -math.log((np.square(target).sum() + _rounding(rows)) / len(rows.y))
    grid = np.linspace(middle - 40, middle + 70, 221)
    for _ in range(7):
        elbo, level, variance = profile(grid)
        best = int(elbo.argmax())
        grid = grid[best] + (grid[1] - grid[0]) * np.linspace(-1, 1, 25)
    return float(level[best]), float(variance[best])


def fit_linear(rows: Rows, prior: Gaussian, temperature: float, noise: float | None, diagonal: bool) -> Fit:
    size = rows.design.size
    level, variance = _noise(rows, prior, temperature, diagonal) if noise is None else (math.log(noise), 0.0)
    precision = math.exp(2 * (variance - level))
    law = _coefficients(rows, prior.mean[:size], prior.scales[:size], temperature * precision, diagonal)
    squares = squared_residuals(rows, law.mean) + np.square(rows.triangle[:, :-1] @ law.root).sum()
    value = normal_log_likelihood(len(rows.y), (squares + _rounding(rows)) * math.exp(2 * variance), level)
    if noise is None:
        law = Gaussian(np.append(law.mean, level), block_diag(law.root, math.sqrt(variance)))
    return Fit(law, float(value), converged=True)
