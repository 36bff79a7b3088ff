"""The automatic temperature: ½, or lower where the sandwich variance shows that the model is too sure.

An estimate's variance from sample to sample is the sum of its rows' squared influences. The ordinary
posterior has that variance only if the model is right, and tempering at α multiplies the posterior's by 1/α.
Lyddon, Holmes and Walker (2019) match the two on average. Here the worst coefficient decides, so that each
one's interval covers.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.families.base import OutcomeFamily
from infobound.bayes.regression.rows import RegressionRows
from infobound.data.checks import Array

USUAL_TEMPERATURE = 0.5
_EVIDENCE = 1.4
"""Standard errors by which a ratio must exceed 1 to count. One that rests on a few rows is often chance."""
_MARGIN = 0.5
"""Standard errors added to the ratio, which with few rows or heavy tails is usually estimated too low."""


def _influences(family: OutcomeFamily, rows: RegressionRows, mean: Array, response: Array) -> Iterator[Array]:
    """For each block, ``response`` times each row's gradient in the coefficients."""
    for features, block in rows:
        slopes = np.atleast_2d(block.weights * family.at(mean, features, block)[1])
        yield response @ (slopes[:, None] * features).reshape(-1, len(block))


def _by_group(influences: Iterator[Array], groups: Array, size: int) -> Iterator[Array]:
    totals, start = np.zeros((groups.max() + 1, size)), 0
    for block in influences:
        sums = pd.DataFrame(block.T).groupby(groups[start : start + block.shape[1]]).sum()
        totals[sums.index] += sums.to_numpy()
        start += block.shape[1]
    yield totals.T


def variance_ratios(
    family: OutcomeFamily, rows: RegressionRows, law: Gaussian, unscaling: Array, groups: Array | None
) -> tuple[Array, Array]:
    """Each coefficient's sandwich variance over the model's, then their mean; and the standard errors.

    ``law`` is a full-covariance fit at the usual temperature. The rows of a group move together.
    """
    size = family.predictors * rows.design.size
    root = (unscaling @ law.root)[:size]
    response = root / np.linalg.norm(root, axis=1)[:, None] @ law.root[:size].T
    influences = _influences(family, rows, law.mean, response)
    units, first, second = 0, np.zeros(size + 1), np.zeros(size + 1)
    for block in influences if groups is None else _by_group(influences, groups, size):
        shares = USUAL_TEMPERATURE * np.square(np.clip(block, -1e50, 1e50))
        shares = np.vstack([shares, shares.mean(axis=0)])
        units += shares.shape[1]
        first += shares.sum(axis=1)
        second += np.square(shares).sum(axis=1)
    return first, np.sqrt(np.maximum(second - np.square(first) / units, 0))


def automatic_temperature(ratios: Array, errors: Array, names: list[str]) -> tuple[float, str]:
    """The temperature, and a sentence that says why."""
    shown = (ratios > 1 / USUAL_TEMPERATURE) & (ratios - _EVIDENCE * errors > 1)
    if not shown.any():
        return (
            USUAL_TEMPERATURE,
            "The temperature stays at 0.5: the sandwich variance shows no need for wider intervals.",
        )
    cautious = ratios + _MARGIN * errors
    worst = int(cautious[:-1].argmax())
    temperature = float(f"{1 / cautious.max():.2g}")
    return temperature, (
        f"The temperature was lowered to {temperature:g}, because the model is too sure: the sandwich "
        f"variance of {names[worst]!r} is {ratios[worst]:.3g} times what the model expects "
        f"(standard error {errors[worst]:.2g})."
    )
