"""Rivals of a regression: its linear predictor, one with curved terms, and one corrected by trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from infobound.bayes.certificates.rivals import RivalScores
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.design import Design
from infobound.bayes.regression.families.base import OutcomeFamily
from infobound.bayes.regression.model import Regression
from infobound.bayes.regression.rows import Outcomes, RegressionRows
from infobound.data.checks import Array

_MOST_CURVED = 100
_MOST_CROSSED = 6
_ROUNDS = (12, 50)


@dataclass(frozen=True, eq=False)
class _ProductFeatures:
    """A standardised design, followed by products of pairs of its features."""

    plain: Design
    left: Array
    right: Array

    @property
    def size(self) -> int:
        return self.plain.size + len(self.left)

    def expand(self, values: Array) -> Array:
        features = self.plain.expand(values)
        products = np.clip(features[self.left], -4, 4) * np.clip(features[self.right], -4, 4)
        return np.vstack([features, products - (self.left == self.right)[:, None]])


def _extensions(plain: Design) -> Iterator[tuple[str, _ProductFeatures]]:
    numbers = 1 + np.flatnonzero(np.isnan(plain.level))[:_MOST_CURVED]
    yield "", _ProductFeatures(plain, numbers[:0], numbers[:0])
    if len(numbers):
        yield "squared terms", _ProductFeatures(plain, numbers, numbers)
    if 2 <= plain.size - 1 <= _MOST_CROSSED:
        left, right = np.triu_indices(plain.size - 1, 1)
        yield "interactions", _ProductFeatures(plain, left + 1, right + 1)


def _predictors(
    model: Regression, seen: RegressionRows, new: RegressionRows, design: _ProductFeatures
) -> tuple[Array, Array]:
    seen, new = replace(seen, design=design), replace(new, design=design)
    family, prior = model.outcome, model.prior(seen)
    scales = prior.scales
    family.coefficients(scales, design.size)[..., design.plain.size :] /= 2 * np.sqrt(len(design.left))
    fitted = model.sketch(seen, 1.0, Gaussian.independent(prior.mean, scales)).mean
    coefficients = family.coefficients(fitted, design.size)
    return seen.predictor(coefficients), new.predictor(coefficients)


def _boosted(
    family: OutcomeFamily, seen: RegressionRows, new: RegressionRows, seen_eta: Array, eta: Array
) -> Iterator[tuple[Array, Array]]:
    from infobound.decoders.boosting.boost import Boosting, boost

    outcomes, margins, unit = family.boosting(seen.outcomes, seen_eta)

    def slopes(current: Array) -> tuple[Array, Array]:
        _, slope, curve = family.terms(outcomes, current.reshape(margins.shape).astype(np.float64))
        return np.atleast_2d(-slope), np.atleast_2d(curve)

    settings = Boosting(_ROUNDS[-1], rate=0.15, depth=4, penalty=10, least_leaf=3, largest_step=0.5, bins=64)
    forest = boost(np.hstack([features for features, _ in seen]).T, slopes, np.atleast_2d(margins), settings)

    def corrected(rows: RegressionRows, start: Array, rounds: int) -> Array:
        correction = np.hstack(
            [forest.first(rounds).margins(features.T) for features, _ in rows], dtype=float
        )
        return start + unit * correction.reshape(start.shape)

    for rounds in _ROUNDS:
        yield corrected(seen, seen_eta, rounds), corrected(new, eta, rounds)


def rival_scores(model: Regression, plain: Design, seen: RegressionRows, new: RegressionRows) -> RivalScores:
    """Fit every rival to the seen rows, and score it on the new ones. ``plain`` is standardised."""
    model, extensions = Regression(model.family, classes=model.classes), dict(_extensions(plain))
    means = {name: _predictors(model, seen, new, design) for name, design in extensions.items()}
    names = ("a few boosted trees", "boosted trees")
    means |= dict(zip(names, _boosted(model.outcome, seen, new, *means[""]), strict=True))

    def refit(values: Array) -> tuple[Array, Array]:
        y = np.zeros(len(seen.all_outcomes))
        y[seen.index] = values
        first, second = (replace(rows, all_outcomes=Outcomes(y)) for rows in (seen, new))
        return _predictors(model, first, second, extensions.get("squared terms", extensions[""]))

    score = model.outcome.scorer(seen.outcomes, new.outcomes, means[""][0], refit)
    return {
        " and ".join(filter(None, [name, shape])): total
        for name, etas in means.items()
        for shape, total in score(*etas).items()
    }
