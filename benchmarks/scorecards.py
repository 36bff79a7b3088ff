"""Scorecards beside optbinning's, on held-out rows.

optbinning trains on all of the fitting rows, and `compress` on about half of them.
"""

from functools import partial

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from statsmodels.datasets import fair, randhie

import infobound as ib
from benchmarks.public_data import ADULT, BANK, BIKES, adult, tables
from benchmarks.timing import cpu_seconds, data_folder

SEEDS = range(3)


def labelled_tables(folder):
    """The search was developed on the first two."""
    for name, (X, y) in tables(folder, ADULT, BANK).items():
        yield name, X, y == y.max()
    for name, (X, y) in tables(folder, BIKES).items():
        yield name, X.drop(columns=["instant", "dteday"]), y > y.median()
    for name, data in (("randhie", randhie.load_pandas()), ("fair", fair.load_pandas())):
        yield name, data.exog, data.endog > 0


def peer(fitting, held):
    """Its cuts, held-out log loss and CPU seconds, with its default settings."""
    words = list(fitting.select_dtypes(exclude="number"))
    fitting, held = (each.astype(dict.fromkeys(words, object)) for each in (fitting, held))
    y, truth = fitting.pop("label"), held.pop("label")
    process = BinningProcess(list(fitting), categorical_variables=words)
    seconds, card = cpu_seconds(
        partial(Scorecard(process, LogisticRegression(max_iter=1000)).fit, fitting, y), 2
    )
    cuts = int((card.binning_process_.summary().n_bins - 1).sum())
    return cuts, log_loss(truth, card.predict_proba(held)), seconds


def compare(X, y, seed):
    rows = X.assign(label=y.astype(int)).sample(frac=1, random_state=seed)
    fitting, held = rows[: len(rows) * 2 // 3], rows[len(rows) * 2 // 3 :]
    cuts, loss, peer_seconds = peer(fitting, held)
    seconds, menu = cpu_seconds(
        lambda: ib.compress(
            fitting[X.columns], fitting.label, by="scorecard", max_size=cuts // 2, independent=True, rng=seed
        ),
        repeats=2,
    )
    losses = {
        int(name.split()[0]): log_loss(held.label, menu.choose(name).predict_proba(held[X.columns]))
        for name in menu.certified
    }
    return {
        "optbinning's cuts": cuts,
        "its log loss": loss,
        "our largest card": max(losses),
        "our log loss": losses[max(losses)],
        "cuts to match it": min((size for size in losses if losses[size] <= loss), default=np.inf),
        "our time over its": seconds / peer_seconds,
    }


def main():
    folder = data_folder(__doc__)
    for name, X, y in labelled_tables(folder):
        runs = pd.DataFrame([compare(X, y, seed) for seed in SEEDS])
        print(f"{name}:\n{runs.round(4).to_string()}\nmean {runs.mean().round(4).tolist()}", flush=True)
    if ADULT.found(folder, "the time for a whole table"):
        for floor in ("90%", None):
            seconds, card = cpu_seconds(partial(ib.compress, *adult(folder), by="scorecard", floor=floor), 2)
            print(f"All of Adult, floor {floor}: {card.chosen or 'a menu'} in {seconds:.1f} CPU s")


if __name__ == "__main__":
    main()
