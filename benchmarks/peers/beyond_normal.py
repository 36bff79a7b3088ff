"""Draw the 40 tasks of benchmark-mi into DIR/beyond-normal, and run its KSG and MINE on them.

Run this in an environment made from beyond_normal.txt. It keeps what is already there, so it can be resumed.
"""

import argparse
import json
import time
from pathlib import Path

import bmi
import numpy as np

ROWS = 10_000
PEERS = {
    "KSG": lambda: bmi.estimators.KSGEnsembleFirstEstimator(neighborhoods=(10,)),
    "MINE": lambda: bmi.estimators.MINEEstimator(verbose=False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--tasks", nargs="*", default=list(bmi.benchmark.BENCHMARK_TASKS))
    arguments = parser.parse_args()
    folder = arguments.folder / "beyond-normal"
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.tasks:
        task, sample = bmi.benchmark.BENCHMARK_TASKS[name], folder / f"{name}.npz"
        if not sample.exists():
            x, y = task.sample(ROWS, seed=0)
            np.savez(sample, x=x, y=y, truth=task.mutual_information)
        drawn = np.load(sample)
        for peer in arguments.peers:
            result = folder / f"{name}.{peer}.json"
            if not result.exists():
                start = time.process_time()
                estimate = float(PEERS[peer]().estimate(drawn["x"], drawn["y"]))
                result.write_text(json.dumps({"estimate": estimate, "seconds": time.process_time() - start}))


if __name__ == "__main__":
    main()
