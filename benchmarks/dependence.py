"""How often the check for dependent rows is right, what gets past it, and what it costs."""

import numpy as np
import pandas as pd

import infobound as ib
from benchmarks.dependent_tables import DEPENDENT, HARDER, HONEST, plain, random_honest_table
from benchmarks.public_data import ADULT, BANK, BIKES, MUSHROOMS, tables
from benchmarks.timing import cpu_seconds, data_folder
from infobound.dependence.review import review_rows

SEEDS = range(20)
SIZES = (300, 1500, 6000)


def lower_bounds(result):
    return [each["lower"] or 0 for each in result.to_dict()["candidates"]]


JOBS = {
    "compress": lambda X, y: max(lower_bounds(ib.compress(X, y))),
    "mi": lambda X, y: ib.mutual_information(X, y).lower,
    "by column": lambda X, y: ib.information_by_column(X, y).table.lower.max(),
    "select": lambda X, y: max(lower_bounds(ib.select({"all": X, "first": X.x0}, y, cost=COSTS))),
    "posterior": lambda X, y: certified_posterior(X, y).bound is not None,
}
COSTS = {"all": 2, "first": 1}


def samples(make, rows):
    return [make(np.random.default_rng(seed), rows) for seed in SEEDS]


def is_withheld(X, y):
    return bool(review_rows(X, pd.DataFrame({"y": y})).withheld)


def rates():
    print(f"Withheld, of {len(SEEDS)} seeds, at {SIZES} rows; then the most nats that `compress` certified")
    for title, makers in (("Dependent", DEPENDENT | HARDER), ("Honest", HONEST)):
        print(title)
        for name, make in makers.items():
            cells = []
            for rows in SIZES:
                passed = [sample for sample in samples(make, rows) if not is_withheld(*sample)]
                false = [JOBS["compress"](*sample) for sample in passed] if title == "Dependent" else []
                worst = f" ({np.count_nonzero(false)} certified, to {max(false):.2f})" if any(false) else ""
                cells.append(f"{len(SEEDS) - len(passed):2}{worst}".ljust(28))
            print(f"  {name:42}{''.join(cells)}", flush=True)


def false_alarms(count=3000):
    rng = np.random.default_rng(1)
    withheld = sum(is_withheld(*random_honest_table(rng)) for _ in range(count))
    print(f"Withheld: {withheld} of {count:,} independent tables of random shapes")


def whole_jobs():
    print(f"False certificates, of {len(SEEDS)} seeds at 1,500 rows")
    for name, make in DEPENDENT.items():
        drawn = samples(make, 1500)
        print(
            f"  {name:42}", {job: sum(bool(run(*t)) for t in drawn) for job, run in JOBS.items()}, flush=True
        )


def blocks_of_series():
    print(f"False certificates of `compress`, of {len(SEEDS)} seeds, with blocks of a series as groups")
    for name in ("random walks", "AR(0.99)"):
        drawn, found = samples(DEPENDENT[name], 1500), {}
        for block in (5, 10, 25, 50, 100):
            groups = np.arange(1500) // block
            found[block] = sum(bool(ib.compress(X, y, groups=groups).certified) for X, y in drawn)
        print(f"  {name:42}", found, flush=True)


def certified_posterior(X, y, **options):
    return ib.tempered_posterior(X, y, "logistic", **options).risk_certificate()


def cost(title, call, *data, repeats=5, **options):
    checked, result = cpu_seconds(lambda: call(*data, **options), repeats)
    vouched, _ = cpu_seconds(lambda: call(*data, independent=True, **options), repeats)
    sampling = getattr(result, "selection", result).sampling
    found = "withheld" if sampling.withheld else sampling.left_out and f"left out {sampling.left_out:.2g}"
    print(f"  {title:42}{1000 * vouched:9.1f} ms {checked / vouched - 1:+6.0%}  {found or ''}", flush=True)


def costs(folder):
    print("CPU time without the check, and what the check adds")
    rng = np.random.default_rng(0)
    for rows in (200, 1500, 20_000, 10**7):
        for levels in (8, 256):
            t = rng.integers(0, levels, rows)
            cost(f"mi, {rows:,} codes of {levels}", ib.mutual_information, t, t % 2, repeats=25)
    for rows in (1500, 200_000):
        X, y = plain(rng, rows)
        codes = {count: pd.qcut(X.x0, count, labels=False) for count in (2, 8, 64)}
        cost(f"mi, {rows:,} numbers", ib.mutual_information, X.x0, y, repeats=25)
        cost(f"mi, {rows:,} rows of 4", ib.mutual_information, X, y)
        cost(f"by column, {rows:,} rows of 4", ib.information_by_column, X, y)
        cost(f"select, {rows:,} rows of 3 codes", ib.select, codes, y, floor=0.05, repeats=25)
        cost(f"posterior, {rows:,} rows of 4", certified_posterior, X, y, repeats=15)
        cost(f"compress, {rows:,} rows of 4", ib.compress, X, y, floor=0.05)
    for name, (X, y) in tables(folder, ADULT, BANK, BIKES, MUSHROOMS).items():
        cost(f"by column, {name}", ib.information_by_column, X, y)
        cost(f"compress, {name}", ib.compress, X, y, floor="80%", repeats=2)


def main():
    costs(data_folder(__doc__))
    rates()
    false_alarms()
    whole_jobs()
    blocks_of_series()


if __name__ == "__main__":
    main()
