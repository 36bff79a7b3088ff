"""Reading and streaming CSV files, beside pandas: made-up tables of three sizes, and with --data real ones.

pandas is told the separator, the decimal mark and whether there is a header. Each case runs in a fresh
process, for its peak memory. CPU time is on one thread, and wall time with each library's usual threads.
"""

import gzip
import multiprocessing
import resource
import tempfile
import timeit
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.public_data import ADULT, BANK, BIKES, MUSHROOMS
from benchmarks.timing import cpu_seconds, data_folder
from infobound.data.schema import Schema
from infobound.files.export import write_table
from infobound.files.streaming import stream_table
from infobound.files.tables import read_table

NAMES = [f"c{i}" for i in range(20)]
REAL = {
    ADULT: {"header": None, "skipinitialspace": True},
    MUSHROOMS: {"header": None},
    BANK: {"sep": ";"},
    BIKES: {"parse_dates": ["dteday"]},
}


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


def measure(call: partial, repeats: int) -> tuple[float, float, float]:
    """The least CPU and wall seconds, and the peak megabytes."""
    wall = min(timeit.repeat(call, number=1, repeat=repeats))
    pa.set_cpu_count(1)
    if hasattr(pd.options.mode, "max_threads"):  # From version 3.1, pandas reads in parallel.
        pd.options.mode.max_threads = 1
    cpu, _ = cpu_seconds(lambda: call() is None, repeats)
    return cpu, wall, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cases(folder: Path, data: Path | None, fresh: ProcessPoolExecutor) -> Iterator[tuple]:
    """Each one's name, our call, pandas' call, and how often to repeat them."""

    def reading(name: str, path: Path, repeats: int, **told: object) -> tuple:
        return name, partial(read_table, path), partial(pd.read_csv, path, **told), repeats

    path = folder / "table.csv"
    for rows, repeats in ((1000, 9), (100_000, 9), (1_000_000, 3)):
        fresh.submit(make, path, rows).result()
        yield reading(f"read {rows:,} rows", path, repeats)
        if rows > 1000:
            yield reading("… with decimal commas", path.with_suffix(".eu"), repeats, sep=";", decimal=",")
            yield "… stream and write", partial(copy, path), partial(copy_with_pandas, path), 1
    for table, told in REAL.items():
        if table.found(data, "a real table"):
            source, plain = table.paths(data)[0], folder / Path(table.files[0]).name
            content = source.read_bytes()
            plain.write_bytes(gzip.decompress(content) if source.suffix == ".gz" else content)
            yield reading(f"read {plain.name}", plain, 9, **told)


def main() -> None:
    data = data_folder(__doc__)
    print("| Case | CPU ms, infobound / pandas | Speed | Wall ms | Speed | Peak MB |\n" + "|---" * 6 + "|")
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        for name, *calls, repeats in cases(Path(folder), data, fresh):
            ours, peer = (fresh.submit(measure, call, repeats).result() for call in calls)
            times = [
                f"{1e3 * ours[i]:,.1f} / {1e3 * peer[i]:,.1f} | {peer[i] / ours[i]:.2f}×" for i in (0, 1)
            ]
            print(f"| {name} | {' | '.join(times)} | {ours[2]:.0f} / {peer[2]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
