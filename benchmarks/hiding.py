"""Hiding sex on adult, and the bound on the gap beside FARE's."""

import math

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import infobound as ib
from benchmarks.public_data import ADULT, adult
from benchmarks.timing import cpu_seconds, data_folder
from infobound.metrics.gap import GroupTable

SEEDS = range(5)


def interval(hits, delta):
    return binomtest(int(hits.sum()), len(hits)).proportion_ci(1 - delta)


def fare(train, validation, test):
    """The three steps of Jovanović et al. (arXiv 2210.07213) at δ = 0.05, each on a pair (codes, women)."""
    low, high = interval(train[1], 0.005)
    cells, worths = np.unique(validation[0]), {}
    for cell in cells:
        least, most = interval(validation[1][validation[0] == cell], 0.04 / len(cells))
        worths[cell] = max(most / (2 * low), (1 - least) / (2 * (1 - high)))
    values = np.array([worths[cell] for cell in test[0]])
    return 2 * (values.mean() + np.ptp(values) * math.sqrt(math.log(1 / 0.005) / (2 * len(values)))) - 1


def certified(X, y, new, truth, by):
    rows = []
    for seed in SEEDS:
        settings = {"by": by, "floor": "75%" if by == "segments" else "55%", "hide": "sex", "max_gap": 0.1}
        seconds, result = cpu_seconds(lambda s=settings, seed=seed: ib.compress(X, y, rng=seed, **s), 1)
        row = {"floor": settings["floor"], "chosen": result.chosen, "CPU s": seconds}
        if result.chosen:
            row["accuracy"] = (result.predict(new) == truth).mean()
            row["gap"] = ib.group_gap(result.transform(new), new.sex).estimate
        rows.append(row)
    print(pd.DataFrame(rows).round(3).to_string(), flush=True)


def slacks(X, y, new, truth):
    """Both bounds read the test file's rows, and FARE takes its base rates from the training file besides."""
    menu, rows = ib.compress(X, y, hide="sex"), []
    women, half = (new.sex == "Female").to_numpy(), len(new) // 2
    for name in [name for name in menu.certified if name.startswith("8 ")]:
        result = menu.choose(name)
        codes = result.transform(new)
        ours = ib.group_gap(codes, women)
        theirs = fare((None, X.sex == "Female"), (codes[:half], women[:half]), (codes[half:], women[half:]))
        rows.append(
            {
                "name": name,
                "share, at least": result.selection.requirements[1].share,
                "accuracy": (result.predict(new) == truth).mean(),
                "gap": ours.estimate,
                "our bound": ours.upper,
                "FARE's": theirs,
                "ratio of slacks": (ours.upper - ours.estimate) / (theirs - ours.estimate),
            }
        )
    print(pd.DataFrame(rows).round(3).to_string(), flush=True)


def boundary(runs=20_000):
    """Even codes with all of the gap in one split are the hardest case for the bound."""
    rng = np.random.default_rng(0)
    for rates in ([0.4, 0.6], [0.4, 0.48, 0.5, 0.52, 0.6]):
        counts = rng.multinomial(2000, np.ravel([[rate, 1 - rate] for rate in rates]) / len(rates), runs)
        tables = [GroupTable(each, each.sum(axis=1)) for each in counts.reshape(runs, -1, 2).astype(float)]
        misses = np.mean([table.upper(0.05) < 0.2 for table in tables])
        print(f"{len(rates)} groups, 2,000 rows: {misses:.2%} of bounds at δ = 0.05 are below the true gap")


def main():
    folder = data_folder(__doc__)
    boundary()
    if ADULT.found(folder, "hiding sex, and FARE's bound"):
        rows = *adult(folder), *adult(folder, test=True)
        certified(*rows, "segments")
        certified(*rows, "rules")
        slacks(*rows)


if __name__ == "__main__":
    main()
