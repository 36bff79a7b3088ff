"""Rivals of a regression: its linear predictor, one with curved terms, and one corrected by trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from infobound.bayes.design import Design, Rows
from infobound.bayes.gaussian import Gaussian
from infobound.bayes.regression import Regression
from infobound.bayes.rivals import Scores, count_scores, evidence_against, label_scores, noise_scores
from infobound.data.checks import Array

_MOST_ROWS = 50_000
_MOST_CELLS = 10**7
_MOST_CURVED = 100
_MOST_CROSSED = 6
_ROUNDS = (12, 50)
_OBJECTIVES = {"logistic": "binary:logistic", "poisson": "count:poisson", "linear": "reg:squarederror"}


@dataclass(frozen=True, eq=False)
class _Products:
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


def _extensions(plain: Design) -> Iterator[tuple[str, _Products]]:
    numbers = 1 + np.flatnonzero(np.isnan(plain.level))[:_MOST_CURVED]
    yield "", _Products(plain, numbers[:0], numbers[:0])
    if len(numbers):
        yield "squared terms", _Products(plain, numbers, numbers)
    if 2 <= plain.size - 1 <= _MOST_CROSSED:
        left, right = np.triu_indices(plain.size - 1, 1)
        yield "interactions", _Products(plain, left + 1, right + 1)


def _predictors(model: Regression, seen: Rows, new: Rows, design: _Products) -> tuple[Array, Array]:
    seen, new = replace(seen, design=design), replace(new, design=design)
    prior = model.prior(seen)
    scales = prior.scales
    scales[design.plain.size : design.size] /= 2 * np.sqrt(len(design.left))
    coefficients = model.sketch(seen, 1.0, Gaussian.independent(prior.mean, scales)).mean[: design.size]
    return seen.predictor(coefficients), new.predictor(coefficients)


def _boosted(
    family: str, seen: Rows, new: Rows, seen_eta: Array, eta: Array
) -> Iterator[tuple[Array, Array]]:
    import xgboost

    label, margin, unit = seen.y, np.clip(seen_eta, -30, 30), 1.0
    if family == "linear":
        unit = float((seen.y - seen_eta).std()) or 1.0
        label, margin = np.clip((seen.y - seen_eta) / unit, -1e6, 1e6), np.zeros(len(label))
    settings = {"objective": _OBJECTIVES[family], "max_depth": 4, "eta": 0.15, "lambda": 10, "max_bin": 64}
    matrix = xgboost.DMatrix(np.hstack([features for features, _ in seen]).T, label, base_margin=margin)
    booster = xgboost.train(settings | {"base_score": 0.5, "min_child_weight": 3}, matrix, _ROUNDS[-1])

    def correction(rows: Rows, rounds: int) -> Array:
        parts = (
            booster.inplace_predict(
                features.T, iteration_range=(0, rounds), predict_type="margin", base_margin=0 * y
            )
            for features, y in rows
        )
        return unit * np.concatenate(list(parts), dtype=np.float64)

    for rounds in _ROUNDS:
        yield seen_eta + correction(seen, rounds), eta + correction(new, rounds)


def _scores(family: str, plain: Design, seen: Rows, new: Rows) -> Scores:
    model, extensions = Regression(family), dict(_extensions(plain))
    means = {name: _predictors(model, seen, new, design) for name, design in extensions.items()}
    names = ("a few boosted trees", "boosted trees")
    means |= dict(zip(names, _boosted(family, seen, new, *means[""]), strict=True))
    spreads = None
    if family == "linear":
        sizes = seen.outcomes.copy()
        sizes[seen.index] = np.abs(seen.y - means[""][0])
        design = extensions.get("squared terms", extensions[""])
        fitted, forecast = _predictors(model, replace(seen, outcomes=sizes), new, design)
        spreads = np.clip(forecast / max(float(np.sqrt(np.square(fitted).mean())), 1e-100), 0.2, 50)
    scores: Scores = {}
    for name, (seen_eta, eta) in means.items():
        if family == "logistic":
            shapes = label_scores(new.y, eta)
        elif family == "poisson":
            shapes = count_scores(seen.y, seen_eta, new.y, eta)
        else:
            shapes = noise_scores(seen.y - seen_eta, new.y - eta, spreads)
        scores |= {" and ".join(filter(None, [name, shape])): total for shape, total in shapes.items()}
    return scores


def refute(
    model: Regression, design: Design, rows: Rows, start: Array, rng: np.random.Generator
) -> tuple[float, str]:
    """The log e-value against the model given X, so rivals may scale their features with all of X."""
    plain = Design.fit(design.schema, rows.values, slice(None), intercept=True, standardize=True)
    standard, most = replace(rows, design=plain), min(_MOST_ROWS, _MOST_CELLS // plain.size)

    def score(seen: Array, new: Array) -> Scores:
        seen = seen if len(seen) <= most else np.sort(rng.choice(seen, most, replace=False))
        return _scores(model.family, plain, standard.take(seen), standard.take(new))

    return evidence_against(len(rows.y), score, lambda index: model.supremum(rows.take(index), start), rng)
