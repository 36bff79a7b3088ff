"""Tightness of the posteriors' certificates, error rates of the test of the model, and real tables."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr
from statsmodels import datasets

from benchmarks.public_data import BANK, BIKES, bank, bikes
from benchmarks.timing import data_folder
from infobound import tempered_posterior
from infobound.experiments.rates import logistic_divergence, logistic_trial

RUNS = {2: (1000, 400, 200), 10: (400, 150, 60), 50: (100, 40, 15)}
# (bend, n, runs). The slighter bends are near the limit of what the test can detect at that n.
BENDS = (
    (0.5, 1_000, 500),
    (0.5, 10_000, 100),
    (0, 1_000, 500),
    (0, 10_000, 100),
    (0.4, 1_000, 200),
    (0.11, 10_000, 100),
)


def tightness() -> None:
    print("Logistic regression: k, n, runs, n × truth, n × plain, n × cross-fitted, ratio, misses")
    for size, counts in RUNS.items():
        for n, runs in zip((1_000, 10_000, 100_000), counts, strict=True):
            rng = np.random.default_rng([size, n])
            results = n * np.array([logistic_trial(n, size, 0.05, rng) for _ in range(runs)])
            truth, plain, crossed = results.mean(axis=0)
            misses = (results[:, 2] < results[:, 0]).sum()
            print(size, n, runs, *np.round([truth, plain, crossed, crossed / truth], 2), misses, sep="\t")


def omitted_term() -> None:
    print("True logit x + bend (x² − 1), fitted as linear: bend, n, runs, withheld, issued and false")
    for bend, n, runs in BENDS:
        rng, withheld, false = np.random.default_rng([n, runs]), 0, 0
        for _ in range(runs):
            x = rng.standard_normal(n)
            logits = x + bend * (x**2 - 1)
            p = tempered_posterior(x, rng.random(n) < expit(logits), temperature=0.5, independent=True)
            bound = p.divergence_certificate().bound
            withheld += bound is None
            false += bound is not None and bound < logistic_divergence(p, x, logits)
        print(f"{bend:4} {n:6} {runs:4} {withheld:4} {false:4}")


def right_models(runs: int = 100) -> None:
    rng = np.random.default_rng(0)
    for family in ("linear", "poisson"):
        withheld = 0
        for _ in range(runs):
            X = rng.standard_normal((1000, 3))
            eta = 1 + X.sum(axis=1) / 3
            y = rng.normal(eta) if family == "linear" else rng.poisson(np.exp(eta))
            withheld += (
                tempered_posterior(X, y, family, independent=True).divergence_certificate().bound is None
            )
        print(f"A right {family} model, n = 1,000: withheld in {withheld} of {runs}")


def risk_on_bank(X: pd.DataFrame, y: pd.Series, seeds: int = 20) -> None:
    found = []
    for seed in range(seeds):
        train = np.random.default_rng(seed).random(len(X)) < 0.8
        p = tempered_posterior(X[train], y[train], rng=seed)
        eta, variance = p.predictor(X[~train])
        error = ndtr(np.where(y[~train] == "yes", -eta, eta) / np.sqrt(variance)).mean()
        risk = p.risk_certificate()
        found.append(
            {"bound": risk.bound, "unseen error": error, "gap": risk.bound - error, "baseline": risk.baseline}
        )
    print(
        f"bank-full, 80% fitted, {seeds} seeds\n{pd.DataFrame(found).agg(['median', 'min', 'max']).round(4)}"
    )


def held_out(seeds: int = 50) -> None:
    print(f"30% held out, medians of {seeds} seeds; the ratio to Clopper–Pearson is the largest")
    for name, target in (("anes96", "vote"), ("fair", "affairs")):
        X, found = getattr(datasets, name).load_pandas().data, []
        y = (X.pop(target) > 0).to_numpy()
        for seed in range(seeds):
            p = tempered_posterior(X, y, holdout=0.3, rng=seed)
            wrong = ((p.predict(X) > 0.5) != y)[p.held_out.holdout.held]
            bounds = {metric: p.holdout_certificate(metric=metric).bound for metric in p.held_out.offered}
            exact = stats.beta.ppf(0.95, wrong.sum() + 1, (~wrong).sum())
            risk = tempered_posterior(X, y, rng=seed).risk_certificate().bound
            found.append(bounds | {"PAC-Bayes": risk, "ratio": bounds["error"] / exact})
        table = pd.DataFrame(found)
        print(name, (table.median().round(4).to_dict() | {"ratio": table["ratio"].max()}))


def main() -> None:
    folder = data_folder(__doc__)
    if BANK.found(folder, "a risk certificate on a real table"):
        risk_on_bank(*bank(folder))
    if BIKES.found(folder, "a refuted model of real counts"):
        p = tempered_posterior(*bikes(folder), "poisson")
        print(f"Bikes\n{p.divergence_certificate()}\n{p.risk_certificate().statement}")
    held_out()
    omitted_term()
    right_models()
    tightness()


if __name__ == "__main__":
    main()
