import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.utils.estimator_checks import check_estimator

import infobound as ib
from infobound.measures.plugin import information
from infobound.solvers.clusters import pool

ESTIMATORS = [ib.InformationBottleneck, ib.AgglomerativeIB, ib.SequentialIB]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


def samples(rows=2000):
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=rows)
    frame = pd.DataFrame(
        {"town": np.array(["a", "b", "c", "d", "e", None])[x], "size": rng.integers(2, size=rows)}
    )
    return frame, np.where(rng.random(rows) < 0.1 + 0.8 * (x % 2), "yes", "no"), x % 2


@each_estimator
@pytest.mark.parametrize("data", ["auto", "table", "samples"])
def test_scikit_learn_checks(estimator, data):
    results = check_estimator(estimator(data=data), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@each_estimator
def test_samples_with_text_and_missing_values(estimator):
    X, y, truth = samples()
    model = estimator(n_clusters=2).fit(X, y)
    assert adjusted_rand_score(model.labels_, truth) == 1
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.relevance_ == pytest.approx(ib.plugin_mutual_information(truth, y))
    np.testing.assert_array_equal(model.predict(X.astype({"town": "category", "size": float})), model.labels_)
    np.testing.assert_array_equal(model.predict(pl.from_pandas(X)), model.labels_)


@each_estimator
def test_unseen_values_get_the_prior(estimator):
    model = estimator(n_clusters=2).fit(list("aaabc"), [0, 0, 0, 1, 1])
    assert sorted(model.transform(["new"])[0]) == pytest.approx([0.4, 0.6])
    assert model.predict(["new", "b"]).tolist() == model.labels_[[0, 3]].tolist()


@each_estimator
def test_a_joint_table_and_new_rows_of_counts(estimator):
    joint = np.array([[9, 1, 0], [8, 2, 0], [0, 0, 0], [1, 9, 0], [0, 10, 0]])
    model = estimator(n_clusters=2, unit="bits").fit(joint)
    assert model.relevance_ == pytest.approx(ib.plugin_mutual_information([[17, 3], [1, 19]], unit="bits"))
    assert model.rate_ == pytest.approx(1)
    assert model.predict([[50, 2, 1], [0, 3, 0]]).tolist() == model.labels_[[0, 3]].tolist()
    np.testing.assert_array_equal(model.predict(sparse.csr_array(joint)), model.labels_)
    np.testing.assert_allclose(model.transform(joint)[2], 0.5)


@each_estimator
def test_inside_a_pipeline(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = X[:, 0] * X[:, 1] > 0
    bins = KBinsDiscretizer(4, encode="ordinal", strategy="kmeans", random_state=0)
    pipeline = make_pipeline(bins, estimator(n_clusters=2), LogisticRegression()).set_output(
        transform="pandas"
    )
    assert pipeline.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.9


@pytest.mark.parametrize("gamma", [0, 0.5, 1])
def test_bottleneck_agrees_with_the_curve_and_meets_a_floor(gamma):
    joint = np.random.default_rng(0).gamma(0.5, size=(12, 3))
    model = ib.InformationBottleneck(8, gamma=gamma).fit(joint)
    np.testing.assert_allclose(model.transform(joint), ib.bottleneck_curve(joint, [8], gamma).encoder(0))
    np.testing.assert_allclose(model.transform(3 * joint), model.encoder_, atol=1e-2)
    model = ib.InformationBottleneck(floor="70%", gamma=gamma).fit(joint)
    assert information(model.transform(joint).T @ joint) >= 0.7 * information(joint) - 1e-12


@pytest.mark.parametrize("seed", range(4))
def test_every_merge_is_the_cheapest(seed):
    joint = np.random.default_rng(seed).poisson(1.0, (14, 3)).astype(float)
    model = ib.AgglomerativeIB().fit(joint)
    for size in range(14, 1, -1):
        labels = model.cut(size)
        merged = (np.where(labels == a, b, labels) for a, b in itertools.combinations(range(size), 2))
        best = max(information(pool(joint, option)) for option in merged)
        assert information(pool(joint, model.cut(size - 1))) == pytest.approx(best, abs=1e-12)
        assert model.relevances_[size - 2] == pytest.approx(best, abs=1e-12)
    assert is_valid_linkage(np.column_stack([model.children_, model.distances_, np.ones(13)]))
    assert model.relevances_[model.n_clusters_ - 2] < 0.9 * information(joint) <= model.relevance_


def test_merging_equal_laws_costs_exactly_nothing():
    model = ib.AgglomerativeIB(3).fit([[0.1, 0.2], [0.3, 0.6], [0.7, 0.1]])
    assert model.distances_[0] == 0 < model.distances_[1]
    assert model.n_clusters_ == 2


@pytest.mark.parametrize("seed", range(5))
def test_sequential_matches_brute_force(seed):
    joint = np.random.default_rng(seed).gamma(0.4, size=(7, 4))
    best = max(information(pool(joint, np.array(option))) for option in itertools.product(range(3), repeat=7))
    assert ib.SequentialIB(3, uniform_prior=False).fit(joint).relevance_ == pytest.approx(best)


def test_sequential_finds_topics_in_text_whatever_the_threads():
    rng = np.random.default_rng(0)
    topics = np.arange(400) % 4
    texts = [" ".join(f"w{word}" for word in rng.integers(10 * t, 10 * t + 14, 20)) for t in topics]
    one, two = (make_pipeline(CountVectorizer(), ib.SequentialIB(4, n_jobs=n)) for n in (1, 2))
    labels = one.fit_predict(texts[:300])
    np.testing.assert_array_equal(two.fit(texts[:300], topics[:300])[-1].labels_, labels)
    assert adjusted_rand_score(one.predict(texts), topics) == 1


def test_warnings():
    joint = np.random.default_rng(0).random((600, 5))
    with pytest.warns(ConvergenceWarning):
        ib.SequentialIB(max_iter=1).fit(joint)
    with pytest.warns(UserWarning, match="bin the columns"):
        ib.AgglomerativeIB().fit(joint, np.arange(600) % 2)


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (ib.InformationBottleneck(2, floor=0.1), np.eye(2), None, "not both"),
        (ib.AgglomerativeIB(2, floor=0.1), np.eye(2), None, "not both"),
        (ib.AgglomerativeIB(), np.random.default_rng(0).random((10_001, 2)), None, "at most 10,000"),
        (ib.SequentialIB(8000), sparse.eye_array(8000), None, "Clusters × columns"),
        (ib.AgglomerativeIB(), sparse.eye_array(20_000), None, "past the limit"),
        (ib.SequentialIB(0), np.eye(2), None, "n_clusters"),
        (ib.SequentialIB(), -np.eye(2), None, "Negative"),
        (ib.SequentialIB(), np.zeros((2, 2)), None, "no positive"),
        (ib.AgglomerativeIB(), [1, 2, 3], [0, 1], "3 rows"),
        (ib.AgglomerativeIB(), [1, 2], [0, None], "missing"),
        (ib.AgglomerativeIB(), pd.Series([1, 2]), pd.Series([0, 1], index=[1, 0]), "indexes"),
    ],
)
def test_bad_input(model, X, y, message):
    with pytest.raises(ib.InputError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize(("fitted", "new"), [("float64", "float32"), ("float32", "float64[pyarrow]")])
def test_a_value_keeps_its_cluster_at_another_precision(fitted, new):
    X = pd.DataFrame({"dose": [0.1, 0.1 + 1e-12, 0.2, 0.3, np.nan, 0.2]})
    model = ib.AgglomerativeIB(2).fit(X.astype(fitted), [0, 0, 1, 0, 1, 1])
    np.testing.assert_array_equal(model.transform(X.astype(new)), np.eye(2)[model.labels_])


def test_a_continuous_label_is_pointed_out():
    with pytest.warns(UserWarning, match="bin y first"):
        ib.AgglomerativeIB(2).fit(np.arange(600) % 4, np.linspace(0, 1, 600))


def test_unusable_threads_and_sparse_curves_are_refused():
    with pytest.raises(ib.InputError, match="n_jobs"):
        ib.SequentialIB(2, n_jobs=0).fit(np.eye(3))
    with pytest.raises(ib.InputError, match=r"pass joint\.toarray"):
        ib.bottleneck_curve(sparse.eye_array(3), [1])
