import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import infobound as ib

X, Y = make_blobs(1500, 4, centers=4, random_state=0)


def test_a_memorising_encoder_certifies_nothing_on_coin_flips():
    y = np.random.default_rng(0).integers(0, 2, len(X))
    search = ib.CertifiedSearch(KNeighborsClassifier(), {"n_neighbors": [1]}, floor=0.01).fit(X, y)
    assert (search.best_estimator_, search.best_params_) == (None, None)
    with pytest.raises(ib.NotCertifiedError, match="Nothing certified"):
        search.transform(X)


def test_a_pipeline_of_clusterers_with_one_bad_setting(tmp_path):
    pipeline = make_pipeline(StandardScaler(), KMeans(n_init=2, random_state=0))
    search = clone(ib.CertifiedSearch(pipeline, {"kmeans__n_clusters": [-1, 2, 4, 8]}, floor=1.1)).fit(X, Y)
    assert search.best_params_ == {"kmeans__n_clusters": 4}
    assert search.results_.error.notna().tolist() == [True, False, False, False]
    assert search.transform(X).shape == (len(X), 1)
    search.save(tmp_path / "search")
    assert ib.load(tmp_path / "search").chosen == "kmeans__n_clusters=4"


def test_cost_and_processes():
    settings = {"floor": 0.5, "cost": lambda fitted: -fitted.n_components_}
    one, two = (
        ib.CertifiedSearch(PCA(), {"n_components": [1, 2]}, n_jobs=n, **settings).fit(X, Y) for n in (1, 2)
    )
    assert one.best_params_ == {"n_components": 2}
    assert one.selection_.to_dict() == two.selection_.to_dict()


class Recorder(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_, self.encoded_ = X[:, 0], []
        return self

    def transform(self, X):
        self.encoded_.extend(X[:, 0])
        return X[:, 1]


def test_training_groups_never_reach_the_test_and_the_winner_is_not_refitted():
    groups = np.arange(len(X)) // 3
    search = ib.CertifiedSearch(Recorder(), {}, floor=0.5).fit(np.column_stack([groups, Y]), Y, groups=groups)
    assert len(search.best_estimator_.fitted_) == 600
    assert set(search.best_estimator_.fitted_).isdisjoint(search.best_estimator_.encoded_)


def test_texts_and_sparse_codes():
    texts = [f"word{label} filler{at % 7}" for at, label in enumerate(Y)]
    search = ib.CertifiedSearch(CountVectorizer(), {"max_features": [1, 4]}, floor=1.0).fit(texts, list(Y))
    assert search.best_params_ == {"max_features": 4}


def test_when_every_candidate_fails_the_cause_is_named():
    with pytest.raises(ib.InputError, match="n_components"):
        ib.CertifiedSearch(PCA(), {"n_components": [99]}, floor=0.5).fit(X, Y)


def test_the_bottleneck_solvers_are_certified_by_their_clusters():
    values = 5 * Y[:, None] + np.arange(len(Y))[:, None] % 5
    search = ib.CertifiedSearch(ib.InformationBottleneck(50), {"n_clusters": [2, 4]}, floor=1.0).fit(
        values, Y
    )
    assert len(np.unique(search.transform(values))) == 4


def test_a_frozen_step_keeps_the_caveat_about_training_rows():
    frozen = FrozenEstimator(KNeighborsClassifier(1).fit(X, Y))
    for estimator in (frozen, make_pipeline(frozen)):
        assert "unseen in training" in str(ib.CertifiedSearch(estimator, {}, floor=0.5).fit(X, Y).selection_)
