"""`compress` for each family and requirement, and what can be done with its result."""

from functools import partial
from tempfile import mkdtemp

import numpy as np

import infobound as ib
from benchmarks.cases.base import Call
from benchmarks.cases.synthetic import groups, people, scored_table, table, vectors, weights


def inputs(by, n, seed=0):
    return vectors(n, seed=seed) if by == "bytes" else table(n, seed)


def fitted(by):
    """On rows that no case uses again. A card cannot hold the table's interaction, hence the low floor."""
    if by == "bytes":
        return ib.compress(*inputs(by, 3000, seed=1), by=by, floor="60%", min_recall=0.5, codec="product")
    return ib.compress(*inputs(by, 10_000, seed=1), by=by, floor="40%")


def _compress(detail, size, make=table, **options):
    return Call("compress", detail, size, lambda n: partial(ib.compress, *make(n), **options))


def _compress_with(name, make):
    return Call(
        "compress",
        f"`{name}`",
        10**4,
        lambda n: partial(ib.compress, *table(n), floor="85%", **{name: make(n)}),
    )


def _on_new_rows(method, by, size=10**5, labelled=False):
    def prepare(n):
        X, y = inputs(by, n)
        return partial(getattr(fitted(by), method), *((X, y) if labelled else (X,)))

    return Call(f"Compression.{method}", by, size, prepare)


def own_model(n):
    X, score = scored_table(n)
    noise = np.random.default_rng(1).normal(size=n)
    return X.assign(model=score + noise), score > 0.5


def ten_classes(n):
    X, score = scored_table(n)
    return X, np.array(list("abcdefghij"))[(score.rank(pct=True) * 9.999).astype(int)]


def predictions(n):
    code, X = fitted("segments"), table(n)[0]
    return lambda: (code.predict(X), code.predict_proba(X))


def read_bytes(n):
    code = fitted("bytes")
    packed = code.transform(vectors(n)[0])
    return lambda: (code.decode(packed), code.classify(packed))


def monitor(n):
    code, (X, y) = fitted("segments"), table(n)
    return lambda: code.monitor(f"{mkdtemp(dir='.')}/log").update(X, y)


def batches(n):
    code, drawn = fitted("segments"), [table(1000, seed=2 + at) for at in range(n)]

    def watch():
        watcher = code.monitor(f"{mkdtemp(dir='.')}/log")
        for X, y in drawn:
            watcher.update(X, y)
        watcher.status.plot().savefig("monitor.png")

    return watch


def sql(n):
    code = ib.compress(*table(n), floor="85%")
    return lambda: (code.to_sql("sqlite"), code.to_sql("duckdb"))


def save(by, n):
    code = ib.compress(*inputs(by, n), by=by, floor="60%")
    return partial(code.save, "saved", force=True)


def load(n):
    ib.compress(*table(n), floor="85%").save("saved", force=True)
    return partial(ib.load, "saved")


def menu(n):
    codes = ib.compress(*table(n))

    def use():
        codes.choose(codes.certified[-1]).describe()
        codes.plot().savefig("menu.png")

    return use


def estimator(n):
    X, y = table(n)

    def fit_and_use():
        step = ib.Compressor(by="columns", floor="50%").fit(X, y)
        step.transform(X), step.get_support(), step.get_feature_names_out()
        step.choose(step.chosen).save("step", force=True)

    return fit_and_use


CASES = [
    _compress("segments", 10**5, floor="85%"),
    _compress("a menu", 10**4),
    _compress("numeric label", 10**4, scored_table, floor="85%"),
    _compress("ten classes", 10**4, ten_classes, floor="85%"),
    _compress("`min_accuracy`, `min_auc`", 10**4, min_accuracy=0.7, min_auc=0.75),
    _compress("`within`", 10**4, within={"auc": 0.05, "brier": 0.02}),
    _compress("`baseline`", 10**5, own_model, baseline="model", floor="85%"),
    _compress_with("weights", weights),
    _compress_with("groups", groups),
    _compress_with("time", np.arange),
    _compress("segments, `hide`", 10**4, people, floor="50%", hide="sex", max_gap=0.15),
    _compress("rules, `hide`", 10**4, people, by="rules", floor="15%", hide="sex", max_gap=0.15),
    _compress("rules", 10**4, by="rules", floor="60%"),
    _compress("scorecard", 10**4, by="scorecard", floor="40%"),
    _compress("scorecard, a menu with `tiers`", 10**4, by="scorecard", tiers=5, monotone={"n3": 1}),
    _compress("columns", 10**4, by="columns", floor="85%"),
    _compress("bytes, a label", 10**4, vectors, by="bytes", floor="80%"),
    _compress(
        "bytes, vectors as their own label", 10**4, lambda n: vectors(n, 64)[:1], by="bytes", floor="50%"
    ),
    _compress("bytes, `min_recall`", 10**4, lambda n: vectors(n)[:1], by="bytes", min_recall=0.7),
    Call(
        "Compressor",
        "columns: fit, transform and save",
        10**4,
        estimator,
        also="Compressor.fit Compressor.transform Compressor.get_support Compressor.get_feature_names_out "
        "Compressor.choose Compressor.save",
    ),
    *(_on_new_rows("transform", by) for by in ("segments", "rules", "columns")),
    _on_new_rows("transform", "bytes", 10**4),
    _on_new_rows("points", "scorecard"),
    Call("Compression.predict", "and probabilities", 10**5, predictions, also="Compression.predict_proba"),
    Call("Compression.decode", "and `classify`", 10**4, read_bytes, also="Compression.classify"),
    _on_new_rows("to_faiss", "bytes", 10**4),
    _on_new_rows("check", "segments", labelled=True),
    _on_new_rows("check", "bytes", 10**4, labelled=True),
    Call("Monitor.update", "one batch", 10**5, monitor, also="Compression.monitor Monitor"),
    Call("Monitor.update", "N batches of 1,000, and the plot", 20, batches, also="Monitoring.plot"),
    Call("Compression.to_sql", "segments, both dialects", 10**4, sql),
    Call("Compression.save", "segments, with the report", 10**4, partial(save, "segments")),
    Call("Compression.save", "bytes, with the report", 3000, partial(save, "bytes")),
    Call("load", "segments", 10**4, load),
    Call("Compression.plot", "a menu", 10**4, menu, also="Compression.choose Compression.describe"),
]
