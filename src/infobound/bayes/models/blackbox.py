"""A Gaussian variational fit that needs only values of the log-density, and no gradients."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from infobound.bayes.gaussian import Gaussian
from infobound.data.checks import Array
from infobound.data.errors import InputError

_STEPS = 200


def _standard_points(size: int) -> Array:
    """Fixed points with the standard normal's first three moments, exactly."""
    half = np.random.default_rng(size).standard_normal((max(400, 3 * size**2), size))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.vstack([half, -half])


def _start(target: Callable[[Array], float], start: Array) -> Gaussian:
    with np.errstate(all="ignore"):
        found = minimize(lambda theta: min(-target(theta), 1e300), start, method="BFGS")
    variances = np.nan_to_num(np.abs(found.hess_inv.diagonal()), nan=1.0)
    return Gaussian.independent(found.x, np.sqrt(np.clip(variances, 1e-30, 1e30)))


def fit_gaussian(target: Callable[[Array], float], start: Array, diagonal: bool) -> tuple[Gaussian, bool]:
    """The fit, and whether it converged.

    Regressing the log-density on a quadratic, at draws of a Gaussian, gives its mean gradient and curvature.
    The ELBO is stationary when that gradient is zero and that curvature is the Gaussian's own precision.
    """
    size, points = len(start), _standard_points(len(start))
    left, right = np.triu_indices(size)
    regress = np.linalg.pinv(
        np.column_stack([np.ones(len(points)), points, points[:, left] * points[:, right]])
    )
    law, damping, earlier, finite = _start(target, start), 0.8, np.inf, False
    for _ in range(_STEPS):
        values = np.array([target(theta) for theta in law.mean + points @ law.root.T])
        finite = bool(np.isfinite(values).all())
        if not finite:
            law = Gaussian(law.mean, law.root / 2)
            continue
        fitted = regress @ (values - values.mean())
        gradient, curvature = fitted[1 : size + 1], np.zeros((size, size))
        curvature[left, right] = -fitted[size + 1 :]
        curvature += curvature.T
        strengths, axes = np.linalg.eigh(curvature)
        step = axes @ (axes.T @ gradient / np.maximum(strengths, 1e-6))
        if diagonal:
            strengths, axes = curvature.diagonal(), np.eye(size)
        distance = float(gradient @ step + np.square(strengths - 1).sum())
        if distance < 1e-6:
            return law, True
        damping = max(damping / 2, 0.05) if distance > earlier else min(0.8, 1.2 * damping)
        earlier = distance
        length = float(np.linalg.norm(step)) if strengths.min() < 0.25 else 0.0
        whitened = Gaussian.from_precision(
            damping * step * 10 / max(length, 10),
            axes * (1 + damping * (np.clip(strengths, 0, 1e8) - 1)) @ axes.T,
        )
        law = Gaussian(law.mean + law.root @ whitened.mean, law.root @ whitened.root)
    if not finite or earlier > 1:
        raise InputError(
            "No Gaussian fits this model: its log-density must be finite and smooth for all "
            "real parameters, and the prior proper, so use the log of a scale and the logit of a probability."
        )
    return law, earlier < 1e-3
