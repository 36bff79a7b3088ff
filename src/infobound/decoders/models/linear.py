"""Linear models of a class or a number."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from infobound.data.checks import Array
from infobound.data.schema import Schema
from infobound.data.standardiser import Standardiser
from infobound.decoders.models.ridge import Ridge

_MAX_CELLS = 20_000_000
"""Rows times columns fitted on; a linear model gains little from more."""


@dataclass(frozen=True)
class Linear:
    """A softmax over the columns of ``weights``, or a regression if there is only one."""

    standardiser: Standardiser
    weights: Array
    intercept: Array
    slack: float = 1.0
    """Inverse strength of the softmax's penalty."""

    @classmethod
    def fit(
        cls,
        matrix: Array,
        schema: Schema,
        y: Array,
        classes: int | None,
        slack: float,
        start: Self | None = None,
    ) -> Self:
        """``start`` is a fit to the same rows, and only saves time."""
        standardiser = start.standardiser if start else Standardiser.fit(matrix[:100_000], schema)
        rows = slice(max(1000, _MAX_CELLS // max(20, len(standardiser.numbers) + len(standardiser.flagged))))
        dense, y = standardiser(matrix[rows]), y[rows]
        if classes is None:
            ridge = Ridge.fit(dense, y[:, None].astype(np.float32))
            return cls(standardiser, ridge.weights.astype(np.float64), ridge.intercept.astype(np.float64))

        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        weights, intercept = np.zeros((dense.shape[1], classes)), np.full(classes, -30.0)
        present = np.unique(y)
        intercept[present] = 0.0
        if len(present) > 1:
            free = present[1:] if len(present) == 2 else present
            model = LogisticRegression(C=slack, max_iter=60, tol=1e-3, warm_start=True)
            if start:
                model.coef_, model.intercept_ = start.weights[:, free].T, start.intercept[free]
            with warnings.catch_warnings():  # an unfinished fit is judged on held-out rows like any other
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                model.fit(dense, y)
            weights[:, free], intercept[free] = model.coef_.T, model.intercept_
        return cls(standardiser, weights, intercept, slack)

    def predict(self, matrix: Array) -> Array:
        scores = self.standardiser(matrix, np.float64) @ self.weights + self.intercept
        return scores[:, 0] if scores.shape[1] == 1 else softmax(scores, axis=1)

    def to_arrays(self) -> dict[str, Array]:
        return {**vars(self.standardiser), "weights": self.weights, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        standardiser = Standardiser(*(arrays[name] for name in ("numbers", "centre", "scale", "flagged")))
        return cls(standardiser, arrays["weights"], arrays["intercept"])
