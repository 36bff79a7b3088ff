"""Time and peak memory of every public call and command, at one and at ten times the size.

Each run gets a fresh process. A call is timed after a small run has loaded what it needs; a command is
timed whole, start-up included. Memory is the process's peak, data and libraries included.
"""

import argparse
import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import infobound as ib

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def table(rows, seed=0):
    """16 numeric and 4 text columns, some with gaps, and a label that depends on six of them."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 16)).round(3)
    words = rng.integers(0, 12, (rows, 4))
    score = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.7 * x[:, 3] + (words[:, 0] % 3 == 0) - (x[:, 4] > 1)
    x[rng.random(rows) < 0.1, 5] = np.nan
    frame = pd.DataFrame(x).add_prefix("n")
    for at in range(4):
        frame[f"w{at}"] = pd.Categorical.from_codes(words[:, at], list("abcdefghijkl")).astype("str")
    return frame, score + 0.5 * rng.logistic(size=rows) > 0.5


def vectors(rows, width=384):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 20, rows)
    x = rng.standard_normal((rows, width), np.float32)
    x[:, :20] += 3 * np.eye(20, dtype=np.float32)[y]
    return x, y


def codes(rows, count):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, rows)
    noisy = (np.where(rng.random(rows) < rng.random(), rng.integers(0, 10, rows), y) for _ in range(count))
    return {
        f"c{at}": (7 * t + rng.integers(0, 2, rows)) % rng.integers(2, 40) for at, t in enumerate(noisy)
    }, y


def joint(rows):
    return np.random.default_rng(0).dirichlet(np.full(10, 0.5), rows)


def texts(count):
    words = np.array(
        [
            "the",
            "a",
            "cat",
            "dog",
            "bank",
            "card",
            "river",
            "money",
            "runs",
            "sleeps",
            "lost",
            "found",
            "red",
            "old",
            "near",
            "why",
        ]
    )
    return [" ".join(row) for row in np.random.default_rng(0).choice(words, (count, 9))]


def search(rows):
    from sklearn.cluster import KMeans

    estimator = ib.CertifiedSearch(KMeans(n_init=1, random_state=0), {"n_clusters": [8, 16, 32]}, floor="80%")
    return partial(estimator.fit, *vectors(rows, 20))


def counts(rows):
    from scipy import sparse

    rng = np.random.default_rng(0)
    cells = np.repeat(np.arange(rows), 30), rng.zipf(1.3, 30 * rows) % 2000
    return sparse.csr_array((np.ones(30 * rows), cells))


def posterior(X, y):
    return ib.tempered_posterior(X, y).risk_certificate()


def fitted(by):
    return ib.compress(*(vectors(3000) if by == "bytes" else table(5000, seed=1)), by=by, floor="60%")


# Each takes the size and returns the call to time.
CALLS = {
    "mutual_information, codes": (
        10**6,
        lambda n: partial(ib.mutual_information, codes(n, 1)[0]["c0"], codes(n, 1)[1]),
    ),
    "mutual_information, numbers": (
        10**5,
        lambda n: partial(ib.mutual_information, *vectors(n, 20)[0].T[:2]),
    ),
    "mutual_information, 20 columns": (10**4, lambda n: partial(ib.mutual_information, *table(n))),
    "information_by_column": (10**5, lambda n: partial(ib.information_by_column, *table(n))),
    "rows_needed": (
        10**6,
        lambda n: partial(ib.rows_needed, codes(n, 1)[0]["c0"], codes(n, 1)[1], floor="90%"),
    ),
    "select, candidates × 10⁵ rows": (100, lambda n: partial(ib.select, *codes(10**5, n), floor=1.0)),
    "select, rows × 20 candidates": (10**5, lambda n: partial(ib.select, *codes(n, 20), floor=1.0)),
    "CertifiedSearch": (10**4, search),
    "compress, segments": (10**5, lambda n: partial(ib.compress, *table(n), floor="85%")),
    "compress, rules": (10**4, lambda n: partial(ib.compress, *table(n), by="rules", floor="60%")),
    "compress, columns": (10**4, lambda n: partial(ib.compress, *table(n), by="columns", floor="85%")),
    "compress, bytes": (10**4, lambda n: partial(ib.compress, *vectors(n), by="bytes", floor="90%")),
    "transform, segments": (10**5, lambda n: partial(fitted("segments").transform, table(n)[0])),
    "check": (10**5, lambda n: partial(fitted("segments").check, *table(n))),
    "bottleneck_curve": (
        200,
        lambda n: partial(ib.bottleneck_curve, joint(n), np.geomspace(1, 100, 100), n_clusters=16),
    ),
    "solve_floor": (200, lambda n: partial(ib.solve_floor, joint(n), "40%", n_clusters=16)),
    "InformationBottleneck": (
        200,
        lambda n: partial(ib.InformationBottleneck(10, n_clusters=16).fit, joint(n)),
    ),
    "AgglomerativeIB": (200, lambda n: partial(ib.AgglomerativeIB(16).fit, joint(n))),
    "SequentialIB": (2000, lambda n: partial(ib.SequentialIB(16).fit, counts(n))),
    "tempered_posterior, risk certificate": (
        10**4,
        lambda n: partial(posterior, *table(n)),
    ),
    "variational_ib": (
        2000,
        lambda n: partial(ib.neural.variational_ib, *vectors(n, 32), floor="80%", epochs=3),
    ),
    "distill": (
        200,
        lambda n: partial(
            ib.neural.distill,
            texts(n),
            teacher=TEXT_MODEL,
            student=TEXT_MODEL,
            layers=1,
            floor="50%",
            cache=".",
        ),
    ),
}
COMMANDS = {
    "--help": None,
    "demo": None,
    "mi table.csv --target y": 10**5,
    "select table.csv --target y --floor 80%": 10**5,
    "compress table.csv --target y --floor 85% --out saved": 10**5,
    "apply segments table.csv --out coded.csv": 10**5,
    "apply bytes vectors.npy --out codes.npy": 10**5,
    "check segments table.csv": 10**5,
    "posterior table.csv --target y": 10**4,
}


def measure(call):
    cpu, wall = time.process_time(), time.perf_counter()
    call()
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    # On Linux ru_maxrss starts from the parent's peak, so the parent must stay small.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return wall, cpu, peak


def run_call(name, size):
    smallest, prepare = CALLS[name]
    prepare(max(smallest // 20, 100 if smallest > 100 else 2))()
    return measure(prepare(size))


def write_inputs(command, rows):
    from infobound.files.export import write_table

    if "table.csv" in command:
        X, y = table(rows)
        write_table("table.csv", [X.assign(y=y)])
    if "vectors.npy" in command:
        np.save("vectors.npy", vectors(rows)[0])
    for by in {"segments", "bytes"} & set(command.split()):
        fitted(by).save(by)


def run_command(command):
    from infobound.cli.main import main

    printed = io.StringIO()

    def call():
        try:
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                main(command.split())
        except SystemExit as ended:
            if ended.code:
                raise RuntimeError(printed.getvalue()) from None

    return measure(call)


def fresh(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run(name, size):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if name in CALLS:
            return fresh(run_call, name, size)
        fresh(write_inputs, name, size)
        return fresh(run_command, name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--data", help="not used")
    words = parser.parse_args().words
    print("| Case | Size | Seconds | CPU s | MB | Seconds at 10× | CPU s | MB | CPU ratio | Memory ratio |")
    for name, size in ({name: case[0] for name, case in CALLS.items()} | COMMANDS).items():
        if words and not any(word in name for word in words):
            continue
        runs = [run(name, factor * size) for factor in (1, 10)] if size else [run(name, None)]
        cells = [f"{wall:.2f} | {cpu:.2f} | {peak:.0f}" for wall, cpu, peak in runs]
        ratios = f"{runs[1][1] / runs[0][1]:.1f} | {runs[1][2] / runs[0][2]:.1f}" if size else "| | | |"
        print(f"| {name} | {f'{size:,}' if size else ''} | {' | '.join(cells)} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
