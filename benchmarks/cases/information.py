"""Bounds on information and on a gap, and choosing among the user's candidates."""

from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.cluster import KMeans

import infobound as ib
from benchmarks.cases.base import Call
from benchmarks.cases.synthetic import (
    codes,
    correlated,
    groups,
    one_code,
    scored_table,
    table,
    vectors,
    weights,
)


def measures(n):
    t, y = one_code(n)
    return lambda: (ib.plugin_mutual_information(t, y), ib.plugin_entropy(np.bincount(t)))


def scores(n):
    rng = np.random.default_rng(0)
    drawn = {at: rng.beta(5 + at, 1, n) for at in range(20)}
    costs = {at: at for at in drawn}
    return lambda: ib.select({at: ib.Scores(each) for at, each in drawn.items()}, floor=0.9, cost=costs)


def channels(n):
    x, y = vectors(n, 20)
    chances = softmax(3 * x.astype(float), axis=1)

    def choose():
        candidates = {
            "categorical": ib.CategoricalChannel(chances),
            "gaussian": ib.GaussianChannel(x[:, :8], 0.5),
            "decoded": ib.Decoded(chances),
        }
        return ib.select(candidates, y, floor=0.5, cost={name: len(name) for name in candidates})

    return choose


def search(n):
    X, y = vectors(n, 20)

    def fit_and_use():
        grid = {"n_clusters": [8, 16, 32]}
        found = ib.CertifiedSearch(KMeans(n_init=1, random_state=0), grid, floor="70%").fit(X, y)
        found.transform(X), found.get_feature_names_out()
        found.choose(found.chosen).save("search", force=True)

    return fit_and_use


def search_plot(n):
    grid = {"random_state": range(n)}
    found = ib.CertifiedSearch(KMeans(16, n_init=1), grid).fit(*vectors(1000, 20))
    return lambda: found.plot().savefig("plane.png")


def menu(n):
    found = ib.select(*codes(10_000, n))

    def use():
        found.choose(found.certified[0]).to_dict()
        found.plot().savefig("plane.png")

    return use


def column_plot(n):
    x, y = correlated(2000, n)
    found = ib.information_by_column(x, y[:, 0] > 0)
    return lambda: found.plot().savefig("columns.png")


def _information(detail, size, make, **options):
    return Call(
        "mutual_information", detail, size, lambda n: partial(ib.mutual_information, *make(n), **options)
    )


CASES = [
    _information("codes", 10**6, one_code),
    _information("codes, both sides", 10**6, one_code, side="both", labels=range(10)),
    Call(
        "mutual_information",
        "codes, `given`",
        10**5,
        lambda n: partial(ib.mutual_information, *one_code(n), given=np.arange(n) % 5),
    ),
    Call(
        "mutual_information",
        "codes, `weights` and `groups`",
        10**5,
        lambda n: partial(ib.mutual_information, *one_code(n), weights=weights(n), groups=groups(n)),
    ),
    _information("two numbers", 10**5, partial(correlated, width=1)),
    _information("a table", 10**4, table),
    _information("a table, numeric label", 10**4, scored_table),
    _information("vectors of 8, vector label", 10**4, partial(correlated, width=8)),
    Call("information_by_column", "", 10**5, lambda n: partial(ib.information_by_column, *table(n))),
    Call(
        "information_by_column",
        "numeric label",
        10**5,
        lambda n: partial(ib.information_by_column, *scored_table(n)),
    ),
    Call("ColumnInformation.plot", "N columns", 20, column_plot),
    Call("rows_needed", "", 10**6, lambda n: partial(ib.rows_needed, *one_code(n), floor="90%")),
    Call("plugin_mutual_information", "and entropy", 10**6, measures, also="plugin_entropy"),
    Call("group_gap", "", 10**5, lambda n: partial(ib.group_gap, *one_code(n))),
    Call("select", "20 codes", 10**5, lambda n: partial(ib.select, *codes(n, 20), floor=0.5)),
    Call("select", "N codes of 10⁵ rows", 100, lambda n: partial(ib.select, *codes(10**5, n), floor=0.5)),
    Call("select", "20 codes, a share", 10**5, lambda n: partial(ib.select, *codes(n, 20), floor="80%")),
    Call("select", "20 `Scores`", 10**5, scores, also="Scores"),
    Call(
        "select", "channels and `Decoded`", 10**4, channels, also="CategoricalChannel GaussianChannel Decoded"
    ),
    Call("Selection.plot", "N candidates", 100, menu, also="Selection.choose Selection.to_dict"),
    Call(
        "CertifiedSearch",
        "fit, transform and save",
        10**4,
        search,
        also="CertifiedSearch.fit CertifiedSearch.transform CertifiedSearch.get_feature_names_out "
        "CertifiedSearch.choose CertifiedSearch.save",
    ),
    Call("CertifiedSearch.plot", "N settings", 5, search_plot),
]
