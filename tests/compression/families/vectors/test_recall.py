"""The certificate on recall, judged by FAISS on queries that no part of the job has seen."""

import sys

import faiss
import numpy as np
import pandas as pd
import pytest

import infobound as ib


def vectors(rows, seed, width=8):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(rows, width)) * np.linspace(1.5, 0.5, width) + 0.5).astype("f4")


def true_recall(index, X, queries, k=10, metric="euclidean"):
    X = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    truth = faiss.knn(queries, X, k, faiss.METRIC_L2 if metric == "euclidean" else faiss.METRIC_INNER_PRODUCT)
    return (truth[1][:, :, None] == index.search(queries, k)[1][:, None, :]).any(axis=2).mean()


def one_codec(X, **arguments):
    """Only one candidate exists: both dimensions at 4 bits."""
    return ib.compress(X, by="bytes", codec="scalar", max_size=1, **arguments)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner-product"])
def test_the_saved_index_keeps_the_recall_for_new_queries(tmp_path, metric):
    X, asked = vectors(1200, 0), vectors(6000, 1) * 0.7 - 0.5
    result = ib.compress(X, by="bytes", min_recall=0.8, queries=asked[:900], metric=metric, k=5)
    assert "recall@5 ≥ 0.8 by " + metric[:5] in result.statement.replace("Eu", "eu")
    assert "in an index of these 1,200 vectors" in result.statement
    result.save(tmp_path / "saved")
    index = faiss.read_index(str(tmp_path / "saved" / "index.faiss"))
    index.add(X)
    assert 0.8 <= true_recall(index, X, asked[900:], 5, metric) <= 0.93
    loaded = ib.load(tmp_path / "saved")
    assert loaded.statement == result.statement
    found = loaded.to_faiss(X).search(asked[:900], 5)[1]
    assert (found == index.search(asked[:900], 5)[1]).mean() > 0.99


@pytest.mark.parametrize("runs", [60, pytest.param(1000, marks=pytest.mark.long)])
def test_a_floor_just_above_the_truth_is_rarely_certified(runs, at_most):
    X = vectors(400, 0, width=2)
    index = one_codec(X, min_recall=0.2, queries=vectors(300, 1, 2)).to_faiss(X)
    truth = true_recall(index, X, vectors(200_000, 2, 2))

    def certified(floor, runs):
        trials = (
            one_codec(X, min_recall=floor, queries=vectors(300, 3 + at, 2), delta=0.1) for at in range(runs)
        )
        return sum(result.chosen is not None for result in trials)

    assert at_most(certified(truth + 0.002, runs), runs, 0.1)
    assert certified(truth - 0.05, 10) >= 9


def test_a_query_finds_neither_itself_nor_its_group():
    """A copy is found far more often than a true neighbour is."""
    X = vectors(600, 0, width=12)
    arguments = {"by": "bytes", "codec": "residual", "max_size": 3, "k": 1}
    for copies in (1, 3):
        rows, groups = np.repeat(X, copies, axis=0), np.repeat(np.arange(600), copies)
        menu = ib.compress(rows, groups=groups if copies > 1 else None, **arguments)
        best = menu.choose(menu.certified[-1])
        assert f"in an index of {480 * copies:,} of these {600 * copies:,} vectors" in best.statement
        assert 0.1 < best.floor <= true_recall(best.to_faiss(X), X, vectors(5000, 1, 12), k=1) + 0.03


def test_recall_is_certified_on_the_whole_index():
    X = vectors(40_000, 0, width=2)
    menu = one_codec(X, queries=vectors(600, 1, 2))
    result = menu.choose(menu.certified[0])
    truth = true_recall(result.to_faiss(X), X, vectors(3000, 2, 2))
    assert truth - 0.03 < result.floor <= truth + 0.005


def test_check_names_the_index_that_it_searched():
    result = ib.compress(vectors(700, 0, 4), by="bytes", min_recall=0.6)
    found = result.check(vectors(900, 1, 4))
    assert found.verdict == "holds"
    assert "of the new vectors" in found.statement
    assert "700" not in found.statement
    assert result.check(vectors(900, 1, 4) + 20, allow_changes=True).verdict == "fails"


def test_vectors_beyond_single_precision_get_no_index():
    result = ib.compress(vectors(500, 0, 4).astype(float) + 1e7, by="bytes", min_recall=0.6)
    with pytest.raises(ib.InputError, match="subtract their mean"):
        result.to_faiss()


def test_bad_searches_are_named():
    X = vectors(300, 0)
    for arguments, message in [
        ({"queries": X[:100]}, "find themselves"),
        ({"queries": vectors(100, 1, 5)}, "5 dimensions, but X has 8"),
        ({"queries": np.full((9, 8), np.nan)}, "missing"),
        ({"queries": vectors(100, 1), "weights": np.ones(300)}, "weights"),
        ({"metric": "manhattan"}, "cosine"),
        ({"k": 290}, "more vectors"),
        ({"k": 0}, "whole number"),
        ({"codec": "label"}, "needs a label"),
    ]:
        with pytest.raises(ib.InputError, match=message):
            ib.compress(X, by="bytes", min_recall=0.5, **arguments)
    with pytest.raises(ib.InputError, match="by='bytes' only"):
        ib.compress(X, X[:, 0] > 0, metric="cosine")


def test_the_command_and_the_estimator_take_a_search(tmp_path, command):
    X, queries = vectors(500, 0), vectors(400, 1)
    np.save(tmp_path / "X.npy", X)
    pd.DataFrame({"text": "a query", "vector": list(queries)}).to_parquet(tmp_path / "queries.parquet")
    flags = ["--by", "bytes", "--min-recall", "0.6", "--metric", "cosine", "--k", "3", "--codec", "product"]
    files = [tmp_path / "X.npy", "--queries", tmp_path / "queries.parquet", "--out", tmp_path / "saved"]
    assert command("compress", *files, *flags)[0] == 0
    step = ib.Compressor(
        "bytes", None, min_recall=0.6, queries=queries, metric="cosine", k=3, codec="product"
    )
    for result in (ib.load(tmp_path / "saved"), step.fit(X).result_):
        assert "recall@3 ≥ 0.6 by cosine for independent queries" in result.statement
        assert "pq" in result.chosen


def test_bytes_need_faiss_only_for_the_index(tmp_path, monkeypatch):
    package = "infobound.compression.families.vectors"
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "faiss", None)
        without.delitem(sys.modules, f"{package}.faiss_index", raising=False)
        without.delattr(f"{package}.faiss_index", raising=False)
        result = ib.compress(vectors(400, 0, 3), by="bytes", min_recall=0.5)
        result.save(tmp_path / "saved")
        with pytest.raises(ImportError, match="the 'faiss' extra"):
            result.to_faiss()
    assert not (tmp_path / "saved" / "index.faiss").exists()
    assert ib.load(tmp_path / "saved").to_faiss().is_trained
