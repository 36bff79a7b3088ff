"""Decoding one number, or a few features of a vector, with smooth laws that go on learning."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from infobound.betting.bettor import Round
from infobound.betting.forecasts import Forecast, Tally
from infobound.betting.games import Game
from infobound.data.checks import Array
from infobound.decoders.base import ColumnPlan, Plan, Sequenced
from infobound.decoders.models.boldness import is_scant
from infobound.decoders.models.counts import tabulate
from infobound.decoders.models.smooth import SmoothLaw
from infobound.decoders.quantisers import Bins, fit_bins
from infobound.decoders.row_games import RowGame, likelihood_ratios
from infobound.decoders.table_games import BlockCounts
from infobound.decoders.table_plan import column_values
from infobound.decoders.targets import Target

MAX_FITTED_ROWS = 20_000
_MOST_LEVELS = 96
_LEVELS_TO_SEE_SPREAD = 3
_UNDERSTATED = 1.2
"""About how much more a smooth law finds than the decoders that are tried before it."""
_CONTEXT = 2
"""A feature's law also reads the scores of so many other features, and the levels of the earlier ones."""
_BENEFIT_OF_DOUBT = 5.0
"""Nats over all pilot rows. A table is the best of many tries, and learns more slowly afterwards."""


class Entries(NamedTuple):
    """Rows, or sets of equal rows."""

    scores: Array
    """[entry, feature, score]: what the code predicts of each feature of the label."""
    levels: Array
    """[entry, feature]"""
    strata: Array | None = None

    def take(self, chosen: Array | slice) -> "Entries":
        return Entries(*(None if part is None else part[chosen] for part in self))  # type: ignore[arg-type]

    def context(self, feature: int) -> Array:
        """What the law of this feature may read. No later level is in it, so the laws multiply into one."""
        others = [other for other in range(self.levels.shape[1]) if other != feature][:_CONTEXT]
        earlier = [other for other in others if other < feature]
        return np.hstack([self.scores[:, feature], self.scores[:, others, 0], self.levels[:, earlier]])


@dataclass(frozen=True)
class Chain:
    """q(levels | scores), as a product of one law for each feature."""

    sizes: tuple[int, ...]
    laws: tuple[SmoothLaw, ...] = ()

    def cells(self, levels: Array) -> Array:
        return np.asarray(np.ravel_multi_index(tuple(levels.T), self.sizes))

    def fitted(self, entries: Entries, tally: Tally, bold: bool = False) -> tuple[Self, Array, Forecast]:
        """On the entries that have mass. Also each one's held-out ratio q/p, and their forecast."""
        seen = np.flatnonzero(tally.mass > 0)
        used, rest = seen[:MAX_FITTED_ROWS], seen[MAX_FITTED_ROWS:]
        known, counted = entries.take(used), Tally(tally.mass[used], tally.squares[used], tally.rows)
        laws, likelihoods = [], np.zeros(len(tally.mass))
        likelihoods[used] = 1
        for feature, size in enumerate(self.sizes):
            law, left_out = SmoothLaw.fit(
                known.context(feature),
                known.scores.shape[2],
                known.levels[:, feature],
                size,
                counted,
                self.laws[feature] if self.laws else None,
                bold,
            )
            laws.append(law)
            likelihoods[used] *= left_out
        chain = replace(self, laws=tuple(laws))
        if len(rest):
            likelihoods[rest] = chain.likelihoods(entries.take(rest))
        ratios = likelihood_ratios(likelihoods, self.cells(entries.levels), entries.strata, tally.mass)
        forecast = Forecast.of_ratios(ratios[seen], Tally(tally.mass[seen], tally.squares[seen], tally.rows))
        return chain, ratios, forecast

    def likelihoods(self, entries: Entries) -> Array:
        each = [
            law.likelihoods(entries.context(at), entries.levels[:, at]) for at, law in enumerate(self.laws)
        ]
        return np.prod(each, axis=0)


class SmoothGame(Game):
    """``chain`` and ``forecast`` come from the pilot rows, and are fitted again as the rows seen grow."""

    def __init__(self, chain: Chain, forecast: Forecast, entries: Entries, counted: BlockCounts) -> None:
        self.chain, self.forecast, self.entries, self.counted = chain, forecast, entries, counted
        self.pilot, self.total = int(counted.pilot.rows), int(counted.total.rows)
        levels = chain.cells(entries.levels)
        cells, index = tabulate(np.zeros_like(levels), levels, entries.strata)
        self.labels, self.stratum = cells.label[index], cells.stratum

    def rounds(self, edges: Array) -> Iterator[Round]:
        chain, forecast, seen, fitted = self.chain, self.forecast, self.counted.pilot, self.pilot
        for start, block in zip(edges[:-1], self.counted.blocks(edges), strict=True):
            scant = is_scant(forecast.estimate, seen.effective_rows)
            due = start >= (1.3 if fitted < 200 else 1.9) * fitted or (scant and start == self.pilot)
            if due and fitted < MAX_FITTED_ROWS:
                (chain, _, forecast), fitted = chain.fitted(self.entries, seen, bold=scant), start
            likelihoods = chain.likelihoods(self.entries.take(block.cells))
            yield Round(forecast, likelihoods, block.counts, self.labels[block.cells], block.weights)
            seen = block.added_to(seen)

    def overall(self) -> Forecast:
        return self.chain.fitted(self.entries, self.counted.total)[2]


