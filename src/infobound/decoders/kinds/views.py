"""A vector or a number, through the few features of it that the code predicts best.

k-means does not know which directions matter. Here features of both sides are learnt together, and only
those of the label are cut into levels.
"""

from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import ndtr

from infobound.data.checks import Array
from infobound.data.schema import Schema
from infobound.data.standardiser import Standardiser
from infobound.decoders.base import Plan, Problem
from infobound.decoders.models.canonical import Canonical, Directions, Folded, correlations
from infobound.decoders.models.features import PAIRS_OF_LOOKS, Look, Side, promising_first
from infobound.decoders.models.tabular import Predictor, cross_fit, normal_scores
from infobound.decoders.models.weighting import effective
from infobound.decoders.quantisers import Bins
from infobound.decoders.smooth_plan import (
    Chain,
    Entries,
    SmoothPlan,
    choose_sizes,
    normal_bins,
    plan_smooth_number,
)

MOST_COLUMNS = 128
"""Wider sides, such as embeddings, are read along so many of their principal axes."""
_MOST_FEATURES = 12
_MOST_BOOSTED = 3
_LEAST_ROWS = 24
_BATCH = 8192


class _Pair(NamedTuple):
    """A feature of the code and one of the label."""

    looks: tuple[Look, Look]
    projections: tuple[Directions, Directions]
    score: Array
    feature: Array
    """Like ``score``, for the pilot rows and held out."""


@dataclass(frozen=True)
class _Features:
    """The chosen features of one side, for any rows."""

    axes: Array | None
    side: Side
    chosen: list[tuple[Look, Directions]]

    def __call__(self, matrix: Array) -> Array:
        return np.concatenate(
            [self._of(batch) for batch in np.split(matrix, range(_BATCH, len(matrix), _BATCH))]
        )

    def _of(self, matrix: Array) -> Array:
        columns = self.side(_along(self.axes, matrix))
        seen = {look: look(columns) for look in {look for look, _ in self.chosen}}
        return np.column_stack([projection(seen[look]) for look, projection in self.chosen])


@dataclass(frozen=True)
class _Grid:
    """The label's level is its cell in a grid over its features."""

    features: _Features
    bins: list[Bins]

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(bins.edges) + 1 for bins in self.bins)

    def levels(self, features: Array) -> Array:
        return np.column_stack([bins(column) for bins, column in zip(self.bins, features.T, strict=True)])

    def __call__(self, y: Array) -> Array:
        return Chain(self.sizes).cells(self.levels(self.features(y)))


@dataclass(frozen=True)
class _Numbers:
    schema: Schema
    standardiser: Standardiser

    @classmethod
    def fit(cls, inputs: pd.DataFrame) -> Self:
        schema = Schema.fit(inputs)
        return cls(schema, Standardiser.fit(schema.encode(inputs), schema))

    def __call__(self, inputs: pd.DataFrame) -> Array:
        return self.standardiser(
            self.schema.encode(inputs), np.float64, lambda scaled: scaled.clip(-1e6, 1e6)
        )


@dataclass(frozen=True)
class _Scores:
    numbers: _Numbers
    features: _Features
    better: dict[int, Predictor]
    """Regressions that take the place of some of the features."""

    def __call__(self, inputs: pd.DataFrame) -> Array:
        scores = self.features(self.numbers(inputs))
        for position, predictor in self.better.items():
            scores[:, position] = predictor.predict(inputs)
        return scores


