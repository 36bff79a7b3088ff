"""What `compress` certifies on public data, over five seeds."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import infobound as ib
from benchmarks.public_data import ADULT, BANK, BIKES, MUSHROOMS, adult, bank, bikes, mushrooms
from benchmarks.timing import cpu_seconds, data_folder

SEEDS = range(5)


def report(title, X, y, **settings):
    runs = [cpu_seconds(partial(ib.compress, X, y, rng=seed, **settings), 1) for seed in SEEDS]
    seconds, results = np.median([each for each, _ in runs]), [result for _, result in runs]
    sizes = [r.chosen and next(c.cost for c in r.selection.candidates if c.name == r.chosen) for r in results]
    figures = pd.concat([r.quality for r in results if r.chosen]).groupby(level=0).median().round(3)
    floor = np.median([result.floor for result in results])
    print(
        f"{title}: sizes {sizes}, floor {floor:.3f} nats, {seconds:.1f} CPU s, {figures.T.to_dict()}",
        flush=True,
    )
    return floor


def plain_tree(X, y, floor):
    """The fewest leaves of a scikit-learn tree that the same test certifies."""
    tree, grid = DecisionTreeClassifier(criterion="entropy", random_state=0), {"max_leaf_nodes": range(2, 65)}
    settings = {"floor": floor, "cost": lambda fitted: fitted.get_n_leaves(), "response": "predict_proba"}
    searches = [ib.CertifiedSearch(tree, grid, random_state=seed, **settings) for seed in SEEDS]
    return [
        (search.fit(pd.get_dummies(X), y).best_params_ or {}).get("max_leaf_nodes") for search in searches
    ]


def columns_from_few_rows(X, y, subsets=20):
    for rows, share in ((3000, "90%"), (10_000, "95%")):
        drawn = (np.random.default_rng(seed).permutation(len(X))[:rows] for seed in range(subsets))
        results = (ib.compress(X.iloc[at], y.iloc[at], by="columns", floor=share) for at in drawn)
        sizes = sorted(len(result.columns) for result in results if result.chosen)
        print(
            f"adult, columns, {share} from {rows:,} rows: {len(sizes)} of {subsets} certified, sizes {sizes}"
        )


def main():
    folder = data_folder(__doc__)
    noise = np.random.default_rng(0).normal(size=(10_000, 22))
    report("XOR of signs, columns, 95%", noise, noise[:, 3] * noise[:, 17] > 0, by="columns", floor="95%")
    if MUSHROOMS.found(folder, "columns of a real table"):
        report("mushrooms, columns, 95%", *mushrooms(folder), by="columns", floor="95%")
    if ADULT.found(folder, "columns from few rows"):
        columns_from_few_rows(*adult(folder))
    if BIKES.found(folder, "segments for a number"):
        report("bikes, segments, 85%", *bikes(folder), floor="85%")
    if BANK.found(folder, "segments and rules for two classes"):
        X, y = bank(folder)
        report("bank, segments, 85%", X, y, floor="85%")
        for share in ("64%", "75%", "85%"):
            floor = report(f"bank, rules, {share}", X, y, by="rules", floor=share)
            if share == "64%":
                print(f"  leaves of a plain tree at that floor: {plain_tree(X, y, floor)}")


if __name__ == "__main__":
    main()
