"""The usual measures of a candidate's saved predictions."""

import math
from typing import Any

import numpy as np

from infobound.betting.binomial import BinomialEvidence
from infobound.betting.games import Evidence
from infobound.data.checks import Array, row_codes
from infobound.data.errors import InputError
from infobound.data.holdout import Part, cached_by_part
from infobound.decoders.calibration import chances
from infobound.metrics.base import Candidate
from infobound.metrics.scores import MeanScore


class Accuracy(MeanScore):
    title = "accuracy"
    label_kind = "class"

    def scores(self, candidate: Candidate, part: Part) -> Array:
        return candidate.predictions(part).argmax(axis=1) == self.labels.on(part)

    def evidence(self, prepared: Any, candidate: Candidate, test: Part) -> Evidence:
        if self.requirement.relative or test.weights is not None:
            return super().evidence(prepared, candidate, test)
        return BinomialEvidence(int(self.scores(candidate, test).sum()), len(test))


class Brier(MeanScore):
    """The squared error of the probabilities, halved for two classes as is usual."""

    title = "a Brier score"
    is_loss = True
    label_kind = "class"

    def range(self) -> tuple[float, float]:
        return 0.0, 1.0 if len(self.labels.examples) <= 2 else 2.0

    def scores(self, candidate: Candidate, part: Part) -> Array:
        laws = candidate.predictions(part)
        squares = (laws**2).sum(axis=1) - 2 * chances(laws, self.labels.on(part)) + 1
        return np.clip(squares * self.high / 2, 0, self.high)


class LogLoss(MeanScore):
    title = "log loss"
    is_loss = True
    label_kind = "class"

    def range(self) -> tuple[float, float]:
        """The cap is the loss of giving the rarest class a hundredth of its base rate."""
        counts = np.bincount(self.labels.values)
        return 0.0, float(math.ceil(math.log(100 * counts.sum() / counts.min())))

    def scores(self, candidate: Candidate, part: Part) -> Array:
        own = chances(candidate.predictions(part), self.labels.on(part))
        return np.clip(-np.log(np.maximum(own, 1e-300)), 0, self.high)

    def qualifier(self) -> str:
        return f" (in nats, with each row's loss capped at {self.high:g})"


class AbsoluteError(MeanScore):
    title = "a mean absolute error"
    is_loss = True
    label_kind = "numeric"

    def range(self) -> tuple[float, float]:
        """The cap is about the largest error of guessing the median, the worst hundredth of rows aside."""
        errors = np.abs(self.labels.values - np.median(self.labels.values))
        return 0.0, float(f"{np.quantile(errors, 0.99) or errors.max() or 1:.2g}")

    def scores(self, candidate: Candidate, part: Part) -> Array:
        return np.minimum(np.abs(candidate.predictions(part) - self.labels.on(part)), self.high)

    def qualifier(self) -> str:
        return f" (with each row's error capped at {self.high:g})"


class Auc(MeanScore):
    """Given the labels, each row of the rarer class has its own rows of the other class to outrank.

    No row is used twice, so the shares outranked are independent, and each has the AUC as its mean. The
    other rows get the weight 0.
    """

    title = "AUC"
    label_kind = "class"

    def range(self) -> tuple[float, float]:
        if (classes := len(self.labels.examples)) != 2:
            raise InputError(f"Certifying AUC needs two classes, but the training rows have {classes:,}.")
        return 0.0, 1.0

    def _within_class(self, part: Part, rows: Array, label: int) -> Array:
        """Weights on the scale of one class, whose largest may be far below the other's."""
        rank = self.task.rank
        if part.weights is None or rank.weights is None:
            return np.ones(len(rows))
        largest = rank.weights[self.labels.on(rank) == label].max(initial=0)
        return np.minimum(part.weights[rows] / (largest or 1), 1)

    @cached_by_part
    def _matches(self, part: Part) -> tuple[Array, Array, Array]:
        """For each row of the commoner class: its place, the place of its rival, and the match's weight."""
        rare, common = (np.flatnonzero(self.labels.on(part) == label) for label in (1, 0))
        common = common if len(rare) else common[:0]
        rivals = np.resize(rare, len(common))
        return common, rivals, self._within_class(part, common, 0) * self._within_class(part, rivals, 1)

    @cached_by_part
    def weights(self, part: Part) -> Array:
        _, rivals, weights = self._matches(part)
        return np.bincount(rivals, weights, len(part)) / np.maximum(np.bincount(rivals, None, len(part)), 1)

    def scores(self, candidate: Candidate, part: Part) -> Array:
        (common, rivals, weights), risk = self._matches(part), candidate.predictions(part)[:, 1]
        won = (np.sign(risk[rivals] - risk[common]) + 1) / 2
        return np.bincount(rivals, weights * won, len(part)) / np.maximum(
            np.bincount(rivals, weights, len(part)), 1e-300
        )

    def qualifier(self) -> str:
        remarks = {
            " (between the two classes that the training rows have)": row_codes(self.labels.frame).max() > 1,
            " (with each class's weights capped at its largest among the ranking rows)": (
                self.task.rank.weights is not None
            ),
        }
        return "".join(remark for remark, applies in remarks.items() if applies)
