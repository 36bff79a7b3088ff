"""`check`, `monitor` and segments as SQL on adult."""

import sqlite3
from collections import Counter
from contextlib import closing

import duckdb
import numpy as np

import infobound as ib
from benchmarks.public_data import ADULT, BANK, adult, bank
from benchmarks.timing import cpu_seconds, data_folder

SEEDS, STREAMS_A_FIT = range(5), 20
QUIET, LONG, AFTER = 10_000, 50_000, 10_000


def checks(X, y, new_X, new_y):
    reversed_y = np.where(new_y == ">50K", "<=50K", ">50K")
    for floor in ("80%", "90%", "95%"):
        codes = [ib.compress(X, y, floor=floor, rng=seed) for seed in SEEDS]
        for title, labels in (("unchanged", new_y), ("reversed", reversed_y)):
            verdicts = Counter(code.check(new_X, labels).verdict for code in codes)
            print(f"check, {floor}, {title}: {dict(verdicts)}", flush=True)
    return codes


def alarm_at(code, X, y, rng, batches):
    """Each batch is so many rows, drawn with replacement, and the share of its labels that is shuffled."""
    monitor = code.monitor()
    for rows, shuffled in batches:
        drawn = rng.integers(0, len(y), rows)
        labels = y.to_numpy()[np.where(rng.random(rows) < shuffled, rng.permutation(drawn), drawn)]
        status = monitor.update(
            X.take(drawn), labels, independent=True, allow_repeats=True, allow_changes=True
        )
    return status.raised_at


def streams(codes, X, y):
    rng = np.random.default_rng(0)
    alarms = [alarm_at(code, X, y, rng, [(LONG, 0)]) for code in codes for _ in range(STREAMS_A_FIT)]
    print(f"unchanged streams of {LONG:,} rows: {sum(map(bool, alarms))} alarms in {len(alarms)}", flush=True)
    for shuffled in (1, 0.25, 0.1):
        batches = [(QUIET, 0), (AFTER if shuffled < 0.25 else AFTER // 4, shuffled)]
        delays = [(alarm_at(code, X, y, rng, batches) or np.inf) - QUIET for code in codes for _ in range(8)]
        quantiles = np.quantile(delays, [0.5, 0.9], method="higher")
        print(
            f"{shuffled:.0%} shuffled: median and 90% delay {quantiles} rows, of {len(delays)} streams",
            flush=True,
        )


def sql(code, X):
    seconds, codes = cpu_seconds(lambda: code.transform(X))
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect(config={"threads": 1}) as duck:
        X.to_sql("people", lite, index=False)
        duck.register("people", X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object)))
        for dialect, database in (("sqlite", lite), ("duckdb", duck)):
            query = f"SELECT {code.to_sql(dialect)} FROM people"
            own, found = cpu_seconds(
                lambda database=database, query=query: database.execute(query).fetchall(), 1
            )
            wrong = (np.ravel(found) != codes).sum()
            print(f"{dialect}: {len(query):,} characters, {wrong} of {len(X):,} rows differ, {own:.1f} CPU s")
    print(f"transform: {seconds:.2f} CPU s")


def main():
    folder = data_folder(__doc__)
    if ADULT.found(folder, "checks, monitors and SQL"):
        X, y = adult(folder, test=True)
        codes = checks(*adult(folder), X, y)
        streams(codes, X, y)
        sql(codes[0], X)
    if BANK.found(folder, "the latest rows of a table in time order"):
        X, y = bank(folder)
        print(ib.compress(X, y, floor="85%", time=X.index).latest.round(3))


if __name__ == "__main__":
    main()
