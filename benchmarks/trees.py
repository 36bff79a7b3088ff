"""The boosted trees beside scikit-learn's, with the same rounds, depth and rate."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.public_data import ADULT, BANK, BIKES, tables
from benchmarks.timing import cpu_seconds, data_folder
from infobound.data.schema import Schema
from infobound.decoders.models.tabular import normal_scores
from infobound.decoders.models.trees import Trees


def loss(predicted, y):
    return np.mean((predicted - y) ** 2 if predicted.ndim == 1 else -np.log(predicted[np.arange(len(y)), y]))


def report(title, frame, y, classes):
    schema = Schema.fit(frame)
    matrix, draw = schema.encode(frame), np.random.default_rng(0).random(len(y))
    train, rank, test = draw < 0.6, (draw >= 0.6) & (draw < 0.75), draw >= 0.75
    fit = partial(Trees.fit, matrix[train], schema, y[train], classes, False)
    rounds = fit(held_out=(matrix[rank], y[rank], None)).rounds
    seconds, trees = cpu_seconds(partial(fit, rounds))
    peer = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(
        learning_rate=0.15,
        max_iter=rounds,
        max_depth=6,
        max_leaf_nodes=None,
        l2_regularization=2.0,
        max_features=0.5 if frame.shape[1] > 32 else 1.0,
        categorical_features=[column.kind == "category" for column in schema.columns],
        early_stopping=False,
        random_state=0,
    )
    peer_seconds, _ = cpu_seconds(partial(peer.fit, matrix[train], y[train]))
    predicted = peer.predict_proba(matrix[test]) if classes else peer.predict(matrix[test])
    print(
        f"{title}: {rounds} rounds in {seconds:.2f} CPU s, {peer_seconds / seconds:.1f} times faster; "
        f"loss {loss(trees.predict(matrix[test]), y[test]):.4f} against {loss(predicted, y[test]):.4f}",
        flush=True,
    )


def main():
    folder = data_folder(__doc__)
    digits = load_digits(as_frame=True)
    report("Digits", digits.data, digits.target.to_numpy(), 10)
    for name, (X, y) in tables(folder, ADULT, BANK).items():
        report(name, X, pd.factorize(y)[0], 2)
    for name, (X, y) in tables(folder, BIKES).items():
        report(name, X, normal_scores(y.to_numpy()), None)


if __name__ == "__main__":
    main()
