import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from infobound.data.schema import Schema
from infobound.decoders.models.linear import Linear
from infobound.decoders.models.tabular import cross_fit
from infobound.decoders.models.trees import Trees


def problem(classes, rows=3000):
    """A curved signal for the trees, and a straight one that the linear model can see."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    signal = (frame.a + 2 * frame.b.abs() + rng.normal(size=rows) / 3).to_numpy()
    return frame, signal if classes is None else pd.qcut(signal, classes, labels=False), np.arange(rows) % 3


@pytest.mark.parametrize("classes", [2, 4])
def test_the_softmax_is_scikit_learns(classes):
    frame, y, _ = problem(classes, 200)
    weights = np.random.default_rng(1).random(200)
    weights *= weights.sum() / np.square(weights).sum()
    model = Linear.fit(frame.to_numpy(), Schema.fit(frame), y, classes, 0.1, weights=weights)
    dense = model.standardiser(frame.to_numpy())
    peer = LogisticRegression().fit(dense, y, sample_weight=0.1 * weights)
    np.testing.assert_allclose(model.predict(frame.to_numpy()), peer.predict_proba(dense), atol=0.01)


@pytest.mark.parametrize("trees", [False, True])
@pytest.mark.parametrize("classes", [None, 2, 3])
def test_rows_without_weight_mislead_no_model(classes, trees):
    frame, y, fold = problem(classes)
    counted = np.random.default_rng(1).random(len(y)) < 0.4
    spoiled = np.where(counted, y, y.max() - y)

    def loss(predicted):
        return np.mean((predicted - y) ** 2 if classes is None else -np.log(predicted[np.arange(len(y)), y]))

    clean, _ = cross_fit(frame[counted], y[counted], classes, fold[counted], trees=trees)
    weighted, held_out = cross_fit(frame, spoiled, classes, fold, trees=trees, weights=7.0 * counted)
    assert isinstance(weighted.model, Trees if trees else Linear)
    least = loss(clean.predict(frame))
    assert loss(weighted.predict(frame)) < 1.1 * least
    assert loss(weighted.refit(frame, spoiled, counted / 9).predict(frame)) < 1.1 * least
    assert 1.2 * loss(held_out) < loss(weighted.refit(frame, spoiled).predict(frame))


@pytest.mark.parametrize("trees", [False, True])
def test_weights_undo_a_sample_that_favours_one_class(trees):
    frame, y, fold = problem(2, 6000)
    kept = (y == 1) | (np.random.default_rng(1).random(len(y)) < 0.2)
    model, _ = cross_fit(frame[kept], y[kept], 2, fold[kept], trees=trees, weights=np.where(y, 1, 5)[kept])
    assert model.predict(frame)[:, 1].mean() == pytest.approx(0.5, abs=0.03)


def test_the_unit_of_the_weights_does_not_matter():
    frame, y, fold = problem(2, 600)
    plain = cross_fit(frame, y, 2, fold)[1]
    np.testing.assert_array_equal(cross_fit(frame, y, 2, fold, weights=np.full(600, 1e-200))[1], plain)


def test_trees_learn_a_thousand_levels():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 1000, 15_000)
    y = rng.integers(0, 2, 1000)[level]
    _, held_out = cross_fit(
        pd.DataFrame({"shop": level.astype(str)}), y, 2, np.where(np.arange(len(y)) % 5, -1, 0)
    )
    assert (held_out.argmax(axis=1) == y[::5]).mean() > 0.99
