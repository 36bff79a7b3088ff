"""Reading and streaming CSV files, beside pandas, at one and ten times the rows.

pandas is told the separator and decimal mark. Each case runs in a fresh process, for its peak memory.
"""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import cpu_seconds
from infobound.data.schema import Schema
from infobound.files.export import write_table
from infobound.files.streaming import stream_table
from infobound.files.tables import read_table

NAMES = [f"c{i}" for i in range(20)]


def make(path: Path, rows: int) -> None:
    rng = np.random.default_rng(1)
    columns = [rng.normal(size=rows).round(5) for _ in range(12)]
    columns += [rng.integers(0, 10**digits, rows) for digits in range(2, 6)]
    columns += [rng.choice([f"level {i}" for i in range(30)], rows) for _ in range(4)]
    write_table(path, [pd.DataFrame(dict(zip(NAMES, columns, strict=True)))], force=True)
    path.with_suffix(".eu").write_bytes(path.read_bytes().replace(b",", b";").replace(b".", b","))


def copy_with_pandas(path: Path) -> None:
    with path.with_name("out.csv").open("w") as out:
        for number, chunk in enumerate(pd.read_csv(path, chunksize=100_000)):
            chunk.assign(sign=chunk["c0"] > 0).to_csv(out, header=not number, index=False)


def copy(path: Path) -> None:
    fitted = Schema.fit(pd.read_csv(path, nrows=2000)).columns
    batches = (b.with_columns({"sign": b.frame["c0"] > 0}) for b in stream_table(path, None, fitted))
    write_table(path.with_name("out.csv"), batches, force=True)


CASES = {
    "read": (read_table, pd.read_csv),
    "read, decimal commas": (
        lambda path: read_table(path.with_suffix(".eu")),
        lambda path: pd.read_csv(path.with_suffix(".eu"), sep=";", decimal=","),
    ),
    "stream and write": (copy, copy_with_pandas),
}


def measure(case: str, side: int, path: Path) -> tuple[float, float]:
    seconds, _ = cpu_seconds(lambda: CASES[case][side](path) is None, repeats=2)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    print("| Case | Rows | infobound | pandas | pandas / infobound |\n|---|---|---|---|---|")
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        path = Path(folder, "table.csv")
        for rows in (100_000, 1_000_000):
            fresh.submit(make, path, rows).result()
            for case in CASES:
                ours, peer = (fresh.submit(measure, case, side, path).result() for side in (0, 1))
                cells = " | ".join(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in (ours, peer))
                print(f"| {case} | {rows:,} | {cells} | {peer[0] / ours[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
