"""Cards as candidates: fitted to the full model, rounded, and read as a total or in tiers."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit
from sklearn.isotonic import isotonic_regression

from infobound.compression.families.base import Details, Encoder, Study, counted
from infobound.compression.families.conditions import ComparedRows, Grid
from infobound.compression.families.model import TableModel
from infobound.compression.families.partitions import Partition, Profiler
from infobound.compression.families.ratings import last_class
from infobound.compression.families.runs import best_cuts, least_share
from infobound.compression.families.scorecard.card import Card
from infobound.compression.families.scorecard.search import CardProblem, Steps, grow_steps
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Part, cached_by_part
from infobound.decoders.calibration import Calibration, ScoreCalibration, calibrate
from infobound.decoders.models.tabular import normal_scores
from infobound.metrics.base import Decoding

DOUBLING = 20
"""So many points double the odds."""
_SPREAD = 30
"""For a number: the standard deviation of the total."""
_OBSERVED = 0.5
"""The labels' part in the blend. They are noisy, and the model's predictions have its faults."""
_SEARCHED_ROWS = 40_000
_SEARCHED_CELLS = 1_000_000


def _directions(study: Study, grid: Grid) -> Array:
    monotone, names = study.options["monotone"] or {}, grid.schema.names
    if not isinstance(monotone, Mapping):
        raise InputError('monotone must be a dict from column to 1 or -1, such as {"age": -1}.')
    directions = np.zeros(len(names))
    for name, direction in monotone.items():
        if str(name) not in study.training.columns:
            raise InputError(f"monotone names the column {name!r}, which X lacks.")
        if direction not in (-1, 0, 1):
            raise InputError(f"monotone takes 1 (rising) or -1 (falling) for {name!r}, not {direction!r}.")
        if str(name) not in names:  # it is left out anyway
            continue
        if direction and grid.nominal[names.index(str(name))]:
            raise InputError(f"monotone needs numbers or dates, but {name!r} holds categories.")
        directions[names.index(str(name))] = direction
    return directions


@dataclass(frozen=True)
class Total(Encoder):
    """A card whose code is its total."""

    baseline: TableModel
    rows: Callable[[Part], ComparedRows]
    card: Card
    cuts: int
    calibration: Calibration

    @property
    def study(self) -> Study:  # type: ignore[override]
        return self.baseline.study

    def lead(self, name: Hashable) -> str:
        return f"the total of this scorecard with {counted(self.cuts, 'cut')} keeps"

    @cached_by_part
    def totals(self, part: Part) -> Array:
        return self.card.totals(self.rows(part))

    def decoding(self, part: Part) -> Decoding:
        levels = self.baseline.quantiser(self.study.labels.on(part))
        likelihoods = self.calibration.likelihoods(self.totals(part).astype(float), levels)
        return Decoding(likelihoods, levels, self.calibration.bounds()[0])

    @cached_property
    def outcomes(self) -> Array:
        """What each total predicts. It never falls as the total rises."""
        predictions = self.calibration.predictions(np.arange(self.card.most + 1.0))
        return isotonic_regression(predictions) if predictions.ndim == 1 else predictions

    def predictions(self, part: Part) -> Array:
        return self.outcomes[self.totals(part)]

    def describe(self, test: Part) -> Details:
        return {"summary": f"It reads {', '.join(self.card.columns) or 'no column'}."}


@dataclass(frozen=True)
class Tiers(Partition):
    """A card whose code is the tier of its total."""

    cuts: int = 0

    def lead(self, name: Hashable) -> str:
        card = f"of a scorecard with {counted(self.cuts, 'cut')}"
        return f"this 1 tier {card} keeps" if self.count == 1 else f"these {self.count} tiers {card} keep"


class CardMaker:
    """The search follows a blend of the labels and of the model's out-of-fold predictions."""

    def __init__(self, model: TableModel, baseline: TableModel) -> None:
        self.model, self.baseline, self.study = model, baseline, model.study
        frame = model.frame[self.study.searchable(model.frame.columns)]
        self.frame = frame.iloc[: int(np.clip(_SEARCHED_CELLS // frame.shape[1], 5000, _SEARCHED_ROWS))]
        self.grid = Grid.fit(self.frame)
        self.logistic = model.target.kind == "class"
        self.positive = last_class(self.study.labels) if self.logistic else 0
        self.profiler = Profiler(model, baseline)

    def _target(self) -> Array:
        if self.logistic:
            observed = self.model.target.values == self.positive
            return _OBSERVED * observed + (1 - _OBSERVED) * self.model.laws[:, self.positive]
        # On the scale of ranks, so that a few large values do not lead the search.
        values, predicted = self.model.target.values, self.model.predictions(self.model.holdout.rank)
        order, scores = np.argsort(values), normal_scores(values)
        expected = np.interp(predicted, values[order], scores[order])
        return (_OBSERVED * scores + (1 - _OBSERVED) * expected) / max(float(np.std(scores - expected)), 0.05)

    def _total(self, steps: Steps) -> Total:
        labels, target = self.study.labels, self.model.target
        scale = DOUBLING / math.log(2) if self.logistic else _SPREAD / (float(steps.sums.std()) or 1)
        card = Card.rounded(self.grid, steps, scale)
        ranked = card.totals(self.profiler.rows(self.model.holdout.rank))
        calibration: Calibration
        if self.logistic:
            even = round(
                np.average(ranked[: len(self.frame)] - scale * steps.sums, weights=steps.problem.weights)
            )
            totals = np.arange(card.most + 1.0)
            laws = expit(np.outer(totals - even, [-1, 1] if self.positive else [1, -1]) / scale)
            calibration = ScoreCalibration(totals, laws, np.empty(0))
            meaning = (
                f"Every {DOUBLING} points double the odds that {labels.name} is "
                f"{self.study.classes[self.positive]}, which are even at a total of {even}."
            )
        else:
            target = replace(target, fixed_bins=self.baseline.quantiser)
            calibration = calibrate(ranked.astype(float), target, self.model.holdout.test_rows)[0]
            meaning = f"The higher the total, the higher {labels.name} tends to be."
        card = replace(card, meaning=meaning)
        return Total(self.baseline, self.profiler.rows, card, steps.cuts, calibration)

    def _in_tiers(self, total: Total, count: int) -> tuple[Card, Tiers]:
        joint = self.model.laws * (self.model.target.tally.mass[:, None] + 1e-12)
        cuts = best_cuts(total.totals(self.model.holdout.rank), joint, count, least_share(self.study))[-1]
        card = replace(total.card, tier_ends=tuple(np.floor(cuts).astype(int).tolist()))

        def assign(part: Part) -> Array:
            return card.codes(total.totals(part))

        return card, Tiers(
            self.profiler, assign, len(cuts) + 1, "tier", [*card.tier_texts()], cuts=total.cuts
        )

    def candidate(self, steps: Steps) -> tuple[Card, Total | Tiers]:
        total, tiers = self._total(steps), self.study.options["tiers"]
        return (total.card, total) if tiers is None else self._in_tiers(total, tiers)

    def path(self) -> Iterator[Steps]:
        rows, weights = len(self.frame), self.model.target.tally.mass[: len(self.frame)] + 1e-9
        problem = CardProblem(
            self.grid.slots(self.frame),
            self.grid.nominal,
            _directions(self.study, self.grid),
            self._target()[:rows],
            self.logistic,
            weights / weights.mean(),
            0.0 if self.study.options["tiers"] else least_share(self.study),
        )
        return grow_steps(problem)