def choose_sizes(signals: Array, pilot: float, test: float) -> list[int]:
    """Levels for features with these ratios of signal to noise; 1 for a feature that is not worth its price.

    Coarse levels lose information. Fine ones cost the bet about half a nat for each cell of the grid, and
    the decoder a little for each share that it must learn.
    """

    def loss(sizes: list[int]) -> float:
        blurs = (2.7 / (size + 0.8) ** 2 if size > 1 else 1 for size in sizes)
        blurred = sum(math.log1p(signal * blur) for signal, blur in zip(signals, blurs, strict=True)) / 2
        learning = (sum(sizes) - len(sizes)) * math.log1p(test / pilot) / (2 * test)
        return blurred + math.log1p(math.prod(sizes) / (2 * test)) + learning

    sizes = [2] + [1] * (len(signals) - 1)
    while True:
        finer = (
            [*sizes[:at], min(size + math.ceil(size / 8), _MOST_LEVELS), *sizes[at + 1 :]]
            for at, size in enumerate(sizes)
        )
        best = min(finer, key=loss)
        if loss(best) >= loss(sizes):
            return sizes
        sizes = best


def normal_bins(values: Array, size: int, counts: Array | None = None) -> Bins:
    """Narrower in rank toward the tails, where a normal law loses most to bins of equal size."""
    return fit_bins(values, [size], counts, stretch=1.5)[0]


@dataclass(frozen=True)
class SmoothPlan(Plan):
    chain: Chain
    held_out: Entries
    """The pilot rows, with scores and levels from fits that did not see them."""
    read: Callable[[pd.DataFrame], Array]
    """The scores of new rows."""

    @property
    def merit(self) -> float:
        return self.forecast.estimate + _BENEFIT_OF_DOUBT / self.forecast.rows

    def _tested(self, rows: Sequenced) -> Entries:
        scores = self.read(rows.inputs.iloc[rows.pilot :]).reshape(-1, *self.held_out.scores.shape[1:])
        levels = np.unravel_index(self.quantiser(rows.y[rows.pilot :]), self.chain.sizes)
        return Entries(scores, np.column_stack(levels))

    def likelihoods(self, rows: Sequenced) -> Array:
        return self.chain.likelihoods(self._tested(rows))

    def game(self, rows: Sequenced) -> Game:
        if rows.pilot >= MAX_FITTED_ROWS:  # It has learnt all that it will.
            return RowGame(self, rows, lambda known, stop: self.likelihoods(rows), learns=False)
        known, tested = self.held_out, self._tested(rows)
        entries = Entries(
            np.concatenate([known.scores, tested.scores]),
            np.concatenate([known.levels, tested.levels]),
            rows.strata,
        )
        counted = BlockCounts.of_rows(np.arange(len(rows.y)), rows.pilot, rows.weights)
        return SmoothGame(self.chain, self.forecast, entries, counted)


def plan_smooth_number(
    read: Callable[[pd.DataFrame], Array], scores: Array, target: Target, test_rows: int, found: float
) -> SmoothPlan:
    """For a numeric label, from a column of held-out ``scores`` for each thing that predicts it.

    The search for the number of levels starts from the nats that another decoder has ``found``.
    """

    def attempt(bins: Bins) -> SmoothPlan:
        entries = Entries(scores[:, None], bins(target.values)[:, None], target.strata)
        chain, ratios, forecast = Chain((len(bins.edges) + 1,)).fitted(entries, target.tally)
        return SmoothPlan(bins, ratios, forecast, chain, entries, read)

    if target.is_fixed:
        fixed = target.ladder[0][0]
        assert isinstance(fixed, Bins)
        return attempt(fixed)
    rows = target.tally.effective_rows

    def size_for(information: float) -> int:
        # A law that is not normal needs finer levels, as may one that the pilot rows were too few to show.
        [size] = choose_sizes(np.array([2 * math.expm1(2 * information) + 4 / rows]), rows, test_rows)
        return max(size, _LEVELS_TO_SEE_SPREAD)

    size = size_for(_UNDERSTATED * found)
    for _ in range(3):
        plan, tried = attempt(normal_bins(target.values, size, target.counts)), size
        size = size_for(plan.forecast.estimate)
        if tried / 1.25 <= size <= tried * 1.25:
            break
    return plan


@dataclass(frozen=True)
class SmoothColumnPlan(SmoothPlan, ColumnPlan):
    def counted_game(
        self, values: Array, y: Array, pilot: Array, total: Array, rng: np.random.Generator
    ) -> Game:
        entries = Entries(values[:, None, None], self.quantiser(y)[:, None])
        return SmoothGame(self.chain, self.forecast, entries, BlockCounts.of_counts(pilot, total, rng))


def _own_values(t: pd.DataFrame) -> Array:
    return column_values(t)[0]


def plan_smooth_column(values: Array, target: Target, test_rows: int, found: float) -> SmoothColumnPlan:
    return SmoothColumnPlan(
        **vars(plan_smooth_number(_own_values, values[:, None], target, test_rows, found))
    )
