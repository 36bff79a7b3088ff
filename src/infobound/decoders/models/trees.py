"""Boosted trees for mixed columns with missing values."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit, softmax

from infobound.data.checks import Array
from infobound.data.schema import Schema
from infobound.decoders.models.weighting import effective

if TYPE_CHECKING:  # Numba loads late, as many jobs fit no tree.
    from infobound.decoders.boosting.forest import Forest

DEEP, SHALLOW = 6, 2
_MAX_ROUNDS = 400


def _level_counts(schema: Schema) -> Array:
    """For each column its levels, with one for new values, or 0 if it is no category."""
    return np.array([len(column.levels) + 1 if column.kind == "category" else 0 for column in schema.columns])


@dataclass(frozen=True)
class Trees:
    """The forest's margins are a number, the log odds of two classes, or a softmax's scores."""

    forest: "Forest"
    classes: int | None
    rare_levels: bool = False
    """A tree ignores a level lighter than its least leaf. This allows tiny leaves, at some risk."""
    depth: int = DEEP

    @classmethod
    def fit(
        cls,
        matrix: Array,
        schema: Schema,
        y: Array,
        classes: int | None,
        rare_levels: bool,
        rounds: int = _MAX_ROUNDS,
        held_out: tuple[Array, Array, Array | None] | None = None,
        smooth: bool = False,
        weights: Array | None = None,
        depth: int = DEEP,
    ) -> Self:
        """With ``held_out`` (matrix, y, weights), keep the number of rounds that does best on it.

        A ``smooth`` fit takes more and smaller steps on random rows and columns: slower, and a little better.
        """
        from infobound.decoders.boosting.boost import Boosting, HeldOut, boost

        labels = _Labels.of(y, classes, weights)
        rows = float(labels.weights.sum())
        settings = Boosting(
            rounds,
            rate=0.15 if rows < 100_000 and depth == DEEP else 0.25,
            depth=depth,
            least_leaf=0.05 if rare_levels else min(8.0, max(0.5, rows / 2000)),
            column_share=0.5 if matrix.shape[1] > 32 else 1.0,
        )
        if smooth:
            columns = min(0.7, settings.column_share) if matrix.shape[1] > 5 else 1.0
            settings = replace(
                settings,
                rounds=round(2.5 * rounds),
                rate=settings.rate / 2,
                row_share=0.7,
                column_share=columns,
            )
        watched = (
            HeldOut(held_out[0], _Labels.of(held_out[1], classes, held_out[2]).loss) if held_out else None
        )
        forest = boost(matrix, labels.slopes, labels.start(), settings, _level_counts(schema), watched)
        return cls(forest, classes, rare_levels, depth)

    @property
    def rounds(self) -> int:
        return self.forest.rounds

    def predict(self, matrix: Array) -> Array:
        margins = self.forest.margins(matrix)
        if self.classes is None:
            return margins[0]
        if self.classes == 2:
            return expit(np.stack([-margins[0], margins[0]], axis=1))
        return softmax(np.ascontiguousarray(margins.T), axis=1)

    def to_arrays(self) -> dict[str, Array]:
        return {**self.forest.to_arrays(), "classes": np.array(self.classes or 0)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        from infobound.decoders.boosting.forest import Forest

        return cls(Forest.from_arrays(arrays), int(arrays["classes"]) or None)

    @classmethod
    def from_format_1(cls, model: bytes, arrays: dict[str, Array], schema: Schema) -> Self:
        from infobound.decoders.boosting.xgboost_json import read_forest

        return cls(read_forest(model, arrays["frame"], _level_counts(schema)), int(arrays["classes"]) or None)


@dataclass(frozen=True)
class _Labels:
    """Squared error or log loss, as a function of margins[output, row]."""

    wanted: Array
    """The number, or whether the row is of each output's class, in the shape of the margins."""
    classes: int | None
    weights: Array

    @classmethod
    def of(cls, y: Array, classes: int | None, weights: Array | None) -> Self:
        wanted = y == np.arange(classes)[:, None] if classes and classes > 2 else y[None].astype(np.float32)
        return cls(wanted, classes, effective(weights, len(y)))

    def start(self) -> Array:
        """The margins that suit every row best."""
        totals = (self.wanted * self.weights).sum(axis=1, dtype=np.float64)
        rows = self.weights.sum(dtype=np.float64)
        if self.classes is None:
            return totals / rows
        return np.log((totals + 0.5) / (max(rows - totals[0], 0) + 0.5 if self.classes == 2 else rows))

    def _predicted(self, margins: Array) -> Array:
        if self.classes is None:
            return margins
        if self.classes == 2:
            return 1 / (1 + np.exp(-margins.clip(-40, 40)))
        odds = np.exp(np.maximum(margins - margins.max(axis=0), -40))
        return odds / odds.sum(axis=0)

    def slopes(self, margins: Array) -> tuple[Array, Array]:
        predicted = self._predicted(margins)
        gradient = (predicted - self.wanted) * self.weights
        if self.classes is None:
            return gradient, self.weights[None]
        # A softmax's outputs all step at once, and would overshoot with their own curvature alone.
        return gradient, predicted * (1 - predicted) * (
            self.weights if self.classes == 2 else 2 * self.weights
        )

    def loss(self, margins: Array) -> float:
        """The root mean squared error, or the mean log loss."""
        predicted = self._predicted(margins)
        if self.classes is None:
            return float(np.sqrt(np.average(np.square(predicted - self.wanted)[0], weights=self.weights)))
        right = (
            np.abs(1 - self.wanted - predicted)[0]
            if self.classes == 2
            else (predicted * self.wanted).sum(axis=0)
        )
        return float(-np.average(np.log(right + 1e-16), weights=self.weights))
