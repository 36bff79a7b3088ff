"""Ridge regression with its penalty chosen by exact leave-one-out error."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from infobound.data.checks import Array
from infobound.decoders.models.weighting import effective

_PENALTIES = 10.0 ** np.arange(-6, 3, 0.5)


def _principal_axes(inputs: Array) -> tuple[Array, Array]:
    """The sums of squares along the principal axes, and those axes, from the shorter side of the matrix."""
    wide = inputs.shape[1] > len(inputs)
    strengths, axes = np.linalg.eigh((inputs @ inputs.T if wide else inputs.T @ inputs).astype(np.float64))
    strengths, axes = np.maximum(strengths, 0), axes.astype(inputs.dtype)
    if not wide:
        return strengths, axes
    spanned = strengths > 1e-6 * strengths[-1]
    return strengths[spanned], inputs.T @ (
        axes[:, spanned] / np.sqrt(strengths[spanned]).astype(inputs.dtype)
    )


@dataclass(frozen=True)
class Ridge:
    weights: Array
    intercept: Array

    @classmethod
    def fit(cls, inputs: Array, outputs: Array, row_weights: Array | None = None) -> Self:
        """``outputs`` has one column for each quantity to predict."""
        counts = effective(row_weights, len(inputs))
        shares = counts / counts.sum()
        if row_weights is None:
            centre, level = inputs.mean(axis=0), outputs.mean(axis=0)
            inputs, outputs = inputs - centre, outputs - level
        else:
            centre, level, roots = shares @ inputs, shares @ outputs, np.sqrt(counts)[:, None]
            inputs, outputs = roots * (inputs - centre), roots * (outputs - level)
        strengths, axes = _principal_axes(inputs)
        turned = inputs @ axes
        moments = turned.T @ outputs
        shrinks = (
            1 / (strengths + _PENALTIES[:, None] * max(strengths.sum() / inputs.shape[1], 1e-12))
        ).astype(inputs.dtype)

        rows, columns = slice(2000), slice(None, None, max(1, outputs.shape[1] // 32))

        def error(shrink: Array) -> float:
            leverage = np.minimum(turned[rows] ** 2 @ shrink + shares[rows], 1 - 1e-4)
            residuals = outputs[rows, columns] - turned[rows] @ (shrink[:, None] * moments[:, columns])
            return float(((residuals / (1 - leverage[:, None])) ** 2).sum())

        weights = axes @ (min(shrinks, key=error)[:, None] * moments)
        return cls(weights, level - centre @ weights)

    def predict(self, inputs: Array) -> Array:
        return inputs @ self.weights + self.intercept
