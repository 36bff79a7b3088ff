"""Scorecards beside optbinning's, on held-out rows. Needs the --data folder.

optbinning trains on all of the fitting rows, and `compress` on about half of them. If it is in an
environment of its own, set OPTBINNING_PYTHON to that environment's Python.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from statsmodels.datasets import fair, randhie

import infobound as ib
from benchmarks.hiding import adult
from benchmarks.timing import cpu_seconds, data_folder

SEEDS = range(3)
PEER = """
import json, sys, time
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

fitting, held = (pd.read_csv(path) for path in sys.argv[1:])
y, truth = fitting.pop("label"), held.pop("label")
words = [name for name in fitting if fitting[name].dtype.kind not in "if"]
fitting, held = (each.astype(dict.fromkeys(words, object)) for each in (fitting, held))
start = time.process_time()
process = BinningProcess(list(fitting), categorical_variables=words)
card = Scorecard(process, LogisticRegression(max_iter=1000)).fit(fitting, y)
seconds = time.process_time() - start
cuts = int((card.binning_process_.summary().n_bins - 1).sum())
print(json.dumps([cuts, log_loss(truth, card.predict_proba(held)), seconds]))
"""


def tables(folder):
    """The search was developed on the first two."""
    X, y = adult(folder, "data")
    yield "adult", X, y == ">50K"
    bank = pd.read_csv(folder / "tables/bank-full.csv.gz", sep=";")
    yield "bank", bank.drop(columns="y"), bank.y == "yes"
    hour = pd.read_csv(folder / "tables/hour.csv.gz")
    yield "hour", hour.drop(columns=["instant", "dteday", "casual", "registered", "cnt"]), hour.cnt > 142
    visits = randhie.load_pandas()
    yield "randhie", visits.exog, visits.endog > 0
    survey = fair.load_pandas()
    yield "fair", survey.exog, survey.endog > 0


def peer(fitting, held):
    """Its cuts, held-out log loss and CPU seconds, with its default settings."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("fitting.csv", "held.csv")]
        for frame, path in zip((fitting, held), paths, strict=True):
            frame.to_csv(path, index=False)
        python = os.environ.get("OPTBINNING_PYTHON", sys.executable)
        run = subprocess.run([python, "-c", PEER, *paths], stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(run.stdout.splitlines()[-1])


def compare(X, y, seed):
    rows = X.assign(label=y.astype(int)).sample(frac=1, random_state=seed)
    fitting, held = rows[: len(rows) * 2 // 3], rows[len(rows) * 2 // 3 :]
    cuts, loss, peer_seconds = peer(fitting, held)
    seconds, menu = cpu_seconds(
        lambda: ib.compress(
            fitting[X.columns], fitting.label, by="scorecard", max_size=cuts // 2, independent=True, rng=seed
        ),
        repeats=1,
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
    if folder is None:
        print("Skipped: pass --data.")
        return
    for name, X, y in tables(folder):
        runs = pd.DataFrame([compare(X, y, seed) for seed in SEEDS])
        print(f"{name}:\n{runs.round(4).to_string()}\nmean {runs.mean().round(4).tolist()}", flush=True)
    X, y = adult(folder, "data")
    for floor in ("90%", None):
        seconds, card = cpu_seconds(lambda floor=floor: ib.compress(X, y, by="scorecard", floor=floor), 2)
        print(f"All of adult, floor {floor}: {card.chosen or 'a menu'} in {seconds:.1f} CPU s")


if __name__ == "__main__":
    main()
