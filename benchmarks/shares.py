"""How often a share is certified from few rows, and whether it holds on the rows left over.

Also the rows that `Scores` needs, beside MAPIE's Hoeffding-Bentkus test.
"""

import numpy as np
import pandas as pd
from mapie.risk_control.methods import compute_hoeffding_bentkus_p_value
from sklearn.datasets import load_digits

import infobound as ib
from benchmarks.public_data import ADULT, BANK, tables
from benchmarks.timing import data_folder
from infobound.data.streams import Streams
from infobound.decoders.calibration import ScoreCalibration, single_score
from infobound.decoders.targets import Target

SEEDS, DELTA = range(20), 0.05
SHARES = {
    "Adult": [(500, "90%"), (1000, "90%"), (3000, "95%"), (10_000, "98%")],
    "Bank": [(1500, "90%"), (3000, "90%"), (10_000, "95%")],
}
SCORE_RUNS = 300


def share_on(result, X, y):
    """What the segments' table of counts keeps on these rows, over what the full model extracts from them.

    The model's scores are calibrated anew on these rows, which errs toward a smaller share.
    """
    scores = single_score(result.family.predictor.predict(X))
    labels = pd.Index(result.label.classes).get_indexer(y)
    calibration = ScoreCalibration.of_classes(
        scores, Target("class", labels, Streams.of(0)), probabilities=True
    )
    extracted = np.log(
        calibration.likelihoods(scores, labels) / (np.bincount(labels) / len(y))[labels]
    ).mean()
    return ib.plugin_mutual_information(result.transform(X, allow_changes=True), labels) / extracted


def answers(name, X, y):
    print(f"{'table':8}{'rows':>7}{'share':>7}{'answers':>9}{'median size':>13}{'least share left over':>23}")
    for rows, share in SHARES[name]:
        sizes, kept = [], []
        for seed in SEEDS:
            drawn, left = np.split(np.random.default_rng(seed).permutation(len(X)), [rows])
            result = ib.compress(X.iloc[drawn], y.iloc[drawn], floor=share, rng=seed)
            if result.chosen:
                sizes.append(len(result.describe()))
                kept.append(share_on(result, X.iloc[left], y.iloc[left]))
        print(f"{name:8}{rows:7}{share:>7}{len(sizes):9}{np.median(sizes):13}{min(kept):23.1%}", flush=True)


def digits():
    results = [ib.compress(*load_digits(return_X_y=True), floor="95%", rng=seed) for seed in SEEDS]
    sizes = [len(result.describe()) for result in results if result.chosen]
    print(f"digits, 95%: {len(sizes)} answers of {len(SEEDS)}, median size {np.median(sizes)}")


def draw_scores(rows, rng):
    """Of mean 0.9 and standard deviation 0.12."""
    return rng.beta(4.725, 0.525, rows)


def ours(scores, floor):
    return ib.select({"setting": ib.Scores(scores)}, floor=floor, delta=DELTA).chosen is not None


def peer(scores, floor):
    return compute_hoeffding_bentkus_p_value(np.array([1 - scores.mean()]), len(scores), 1 - floor) <= DELTA


def rows_for_power(test, floor, power=0.8):
    """By bisection on the log of the rows, with the same samples for both tests."""
    low, high = 50, 20_000
    while high > 1.03 * low:
        rows = round((low * high) ** 0.5)
        passed = np.mean(
            [test(draw_scores(rows, np.random.default_rng(run)), floor) for run in range(SCORE_RUNS)]
        )
        low, high = (low, rows) if passed >= power else (rows, high)
    return high


def main():
    folder = data_folder(__doc__)
    print(f"{'floor':>6}{'infobound':>11}{'MAPIE':>8}{'ratio':>7}   rows for 80% power")
    for floor in (0.85, 0.88, 0.89):
        needed = rows_for_power(ours, floor), rows_for_power(peer, floor)
        print(f"{floor:6}{needed[0]:11}{needed[1]:8}{needed[0] / needed[1]:7.2f}", flush=True)
    digits()
    for name, (X, y) in tables(folder, ADULT, BANK).items():
        answers(name, X, y)


if __name__ == "__main__":
    main()
