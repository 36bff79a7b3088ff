"""Linear models of a class or a number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from infobound.data.checks import Array
from infobound.data.schema import Schema
from infobound.data.standardiser import Standardiser
from infobound.decoders.models.ridge import Ridge
from infobound.decoders.models.weighting import effective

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
        weights: Array | None = None,
    ) -> Self:
        """``start`` is a fit to the same rows, and only saves time. ``weights`` are the rows'."""
        standardiser = start.standardiser if start else Standardiser.fit(matrix[:100_000], schema)
        rows = slice(max(1000, _MAX_CELLS // max(20, len(standardiser.numbers) + len(standardiser.flagged))))
        dense, y = standardiser(matrix[rows]), y[rows]
        row_weights = None if weights is None else weights[rows]
        if classes is None:
            ridge = Ridge.fit(dense, y[:, None].astype(np.float32), row_weights)
            return cls(standardiser, ridge.weights.astype(np.float64), ridge.intercept.astype(np.float64))

        counts = effective(row_weights, len(y))
        present = np.unique(y[counts > 0])
        table = np.zeros((dense.shape[1] + 1, classes))  # the weights, with the intercept as a last row
        table[-1] = -30.0
        table[-1, present] = 0.0
        if len(present) > 1:
            free = present[1:] if len(present) == 2 else present
            if start:
                table = np.vstack([start.weights, start.intercept])
            table[:, free] = _fit_softmax(dense, y == free[:, None], counts, slack, table[:, free])
        return cls(standardiser, table[:-1], table[-1], slack)

    def predict(self, matrix: Array) -> Array:
        scores = self.standardiser(matrix, np.float64) @ self.weights + self.intercept
        return scores[:, 0] if scores.shape[1] == 1 else softmax(scores, axis=1)

    def to_arrays(self) -> dict[str, Array]:
        return {**vars(self.standardiser), "weights": self.weights, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        standardiser = Standardiser(*(arrays[name] for name in ("numbers", "centre", "scale", "flagged")))
        return cls(standardiser, arrays["weights"], arrays["intercept"])


def _fit_softmax(dense: Array, wanted: Array, counts: Array, slack: float, start: Array) -> Array:
    """Minimise the log loss plus |weights|² / (2 slack). The intercept is the last row, and has no penalty.

    ``wanted[class, row]`` marks the labels. A single class there stands against one whose score is 0.
    """
    from scipy.optimize import minimize

    total = float(counts.sum(dtype=np.float64))

    def objective(flat: Array) -> tuple[float, Array]:
        table = flat.reshape(start.shape)
        narrow, weights = table.astype(dense.dtype), table[:-1]
        scores = narrow[:-1].T @ dense.T + narrow[-1][:, None]
        top = np.maximum(scores[0], 0) if len(scores) == 1 else scores.max(axis=0)
        odds = np.exp(np.maximum(scores - top, -40))
        sums = odds.sum(axis=0) + (np.exp(-np.minimum(top, 40)) if len(scores) == 1 else 0)
        losses = counts * (top - (scores * wanted).sum(axis=0) + np.log(sums))
        errors = (odds / sums - wanted) * counts
        gradient = np.vstack([(errors @ dense).T + weights / slack, errors.sum(axis=1)])
        loss = losses.sum(dtype=np.float64) + np.square(weights).sum() / (2 * slack)
        return loss / total, gradient.ravel() / total

    # An unfinished fit is judged on held-out rows like any other.
    limits = {"maxiter": 60, "gtol": 1e-3, "ftol": 1e-12}
    return minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=limits).x.reshape(
        start.shape
    )