def _main_axes(matrix: Array) -> Array | None:
    if matrix.shape[1] <= MOST_COLUMNS:
        return None
    from sklearn.utils.extmath import randomized_svd

    sample = matrix[:4000].clip(-8, 8).astype(np.float32)
    return np.asarray(randomized_svd(sample, MOST_COLUMNS // 2, n_iter=2, random_state=0)[2].T)


def _along(axes: Array | None, matrix: Array) -> Array:
    return matrix.astype(np.float64) if axes is None else (matrix @ axes).astype(np.float64)


def _choose(pairs: list[_Pair], weights: Array, most: int) -> tuple[list[_Pair], Array]:
    """One by one, the pair that adds most to those before it; and the signal to noise that each adds."""
    scores, features = (
        np.column_stack([getattr(pair, part) for pair in pairs]) for part in ("score", "feature")
    )
    places = np.hstack([_normal(scores), _normal(features)])
    left, roots, rows = places * np.sqrt(weights)[:, None], np.sqrt(weights)[:, None], weights.sum()
    simplicity = np.array([-PAIRS_OF_LOOKS.index(pair.looks) for pair in pairs]) / rows
    known = roots / np.linalg.norm(roots)
    picked: list[int] = []
    signals = []
    while len(picked) < most:
        left -= known @ (known.T @ left)
        ours, theirs = np.hsplit(left, 2)
        explained = correlations(ours, theirs, np.ones(len(left))).clip(0, 1 - 1e-6) ** 2
        # A feature that the earlier ones partly determine leaves cells of the grid empty, which costs dearly.
        novelty = np.square(theirs).sum(axis=0) / (weights @ np.square(np.hsplit(places, 2)[1]) + 1e-9)
        gains = (np.log(novelty + 1e-9) / 4 - np.log1p(-explained) / 2) * (novelty > 0.5)
        best = int(np.argmax(gains + simplicity))
        if gains[best] < (max(12 / rows, 0.01) if picked else 2 / rows):
            break
        picked.append(best)
        signals.append(explained[best] / (1 - explained[best]))
        terms = np.hstack([_functions(side[:, picked]) for side in np.hsplit(places, 2)]) * roots
        known = np.hstack([known, orth(terms - known @ (known.T @ terms), 1e-6)])
    return [pairs[at] for at in picked], np.array(signals)


def _normal(columns: Array) -> Array:
    return np.column_stack([normal_scores(column) for column in columns.T])


def _functions(places: Array) -> Array:
    """Of the last column: some curves, and its products with the first few columns."""
    last, first = places[:, -1:], places[:, :-1][:, :2]
    terms = [
        last,
        last**2,
        last * first,
        last**2 * first,
        last * first**2,
        np.cos(np.pi * ndtr(last) * np.arange(2, 5)),
    ]
    return np.hstack(terms)[:, : max(1, len(places) // 50)]


def _pairs(
    sides: tuple[Side, Side], matrices: tuple[Array, Array], fold: Array, weights: Array
) -> list[_Pair]:
    columns = [side(matrix) for side, matrix in zip(sides, matrices, strict=True)]
    folded = cache(lambda side, look: Folded(look(columns[side]), fold, weights))
    pairs = []
    for looks in PAIRS_OF_LOOKS:
        if (found := Canonical.fit(folded(0, looks[0]), folded(1, looks[1]), weights)) is not None:
            for at, (score, feature) in enumerate(zip(*(part.T for part in found.held_out), strict=True)):
                ours, theirs = (Directions(each.centre, each.weights[:, at]) for each in found.projections)
                pairs.append(_Pair(looks, (ours, theirs), score, feature))
    return pairs


def _boost(problem: Problem, scores: Array, features: Array, weights: Array) -> dict[int, Predictor]:
    """Trees may read the code better than any look does. Their held-out predictions replace ``scores``."""
    better = {}
    for at in range(min(_MOST_BOOSTED, scores.shape[1])):
        wanted = normal_scores(features[:, at])
        predictor, held_out = cross_fit(
            problem.inputs, wanted, None, problem.target.fold, weights=problem.target.weights
        )
        rivals = _normal(np.column_stack([scores[:, at], held_out]))
        before, after = correlations(rivals, wanted[:, None], weights)
        if after <= before:
            break
        better[at], scores[:, at] = predictor, held_out
    return better


def offer(problem: Problem, best: Plan | None) -> list[Plan]:
    target = problem.target
    is_number = target.kind == "numeric"
    if target.kind == "class" or (target.is_fixed and not is_number) or target.rows < _LEAST_ROWS:
        return []
    y = normal_scores(target.values)[:, None] if is_number else target.values
    numbers, rng = _Numbers.fit(problem.inputs), target.streams("views")
    weights = effective(target.weights, target.rows).astype(np.float64) + 1e-12
    t = numbers(problem.inputs)
    axes = _main_axes(t), _main_axes(y)
    matrices = _along(axes[0], t), _along(axes[1], y)
    sides = promising_first((Side.fit(matrices[0], rng), Side.fit(matrices[1], rng)), matrices)
    pairs = _pairs(sides, matrices, target.fold, weights)
    most = 2 if is_number else _MOST_FEATURES
    chosen, signals = _choose(pairs, weights, most) if pairs else ([], np.empty(0))
    if not chosen:
        return []
    scores = np.column_stack([pair.score for pair in chosen])

    def features_of(side: int, count: int) -> _Features:
        looked = [(pair.looks[side], pair.projections[side]) for pair in chosen[:count]]
        return _Features(axes[side], sides[side], looked)

    if is_number:  # It keeps its own order and bins, and only the code's features are used.
        read, found = _Scores(numbers, features_of(0, most), {}), float(np.log1p(signals).sum() / 2)
        return [plan_smooth_number(read, scores, target, problem.test_rows, found)]
    features = np.column_stack([pair.feature for pair in chosen])
    better = _boost(problem, scores, features, weights) if axes[0] is None else {}

    def attempt(sizes: list[int]) -> Plan:
        count = len(sizes)
        grid = _Grid(
            features_of(1, count), [normal_bins(features[:, at], size) for at, size in enumerate(sizes)]
        )
        entries = Entries(scores[:, :count, None], grid.levels(features[:, :count]), target.strata)
        chain, ratios, forecast = Chain(grid.sizes).fitted(entries, target.tally)
        read = _Scores(
            numbers, features_of(0, count), {at: predictor for at, predictor in better.items() if at < count}
        )
        return SmoothPlan(grid, ratios, forecast, chain, entries, read)

    # Features are added for as long as they pay on held-out rows.
    plans: list[Plan] = []
    for count in sorted({min(count, len(chosen)) for count in (1, 2, 3, 5, _MOST_FEATURES)}):
        sizes = choose_sizes(1.5 * signals[:count], weights.sum(), problem.test_rows)
        plans.append(attempt(list(takewhile(lambda size: size > 1, sizes))))
        if min(sizes) == 1 or plans[-1] is not max(plans, key=lambda plan: plan.merit):
            break
    return plans
