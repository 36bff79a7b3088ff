"""The poster's bounds, and the certificates from data, against the truth as the sample grows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from infobound.bayes.models.base import Posterior
from infobound.bayes.models.exact import gaussian_mean_posterior
from infobound.bayes.regression.fitting import tempered_posterior
from infobound.bayes.regression.posterior import TemperedPosterior
from infobound.bayes.theory.inequalities import divergence_bound
from infobound.bayes.theory.location import GaussianLocation
from infobound.data.checks import Array, check_count, check_fraction
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Seed, Streams
from infobound.experiments.trials import Reproduction
from infobound.results.page import Section
from infobound.results.plots.posterior import rates_figure

SIZES = (100, 300, 1_000, 3_000, 10_000, 30_000, 100_000)
_SERIES = ("truth", "plain certificate", "cross-fitted certificate")


def true_parameters(size: int) -> Array:
    return np.full(size, 1.5 / math.sqrt(size))


def logistic_divergence(posterior: TemperedPosterior, X: Array, true_logits: Array) -> float:
    """The posterior mean of D_½ from the true law, averaged over the rows of X."""
    nodes, weights = hermegauss(24)
    eta, variance = posterior.predictor(X)
    logits = eta + nodes[:, None] * np.sqrt(variance)
    overlap = sum(np.sqrt(expit(sign * logits) * expit(sign * true_logits)) for sign in (-1, 1))
    return float(-2 * (weights @ np.log(overlap)).mean() / weights.sum())


def _certificates(posterior: Posterior, prior_kl: float, delta: float) -> tuple[float, float]:
    """The plain and the cross-fitted bound. The model is right, so it is not put to the test."""
    problem = replace(posterior.divergence_problem(), rivals=None)
    crossed = problem.certificate(delta)
    assert crossed.bound is not None
    assert crossed.supremum is not None
    shortfall = crossed.supremum - problem.log_likelihood
    return divergence_bound(shortfall, prior_kl, crossed.rows, delta=delta), crossed.bound


def logistic_trial(n: int, size: int, delta: float, rng: np.random.Generator) -> tuple[float, float, float]:
    """The truth and both certificates on one sample."""
    X = rng.standard_normal((n, size))
    logits = X @ true_parameters(size)
    p = tempered_posterior(
        X,
        rng.random(n) < expit(logits),
        temperature=0.5,
        intercept=False,
        standardize=False,
        independent=True,
        rng=rng,
    )
    return logistic_divergence(p, X, logits), *_certificates(p, p.fit.law.kl(p.prior), delta)


def gaussian_trial(n: int, size: int, delta: float, rng: np.random.Generator) -> tuple[float, float, float]:
    """As `logistic_trial`, for the mean of a Gaussian."""
    truth = true_parameters(size)
    p = gaussian_mean_posterior(truth + rng.standard_normal((n, size)), rng=rng)
    divergence = float(np.square(p.mean - truth).sum() + p.covariance.trace()) / 4
    return divergence, *_certificates(p, p.law.kl(p.prior), delta)


def reproduce_rates(
    parameters: int = 10,
    runs: int = 10,
    *,
    sizes: Sequence[int] = SIZES,
    delta: float = 0.05,
    rng: Seed = 0,
    progress: Progress = silent,
) -> Reproduction:
    """Temperature and order ½, the prior N(0, I), and a truth of length 1.5."""
    check_count(parameters, "The number of parameters", 1, 200)
    runs, delta, streams = check_count(runs, "runs", 1, 10**5), check_fraction(delta), Streams.of(rng)
    exact = [GaussianLocation(true_parameters(parameters)).analyse(n) for n in sizes]
    panels = {
        "Gaussian mean: Rényi bounds on average": {
            "truth": [a.renyi for a in exact],
            "PAC-Bayes bound": [a.pac_bayes_bound for a in exact],
            "information bound": [a.renyi_bound for a in exact],
        },
        "Gaussian mean: KL rates on average": {
            "truth": [a.kl for a in exact],
            "the poster's rate": [a.poster_rate for a in exact],
            "sharper rate": [a.rate for a in exact],
        },
    }
    tables, misses = {}, 0
    for model, trial in {"Gaussian mean": gaussian_trial, "Logistic regression": logistic_trial}.items():
        results = np.empty((len(sizes), runs, 3))
        for done, (row, run) in enumerate(np.ndindex(len(sizes), runs), 1):
            results[row, run] = trial(sizes[row], parameters, delta, streams(f"{model} {sizes[row]} {run}"))
            progress(model, done, len(sizes) * runs)
        misses += int((results[..., 2] < results[..., 0]).sum())
        panels[f"{model}: certificates from data"] = dict(
            zip(_SERIES, results.mean(axis=1).T.tolist(), strict=True)
        )
    for title, series in panels.items():
        rows = [
            {"n": n} | {f"n × {name}": n * series[name][i] for name in series} for i, n in enumerate(sizes)
        ]
        tables[title] = Section(title, table=rows)
    true, plain, crossed = (
        panels["Logistic regression: certificates from data"][name][-1] for name in _SERIES
    )
    text = (
        "Every curve is multiplied by n: a flat one falls as 1/n, and a rising one carries a factor of log n."
    )
    return Reproduction(
        heading="Rates of tempered posteriors",
        finding=(
            f"For logistic regression with {parameters} parameters and {sizes[-1]:,} rows, the cross-fitted "
            f"certificate is {crossed / true:.1f} times the true divergence, and the plain one "
            f"{plain / true:.1f} times. The cross-fitted one fell below the truth in {misses} of "
            f"{2 * len(sizes) * runs:,} samples."
        ),
        caveats=[
            "The data are simulated from the model. The temperature and the Rényi order are ½, the prior is "
            "N(0, I), and the true parameters are equal, with length 1.5.",
            f"Bounds on average are closed forms. Certificates, at δ = {delta:g}, are means of {runs} runs.",
        ],
        parts={
            "rates": Section("Divergence against rows", text, figure=lambda: rates_figure(sizes, panels)),
            **tables,
        },
        results={
            "parameters": parameters,
            "runs": runs,
            "delta": delta,
            "sizes": list(sizes),
            "misses": misses,
            "series": panels,
        },
    )
