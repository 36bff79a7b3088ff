"""What the rows of each tier add up to, and the tables that are made from those sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from infobound.data.checks import Array

_NORMAL_QUANTILE = 1.959964
"""Intervals here are the usual ones at 95%, each on its own. They describe the rows and are not certified."""


def finite_or_none(value: float) -> float | None:
    """For JSON, which has no NaN."""
    return float(value) if np.isfinite(value) else None


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def wilson(rates: Array, rows: Array) -> tuple[Array, Array]:
    pull = _ratio(np.full(len(rates), _NORMAL_QUANTILE**2), rows)
    reach = np.sqrt(np.maximum(pull * rates * (1 - rates), 0) + pull**2 / 4)
    return tuple(np.clip((rates + pull / 2 + side * reach) / (1 + pull), 0, 1) for side in (-1, 1))


@dataclass(frozen=True)
class TierSums:
    """One entry a tier. A row's outcome is its number, or 1 if it is of the class that the tier watches."""

    rows: Array
    mass: Array
    """The sum of the sampling weights."""
    squared_weights: Array
    outcomes: Array
    deviations: Array
    """The weighted squares of the outcomes' distances from the tier's mean."""
    predicted: Array

    @classmethod
    def of(cls, tiers: Array, count: int, predictions: Array, y: Array | None, weights: Array | None) -> Self:
        """Of two classes the rarer is watched, and of more the one that is predicted."""
        weights = np.ones(len(tiers)) if weights is None else weights
        outcomes = np.zeros(len(tiers)) if y is None else y
        if predictions.ndim == 2:
            watched = watched_classes(predictions)
            predictions, outcomes = predictions[np.arange(len(tiers)), watched], outcomes == watched

        def summed(values: Array | float) -> Array:
            return np.bincount(tiers, weights * values, count)

        mass, total = summed(1.0), summed(outcomes)
        deviations = summed((outcomes - np.nan_to_num(_ratio(total, mass))[tiers]) ** 2)
        return cls(
            np.bincount(tiers, None, count), mass, summed(weights), total, deviations, summed(predictions)
        )

    def __add__(self, more: "TierSums") -> "TierSums":
        sums = {name: values + getattr(more, name) for name, values in vars(self).items()}
        between = _ratio((self.means - more.means) ** 2 * self.mass * more.mass, sums["mass"])
        return TierSums(**sums | {"deviations": sums["deviations"] + np.nan_to_num(between)})

    @property
    def shares(self) -> Array:
        return self.mass / max(self.mass.sum(), 1e-300)

    @property
    def means(self) -> Array:
        return _ratio(self.outcomes, self.mass)

    @property
    def effective_rows(self) -> float:
        return float(self.mass.sum() ** 2 / max(self.squared_weights.sum(), 1e-300))

    def intervals(self, classes: bool) -> tuple[Array, Array]:
        """Wilson's for a rate, and Student's for a mean. Weights count through the effective rows."""
        rows = np.nan_to_num(_ratio(self.mass**2, self.squared_weights))
        if classes:
            return wilson(self.means, rows)
        errors = np.sqrt(_ratio(self.deviations, self.mass * (rows - 1)))
        reach = stdtrit(np.maximum(rows - 1, 1), 0.975) * errors
        return self.means - reach, self.means + reach

    def stability(self, expected: "TierSums") -> float:
        """The population stability index of these shares. Half a row is added to each tier."""
        now, before = (
            (each.shares * each.effective_rows + 0.5) / (each.effective_rows + len(each.mass) / 2)
            for each in (self, expected)
        )
        return float((now - before) @ np.log(now / before))

    def against(
        self, expected: "TierSums", names: Sequence[str], classes: bool, labelled: bool = True
    ) -> list[dict[str, Any]]:
        """Actual beside expected: the saved prediction for a rate, and else the test rows' figure."""
        columns = {"expected share": expected.shares, "share": self.shares}
        if labelled:
            low, high = self.intervals(classes)
            foreseen = _ratio(self.predicted, self.mass) if classes else expected.means
            columns |= {"expected": foreseen, "actual": self.means, "low": low, "high": high}
        return [
            {
                "tier": name,
                "rows": int(self.rows[at]),
                **{key: finite_or_none(each[at]) for key, each in columns.items()},
            }
            for at, name in enumerate(names)
        ]

    def to_dict(self) -> dict[str, list[float]]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Sequence[float]]) -> Self:
        return cls(**{name: np.array(values) for name, values in saved.items()})


def watched_classes(laws: Array) -> Array:
    return np.ones(len(laws), np.int64) if laws.shape[1] == 2 else laws.argmax(axis=1)
