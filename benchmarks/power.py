"""Rows needed: the gap of each bound, and the margin at which `select` passes half the time.

Needs joint-tables.json in the --data folder: laws with their true information.
"""

import json

import numpy as np

import infobound as ib
from benchmarks.timing import data_folder

DELTA, NORMAL_QUANTILE = 0.1, 1.2815515655
GAP_RUNS, SELECT_RUNS, SELECT_ROWS = 400, 1000, 100_000


def counts(law, rows, rng):
    joint = np.array(law["joint"])
    return rng.multinomial(rows, joint.ravel() / joint.sum()).reshape(joint.shape)


def gaps(law, rows, rng, method, runs):
    bounds = [
        ib.mutual_information(counts=counts(law, rows, rng), delta=DELTA, method=method) for _ in range(runs)
    ]
    return law["information"] - np.array([bound.lower for bound in bounds])


def pass_rate(law, margin, rng, runs):
    passed, floor = 0, law["information"] - margin * NORMAL_QUANTILE * law["sd"] / SELECT_ROWS**0.5
    for _ in range(runs):
        table = counts(law, SELECT_ROWS, rng)
        t, y = (np.repeat(index.ravel(), table.ravel()) for index in np.indices(table.shape))
        passed += ib.select({"t": t}, y, floor=floor, delta=DELTA).chosen == "t"
    return passed / runs


def half_power(law, rng, runs):
    """The margin, in units of z·sd/√n, at which half the runs pass: a stochastic root search."""
    margin, path = 1.5, []
    for step in range(runs):
        margin -= 3 * (pass_rate(law, margin, rng, 1) - 0.5) / (step + 5) ** 0.7
        path.append(margin)
    return float(np.mean(path[runs // 4 :]))


def main():
    folder = data_folder(__doc__)
    if folder is None:
        print("Skipped: pass --data.")
        return
    laws, rng = json.loads((folder / "joint-tables.json").read_text()), np.random.default_rng(0)
    print(f"{'law':16}{'rows':>8}{'median gap':>12}{'allowed':>9}{'misses':>8}{'stefani gap':>13}")
    for law in laws:
        for rows, allowed in law["max_median_gap"].items():
            ours, paper = (
                gaps(law, int(rows), rng, "betting", GAP_RUNS),
                gaps(law, int(rows), rng, "stefani", 21),
            )
            misses = np.mean(ours < -1e-9)
            print(
                f"{law['name']:16}{rows:>8}{np.median(ours):12.5f}{allowed:9}{misses:8.3f}{np.median(paper):13.4f}"
            )
    print(f"\n{'law':16}{'half-power margin':>19}{'power at 1.35':>15}{'size':>7}")
    for law in (law for law in laws if law["sd"] > 0):
        runs = SELECT_RUNS if np.size(law["joint"]) == 4 else SELECT_RUNS // 4
        power, size = pass_rate(law, 1.35, rng, runs), pass_rate(law, 0, rng, runs)
        print(f"{law['name']:16}{half_power(law, rng, runs):19.2f}{power:15.3f}{size:7.3f}", flush=True)


if __name__ == "__main__":
    main()
