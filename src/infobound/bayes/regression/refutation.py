"""Rivals of a regression: its linear predictor, one with curved terms, and one corrected by trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from infobound.bayes.certificates.rivals import RivalScores
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression.design import Design, RegressionRows
from infobound.bayes.regression.families.base import OutcomeFamily
from infobound.bayes.regression.model import Regression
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
    prior = model.prior(seen)
    scales = prior.scales
    scales[design.plain.size : design.size] /= 2 * np.sqrt(len(design.left))
    coefficients = model.sketch(seen, 1.0, Gaussian.independent(prior.mean, scales)).mean[: design.size]
    return seen.predictor(coefficients), new.predictor(coefficients)


def _boosted(
    family: OutcomeFamily, seen: RegressionRows, new: RegressionRows, seen_eta: Array, eta: Array
) -> Iterator[tuple[Array, Array]]:
    from infobound.decoders.boosting.boost import Settings, boost

    label, margin, unit = family.boosting(seen.y, seen_eta)

    def slopes(margins: Array) -> tuple[Array, Array]:
        _, slope, curvature = family.terms(label, margins[0].astype(np.float64))
        return -slope[None], curvature[None]

    settings = Settings(_ROUNDS[-1], rate=0.15, depth=4, penalty=10, least_leaf=3, largest_step=0.5, bins=64)
    forest = boost(np.hstack([features for features, _ in seen]).T, slopes, margin[None], settings)

    def correction(rows: RegressionRows, rounds: int) -> Array:
        return unit * np.concatenate([forest.first(rounds).margins(features.T)[0] for features, _ in rows])

    for rounds in _ROUNDS:
        yield seen_eta + correction(seen, rounds), eta + correction(new, rounds)


def rival_scores(family: str, plain: Design, seen: RegressionRows, new: RegressionRows) -> RivalScores:
    """Fit every rival to the seen rows, and score it on the new ones. ``plain`` is standardised."""
    model, extensions = Regression(family), dict(_extensions(plain))
    means = {name: _predictors(model, seen, new, design) for name, design in extensions.items()}
    names = ("a few boosted trees", "boosted trees")
    means |= dict(zip(names, _boosted(model.outcome, seen, new, *means[""]), strict=True))

    def refit(values: Array) -> tuple[Array, Array]:
        outcomes = seen.outcomes.copy()
        outcomes[seen.index] = values
        design = extensions.get("squared terms", extensions[""])
        return _predictors(model, replace(seen, outcomes=outcomes), new, design)

    score = model.outcome.scorer(seen.y, new.y, means[""][0], refit)
    return {
        " and ".join(filter(None, [name, shape])): total
        for name, etas in means.items()
        for shape, total in score(*etas).items()
    }
