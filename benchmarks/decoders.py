"""How much of the truth the decoders certify: on small samples, on laws made here, and on benchmark-mi.

The last needs --data DIR, into which benchmarks/peers/beyond_normal.py has drawn its tasks and run its peers.
"""

import json
import math

import numpy as np
import pandas as pd
from scipy import integrate, stats

import infobound as ib
from benchmarks.timing import cpu_seconds, data_folder

ROWS = 10_000


def gaussian(rho):
    return -math.log1p(-(rho**2)) / 2


def entropy(density, low, high):
    grid = np.linspace(low, high, 3000)
    values = density(grid) + 1e-300
    return -integrate.trapezoid(values * np.log(values), grid)


def turned(rows, rng):
    return rows @ stats.ortho_group.rvs(rows.shape[1], random_state=rng)


def laws(rng):
    """Name, x, y and the truth."""
    normal, points = rng.standard_normal, stats.norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    noise = 0.29
    square = entropy(lambda y: stats.norm.pdf(y, points**2, noise).mean(axis=0), -2, 16)
    square -= stats.norm.entropy(scale=noise)
    for width in (1, 2, 8, 9, 25):
        x, y = normal((ROWS, 5)), normal((ROWS, width))
        y[:, 0] = x[:, 0] ** 2 + noise * y[:, 0]
        yield f"y₀ = x₀² + noise, 5 × {width}", x, y, square
    yield "the same, 5 × 25, both sides rotated", turned(x, rng), turned(y, rng), square

    x = normal((ROWS, 2))
    truth = entropy(lambda y: stats.norm.pdf(y, 0, abs(points)).mean(axis=0), -15, 15)
    truth -= stats.norm.entropy() - (np.euler_gamma + math.log(2)) / 2
    yield "y = abs(x₀) · noise, 2 × 1", x, abs(x[:, 0]) * normal(ROWS), truth

    x, y = normal((2, ROWS, 12))
    y[:, :3] = [0.9, 0.7, 0.5] * x[:, :3] + np.sqrt([0.19, 0.51, 0.75]) * y[:, :3]
    truth = sum(map(gaussian, (0.9, 0.7, 0.5)))
    yield (
        "three directions, rotated, then heavy tails",
        np.sinh(2 * turned(x, rng)),
        turned(y, rng) ** 3,
        truth,
    )

    word, x, y = rng.integers(0, 4, ROWS), normal(ROWS), normal((ROWS, 6))
    y[:, 0] = 0.8 * np.where(word % 2, x, -x) + 0.6 * y[:, 0]
    table = pd.DataFrame(
        {"word": np.array(list("abcd"))[word], "x": np.exp(x), "count": rng.poisson(3, ROWS)}
    )
    table["gaps"] = np.where(rng.random(ROWS) < 0.3, np.nan, normal(ROWS))
    yield "mixed columns, a word flips a slope; 6 rotated", table, turned(y, rng), gaussian(0.8)

    codes = rng.integers(0, 256, (ROWS, 4), dtype=np.uint8)
    meanings = normal((4, 256))
    signal = meanings[np.arange(4), codes].sum(axis=1)
    yield "four bytes that add up", codes, signal + 1.5 * normal(ROWS), math.log1p(signal.var() / 1.5**2) / 2


def small_samples(rng, runs=400):
    def pairs(rows, rho):
        return [
            ib.mutual_information(*pair.T)
            for pair in rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], (runs, rows))
        ]

    tables = rng.multinomial(100, [0.35, 0.15, 0.15, 0.35], runs).reshape(-1, 2, 2)
    counted = [ib.mutual_information(counts=table) for table in tables]
    print(
        f"correlation 0.8, 100 rows: median estimate {np.median([e.estimate for e in pairs(100, 0.8)]):.3f}"
    )
    for name, found in [("70/30 table, 100 rows", counted), ("correlation 0.3, 300 rows", pairs(300, 0.3))]:
        print(f"{name}: positive bound in {np.mean([each.lower > 0 for each in found]):.0%}")


def beyond_normal(folder):
    rows = []
    for place, name in enumerate(sorted(path.stem for path in folder.glob("*.npz"))):
        drawn = dict(np.load(folder / f"{name}.npz"))
        seconds, found = cpu_seconds(lambda drawn=drawn: ib.mutual_information(drawn["x"], drawn["y"]), 1)
        row = {"task": name, "set": ("tuned", "apart")[place % 2], "seconds": seconds}
        row |= {"bound": found.lower / drawn["truth"], "estimate": found.estimate / drawn["truth"]}
        for peer in ("KSG", "MINE"):
            if (path := folder / f"{name}.{peer}.json").exists():
                result = json.loads(path.read_text())
                row |= {peer: result["estimate"] / drawn["truth"], f"{peer} seconds": result["seconds"]}
        rows.append(row)
    table = pd.DataFrame(rows).set_index("task")
    print(table.round(2).to_string())
    parts = {**dict(iter(table.groupby("set"))), "all": table, "with both peers": table.dropna()}
    for name, part in parts.items():
        print(f"\n{name}: {len(part)} tasks")
        print(part.drop(columns="set").agg(["median", "min", "max", "sum"]).round(3).to_string())


def main():
    folder = data_folder(__doc__)
    rng = np.random.default_rng(0)
    small_samples(rng)
    print("| Law | Truth | Bound | Estimate |\n|---|--:|--:|--:|")
    for name, x, y, truth in laws(rng):
        found = ib.mutual_information(x, y)
        print(f"| {name} | {truth:.2f} | {found.lower:.2f} | {found.estimate:.2f} |", flush=True)
    if folder is not None and (folder / "beyond-normal").is_dir():
        beyond_normal(folder / "beyond-normal")
    else:
        print(
            "Skipped the tasks of benchmark-mi (Czyż and others). They need, under --data, the folder "
            "beyond-normal, which `python benchmarks/peers/beyond_normal.py DIR` makes."
        )


if __name__ == "__main__":
    main()
