"""The poster's quantities in closed form, for the mean of a Gaussian."""

import math
from typing import Any

import numpy as np

from infobound.bayes.gaussian import COVARIANCES
from infobound.bayes.theory.analysis import Analysis, largest
from infobound.bayes.theory.inequalities import check_scale
from infobound.data.checks import Array, as_floats, check_choice, check_count, check_fraction
from infobound.data.errors import InputError


def _log_det(matrix: Array) -> float:
    return float(np.linalg.slogdet(matrix)[1])


class GaussianLocation:
    """The mean of a Gaussian, with a known truth, for which every bound and its target have closed forms.

    Rows come from N(truth, J⁻¹), and the prior is N(0, prior_scale² I). Linear regression with known noise σ
    and a fixed design has the same divergences and dimensions, with J = XᵀX/(nσ²).

    Parameters
    ----------
    truth
        The true mean: a number, or a vector of up to 2,000.
    prior_scale
        The prior's standard deviation.
    information
        J, the Fisher information of one row; by default the identity.

    Examples
    --------
    >>> from infobound import bayes
    >>> analysis = bayes.GaussianLocation(truth=1.0).analyse(n=100, temperature=0.5)
    >>> round(analysis.kl, 4), round(analysis.rate, 4)
    (0.0148, 0.0555)
    """

    def __init__(self, truth: Any, *, prior_scale: float = 1.0, information: Any = None) -> None:
        self.truth = as_floats(np.atleast_1d(truth), "truth", 1).astype(np.float64)
        self.prior_scale = check_scale(prior_scale, "prior_scale")
        size = check_count(len(self.truth), "The length of truth", 1, 2000)
        given = np.eye(size) if information is None else np.atleast_2d(information)
        self.information = matrix = as_floats(given, "information", 2).astype(np.float64)
        if (
            matrix.shape != (size, size)
            or not np.allclose(matrix, matrix.T)
            or np.linalg.eigvalsh(matrix)[0] <= 0
        ):
            raise InputError(f"information must be a symmetric positive definite {size} × {size} matrix.")
        strengths, axes = np.linalg.eigh(matrix)
        # In units of the prior: J's eigenvalues, and the truth's squared distance along each of its axes.
        self._strengths = strengths * self.prior_scale**2
        self._distances = np.square(axes.T @ self.truth / self.prior_scale)

    def ratio(self, order: float = 0.5) -> float:
        """Give c_α, the least c with KL(P₀‖P_θ) ≤ c D_α(P_θ‖P₀).

        Parameters
        ----------
        order
            The order α of the Rényi divergence, between 0 and 1.

        Returns
        -------
        float
            1/α, as here D_α = α KL exactly.
        """
        return 1 / check_fraction(order, "order")

    def _range(self) -> tuple[float, float]:
        return 1e-4 / float(self._strengths.max()), 1e4 / float(self._strengths.min())

    def dimension(self) -> float:
        """Give Catoni's d, the largest β π_β[KL], where π_β is proportional to exp(−β KL) × prior.

        Returns
        -------
        float
            At least half the number of parameters, and more if the prior is far from the truth.
        """

        def scaled_kl(beta: float) -> float:
            share = beta * self._strengths / (1 + beta * self._strengths)
            return float(share @ (1 + self._distances * (1 - share))) / 2

        return max(len(self.truth) / 2, largest(scaled_kl, *self._range()))

    def variational_dimension(self, covariance: str = "full") -> float:
        """Give the corrected d′ = sup_β inf_ν {β ν[KL] + KL(ν‖π_β)}, over Gaussians ν.

        Parameters
        ----------
        covariance
            Those Gaussians' kind: "full" or "diagonal".

        Returns
        -------
        float
            The dimension that `variational_rate` takes.
        """
        diagonal = check_choice(covariance, COVARIANCES, "covariance") == "diagonal"
        strengths = self._strengths
        widths = self.information.diagonal() * self.prior_scale**2 if diagonal else strengths

        def least(beta: float) -> float:
            pulled = beta * strengths / (1 + beta * strengths) / (1 + 2 * beta * strengths)
            volumes = np.log1p(2 * beta * widths) - np.log1p(beta * strengths)
            return float(self._distances @ pulled + volumes.sum()) / 2

        return max(float(np.log(2 * widths / strengths).sum()) / 2, largest(least, *self._range()))

    def analyse(self, n: int, temperature: float = 0.5, *, covariance: str = "full") -> Analysis:
        """Compute the posterior's mean distances from the truth, and the bounds on them.

        Parameters
        ----------
        n
            The number of independent rows.
        temperature
            The power α on the likelihood, between 0 and 1.
        covariance
            "full" for the exact tempered posterior, or "diagonal" for its mean-field fit.

        Returns
        -------
        Analysis
            The true values and the bounds.
        """
        n, alpha = check_count(n, "n"), check_fraction(temperature, "temperature")
        diagonal = check_choice(covariance, COVARIANCES, "covariance") == "diagonal"
        fisher, size, pull = self.information, len(self.truth), self.prior_scale**-2
        identity, noise = np.eye(size), np.linalg.inv(fisher)
        precision = alpha * n * fisher + pull * identity
        exact = np.linalg.inv(precision)
        spread = np.diag(1 / precision.diagonal()) if diagonal else exact
        # The posterior mean is (I − shrink) x̄. Over samples, a draw has this bias and total covariance.
        shrink = pull * exact
        bias = -shrink @ self.truth
        wobble = (identity - shrink) @ noise @ (identity - shrink) / n
        total = spread + wobble
        kl = float(bias @ fisher @ bias + np.trace(fisher @ total)) / 2
        misfit = bias @ fisher @ bias + np.trace(fisher @ (spread + shrink @ noise @ shrink / n))
        second_moment = np.trace(total) + np.square(self.truth + bias).sum()
        overlap = _log_det(identity + fisher @ total / 4) + bias @ np.linalg.solve(4 * noise + total, bias)
        return Analysis(
            n,
            alpha,
            "closed form",
            information=max(0.0, _log_det(identity + np.linalg.solve(spread, wobble)) / 2),
            prior_kl=max(0.0, float(pull * second_moment - size - _log_det(pull * spread)) / 2),
            log_ratio=float(misfit - size / n) / 2,
            renyi=alpha * kl,
            squared_hellinger=-math.expm1(-overlap / 2),
            kl=kl,
            ratio=self.ratio(alpha),
            dimension=self.variational_dimension("diagonal") if diagonal else self.dimension(),
            variational=diagonal,
        )
