"""How often the default 95% intervals cover, and how often a right model's temperature stays at ½."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

from benchmarks.timing import data_folder
from infobound import tempered_posterior

Law = Callable[[np.random.Generator], tuple[dict[str, Any], np.ndarray]]
"""Draws the arguments of a fit, and gives the coefficients that it estimates."""

RANDHIE = sm.datasets.randhie.load_pandas()
POPULATION = sm.GLM(RANDHIE.endog, sm.add_constant(RANDHIE.exog), sm.families.Poisson()).fit().params
TRUTH = np.array([0.5, 0.6, -0.4, 0.0])


def randhie(n: int, rng: np.random.Generator) -> tuple[dict[str, Any], np.ndarray]:
    rows = rng.integers(len(RANDHIE.endog), size=n)
    X, y = RANDHIE.exog.to_numpy()[rows], RANDHIE.endog.to_numpy()[rows]
    return {"X": X, "y": y, "family": "poisson"}, POPULATION.to_numpy()


def simulated(name: str, n: int, rng: np.random.Generator) -> tuple[dict[str, Any], np.ndarray]:
    X = rng.standard_normal((n, 3))
    if name == "clustered":
        X = np.repeat(X[: n // 10], 10, axis=0)
    eta, trials = TRUTH[0] + X @ TRUTH[1:], rng.integers(10, 100, n)
    fits: dict[str, Callable[[], dict[str, Any]]] = {
        "heteroscedastic": lambda: {"y": rng.normal(eta, 0.2 + X[:, 0] ** 2), "family": "linear"},
        "beta-binomial": lambda: {
            "y": rng.binomial(trials, rng.beta(5 * expit(eta), 5 * expit(-eta))),
            "trials": trials,
        },
        "clustered": lambda: {
            "y": rng.normal(eta + np.repeat(rng.standard_normal(n // 10), 10)),
            "family": "linear",
            "groups": np.arange(n) // 10,
        },
        "linear": lambda: {"y": rng.normal(eta), "family": "linear"},
        "logistic": lambda: {"y": rng.logistic(eta) > 0},
        "rare events": lambda: {"y": rng.logistic(eta - 4) > 0},
        "binomial": lambda: {"y": rng.binomial(trials, expit(eta)), "trials": trials},
        "poisson": lambda: {"y": rng.poisson(np.exp(eta)), "family": "poisson"},
        "negative-binomial": lambda: {"y": rng.poisson(rng.exponential(np.exp(eta))), "family": name},
        "multinomial": lambda: {"y": rng.gumbel([0 * eta, eta, X[:, 2]]).argmax(axis=0), "family": name},
    }
    return {"X": X} | fits[name](), TRUTH


def coverage(label: str, law: Law, runs: int) -> None:
    """Averaged over coefficients, and of the worst one."""
    rng, found, temperatures = np.random.default_rng(0), {"auto": [], 0.5: []}, []
    for _ in range(runs):
        arguments, truth = law(rng)
        for temperature, covered in found.items():
            p = tempered_posterior(**arguments, temperature=temperature)
            # A coefficient that was left out, because its column is constant, counts as a miss.
            table = p.summary().reindex(["(intercept)", *(f"x{j}" for j in range(len(truth) - 1))])
            covered.append((table["lower"] < truth) & (truth < table["upper"]))
            temperatures.append(p.temperature)
    shares = [np.mean(covered, axis=0) for covered in found.values()]
    figures = [f"{figure:.3f}" for share in shares for figure in (share.mean(), share.min())]
    print(f"{label:24}", *figures, f"{np.median(temperatures[::2]):.3f}", sep="\t")


def right_models(runs: int) -> None:
    print(
        "Right models: the share of runs at ½, for n = 50, 300, 3,000; then with a column of 30 rare levels"
    )
    names = ("linear", "logistic", "rare events", "binomial", "poisson", "negative-binomial", "multinomial")
    for name in names:
        rng, shares = np.random.default_rng(1), []
        for n, levels in ((50, 0), (300, 0), (3000, 0), (300, 30)):
            kept = 0
            for _ in range(runs):
                arguments = simulated(name, n, rng)[0]
                if levels:
                    arguments["X"] = pd.DataFrame(arguments["X"]).assign(
                        level=rng.integers(levels, size=n).astype(str)
                    )
                kept += tempered_posterior(**arguments).temperature == 0.5
            shares.append(f"{kept / runs:.3f}")
        print(f"{name:24}", *shares, sep="\t")


def main(runs: int = 1000) -> None:
    data_folder(__doc__)
    print("Coverage, mean and worst: automatic, then fixed at ½; and the median automatic temperature")
    for n in (3000, 300):
        coverage(f"randhie, {n}", partial(randhie, n), runs)
    for name in ("heteroscedastic", "beta-binomial", "clustered"):
        for n in (3000, 300, 100):
            coverage(f"{name}, {n}", partial(simulated, name, n), runs)
    right_models(runs // 5)


if __name__ == "__main__":
    main()
