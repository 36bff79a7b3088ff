"""On laws of known information: the gap of each bound, and the margin at which `select` has half power."""

import numpy as np
from scipy.stats import norm

import infobound as ib
from benchmarks.timing import data_folder

DELTA = 0.1
GAP_ROWS, GAP_RUNS, PAPER_RUNS = (5_000, 100_000), 400, 21
SELECT_ROWS, SELECT_RUNS = 100_000, 1000


class Law:
    """A joint law of a code and a label, with I(T;Y) and the standard deviation of its density."""

    def __init__(self, weights):
        self.joint = np.array(weights) / np.sum(weights)
        possible, apart = self.joint > 0, np.outer(self.joint.sum(axis=1), self.joint.sum(axis=0))
        chances, density = self.joint[possible], np.log(self.joint[possible] / apart[possible])
        self.information = chances @ density
        self.sd = np.sqrt(chances @ (density - self.information) ** 2)

    def counts(self, rows, rng):
        return rng.multinomial(rows, self.joint.ravel()).reshape(self.joint.shape)


def noisy_copy(codes, labels, noise):
    """Even codes. Each names a label, which is drawn afresh with the chance ``noise``."""
    return (1 - noise) * np.eye(labels)[np.arange(codes) % labels] + noise / labels


def laws():
    rng, rates = np.random.default_rng(0), np.array([0.005, 0.02, 0.1, 0.4])
    return {
        "A tenth flipped, 2 × 2": Law(noisy_copy(2, 2, 0.2)),
        "Four tenths flipped, 2 × 2": Law(noisy_copy(2, 2, 0.8)),
        "A rare label, 4 × 2": Law(np.c_[1 - rates, rates] * [[0.6], [0.25], [0.1], [0.05]]),
        "A noisy copy, 16 × 10": Law(noisy_copy(16, 10, 0.05)),
        "Dirichlet(0.3) rows, 32 × 8": Law(rng.dirichlet(np.full(8, 0.3), 32)),
        "Dirichlet(0.05) rows, 256 × 10": Law(rng.dirichlet(np.full(10, 0.05), 256)),
        "An exact copy, 10 × 10": Law(noisy_copy(10, 10, 0)),
        "Independent, 50 × 10": Law(noisy_copy(50, 10, 1)),
    }


def gaps(law, rows, rng, method, runs):
    bounds = [
        ib.mutual_information(counts=law.counts(rows, rng), delta=DELTA, method=method) for _ in range(runs)
    ]
    return law.information - np.array([bound.lower for bound in bounds])


def pass_rate(law, margin, rng, runs):
    passed, floor = 0, law.information - margin * norm.isf(DELTA) * law.sd / SELECT_ROWS**0.5
    for _ in range(runs):
        table = law.counts(SELECT_ROWS, rng)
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
    data_folder(__doc__)
    rng = np.random.default_rng(0)
    print(f"{'law':32}{'truth':>7}{'rows':>8}{'median gap':>12}{'misses':>8}{'stefani gap':>13}")
    for name, law in laws().items():
        for rows in GAP_ROWS:
            ours = gaps(law, rows, rng, "betting", GAP_RUNS)
            paper = np.median(gaps(law, rows, rng, "stefani", PAPER_RUNS))
            misses = np.mean(ours < -1e-9)
            print(f"{name:32}{law.information:7.3f}{rows:8}{np.median(ours):12.5f}{misses:8.3f}{paper:13.4f}")
    print(f"\n{'law':32}{'half-power margin':>19}{'size':>7}")
    for name, law in laws().items():
        if law.sd > 1e-9:
            runs = SELECT_RUNS if law.joint.size == 4 else SELECT_RUNS // 4
            size = pass_rate(law, 0, rng, runs)
            print(f"{name:32}{half_power(law, rng, runs):19.2f}{size:7.3f}", flush=True)


if __name__ == "__main__":
    main()
