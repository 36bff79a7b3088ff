import numpy as np
import pandas as pd
import pytest

from infobound.data.holdout import Holdout
from infobound.decoders.targets import Labels
from infobound.metrics.base import Baseline, Candidate, Decoding
from infobound.selection.certify import certify
from infobound.selection.ranking import Ranking, Terms


class Fixed(Candidate):
    """A model that was fixed beforehand: a prediction for each kind of row."""

    def __init__(self, table, kinds, y, ceilings=None, codes=None):
        self.table, self.kinds, self.y, self.ceilings, self.code_of = table, kinds, y, ceilings, codes

    def predictions(self, part):
        return self.table[self.kinds[part.rows]]

    def decoding(self, part):
        own = self.predictions(part)[np.arange(len(part)), self.y[part.rows]]
        if self.ceilings is None:
            return Decoding(own)
        floors = self.table[np.unique(self.code_of, return_index=True)[1]]
        return Decoding(own, None, floors, self.ceilings, self.code_of[self.kinds[part.rows]])


class World:
    """Finitely many kinds of row, so that every truth is a short sum.

    Kind i has the probability ``shares[i]``, the chance ``chances[i]`` of label 1, the baseline's prediction
    ``predicted[i]`` and the code ``codes[i]``. A row has the sampling weight ``weights[kind, label]``.
    """

    def __init__(self, shares, chances, codes, predicted=None, weights=None):
        self.codes, self.weights = np.array(codes), None if weights is None else np.array(weights, float)
        self.joint = np.array(shares)[:, None] * self._laws(chances) / np.sum(shares)
        self.baseline = self._laws(chances if predicted is None else predicted)
        pooled = np.array([self.joint[self.codes == code].sum(axis=0) for code in range(max(codes) + 1)])
        self.decoder = (pooled / pooled.sum(axis=1, keepdims=True))[self.codes]
        self.ceilings = np.array(
            [self.baseline[self.codes == code].max(axis=0) for code in range(len(pooled))]
        )

    @staticmethod
    def _laws(chances):
        return np.column_stack([1 - np.array(chances), chances])

    def extracted(self, laws):
        return float((self.joint * np.log(laws / self.joint.sum(axis=0))).sum())

    @property
    def information(self):
        return self.extracted(self.decoder)

    @property
    def share(self):
        return self.information / self.extracted(self.baseline)

    def value(self, metric, laws):
        """Higher is better."""
        if metric == "auc":
            wins = (np.sign(laws[:, 1, None] - laws[:, 1]) + 1) / 2
            return float(self.joint[:, 1] @ wins @ self.joint[:, 0] / self.joint.sum(axis=0).prod())
        scores = {
            "accuracy": laws.argmax(axis=1)[:, None] == [0, 1],
            "brier": -((1 - laws) ** 2),
            "log_loss": np.log(laws),
        }
        return float((self.joint * scores[metric]).sum())

    def lead(self, metric):
        return self.value(metric, self.decoder) - self.value(metric, self.baseline)

    def draw(self, rows, rng):
        """Kinds, labels and weights. A row of twice the weight is drawn half as often."""
        drawn = self.joint if self.weights is None else self.joint / self.weights
        kinds, y = np.divmod(rng.choice(drawn.size, rows, p=drawn.ravel() / drawn.sum()), 2)
        return kinds, y, None if self.weights is None else self.weights[kinds, y]

    def certify(self, requirements, rows, rng, delta=0.2, exact_depth=True):
        kinds, y, weights = self.draw(rows, rng)
        holdout = Holdout.of(rows, rng, weights=weights).split().ranked_on_held(0.4)
        labels = Labels(pd.DataFrame({"y": y}), holdout.rank.rows)
        order = y[labels.examples]  # the job numbers the commoner class 0
        if len(order) < 2:
            order = np.array([order[0], 1 - order[0]])
        y, ceilings = np.argsort(order)[y], self.ceilings[:, order] if exact_depth else None
        baseline = Baseline(Fixed(self.baseline[:, order], kinds, y), "the baseline")
        ranking = Ranking.of(Terms(requirements, delta), holdout, {None: labels}, "cost", baseline)
        ranking.add("code", Fixed(self.decoder[:, order], kinds, y, ceilings, self.codes), 1)
        return certify(ranking)


@pytest.fixture(scope="session")
def worlds():
    graded = {"shares": [4, 3, 2, 2, 1, 1], "chances": [0.02, 0.1, 0.25, 0.45, 0.7, 0.93]}
    tiers = [0, 0, 1, 1, 1, 2]
    return {
        "graded": World(**graded, codes=tiers),
        "miscalibrated": World(**graded, codes=tiers, predicted=[0.05, 0.1, 0.2, 0.55, 0.6, 0.8]),
        # Rows on which the code loses most are drawn seldom, and weigh more.
        "weighted": World(**graded, codes=tiers, weights=[[1, 1], [1, 1], [4, 1], [1, 1], [1, 5], [1, 1]]),
        "case-control": World(**graded, codes=tiers, weights=[[3, 1]] * 6),
        # The last kind is seldom in a sample, and there the baseline is sure and right.
        "hidden region": World([600, 400, 1], [0.001, 0.08, 0.9999], codes=[0, 1, 0]),
        "rare label": World([90, 7, 2, 1], [0.0002, 0.003, 0.01, 0.04], codes=[0, 0, 1, 1]),
        "ignorant baseline": World(**graded, codes=tiers, predicted=[3.68 / 13 - 0.0122] * 6),
    }
