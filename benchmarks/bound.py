"""The bound beside scikit-learn's estimates, which give no bound. CPU time on one thread."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from sklearn.metrics import mutual_info_score

import infobound as ib
from benchmarks.timing import cpu_seconds, data_folder


def compare(case, ours, peer, peer_repeats=3):
    (mine, _), (theirs, _) = cpu_seconds(ours, max(5, peer_repeats)), cpu_seconds(peer, peer_repeats)
    print(f"{case:44} {mine:8.5f} s {theirs:8.5f} s {theirs / mine:7.2f}×", flush=True)


def mixed_table(rows, rng):
    """25 continuous columns, 15 of small counts and 10 of words; also as scikit-learn takes them."""
    y = rng.integers(0, 3, rows)
    numbers = rng.normal(size=(rows, 25)) + np.outer(y, rng.random(25))
    codes = rng.poisson(1 + np.outer(y + 1, 3 * rng.random(25)))
    frame = pd.DataFrame(np.hstack([numbers, codes])).astype(dict.fromkeys(range(25, 50), int))
    frame = frame.astype(dict.fromkeys(range(40, 50), "str"))
    return frame, pd.Series(y).astype("str"), np.hstack([numbers, codes]), y


def main():
    data_folder(__doc__)
    rng = np.random.default_rng(0)
    print(f"{'':44} {'infobound':>10} {'sklearn':>10}   ratio")
    for rows, codes, labels in [
        (10**7, 2, 2),
        (10**7, 16, 10),
        (10**7, 256, 10),
        (10**5, 16, 10),
        (1000, 16, 10),
    ]:
        t = rng.integers(0, codes, rows)
        y = np.where(rng.random(rows) < 0.6, t % labels, rng.integers(0, labels, rows))
        case = f"{rows:,} rows, {codes} × {labels} codes"
        ours, peer = partial(ib.mutual_information, t, y), partial(mutual_info_score, t, y)
        compare(case, ours, peer, peer_repeats=3 if rows > 10**5 else 200)
    for rows in (10**5, 2000):
        frame, label, matrix, y = mixed_table(rows, rng)
        compare(
            f"{rows:,} × 50 mixed columns",
            lambda frame=frame, label=label: ib.information_by_column(frame, label),
            lambda matrix=matrix, y=y: mutual_info_classif(matrix, y, discrete_features=np.arange(50) >= 25),
            peer_repeats=1 if rows > 10**4 else 5,
        )
    for rows in (10**5, 2000):
        X = rng.normal(size=(rows, 50))
        y = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=rows)
        compare(
            f"{rows:,} × 50 numbers, a numeric label",
            lambda X=X, y=y: ib.information_by_column(X, y),
            lambda X=X, y=y: mutual_info_regression(X, y),
            peer_repeats=1 if rows > 10**4 else 5,
        )


if __name__ == "__main__":
    main()
