"""Candidates whose outputs were computed beforehand, from reading them to ranking them."""

import math
import pickle
import tempfile
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import IO

import pandas as pd

from infobound.data.checks import Array, check_fraction
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.parallel import Progress, silent
from infobound.decoders.methods import method_named
from infobound.decoders.plans import MAX_PILOT
from infobound.decoders.targets import Labels
from infobound.metrics.base import Baseline
from infobound.selection.candidates import Likelihoods, Output, RowScores
from infobound.selection.costs import common_scale
from infobound.selection.ranking import Ranking, Terms

_SHARE_RANKING_ROWS = 20_000
"""For a share, tables learn nothing during the test. Past this many rows, they take a smaller part."""


@dataclass
class Pool:
    """Checked candidates. The output of a callable waits in an unnamed temporary file, not in memory."""

    files: ExitStack = field(default_factory=ExitStack)
    fetchers: dict[Hashable, Callable[[], Output]] = field(default_factory=dict)
    wide: bool = False
    decoded: bool = False
    score_ranges: set[tuple[float, float] | None] = field(default_factory=set)
    """None stands for the candidates that are not `Scores`."""
    baseline: Baseline | None = None
    _spill: IO[bytes] | None = None

    def _note(self, candidate: Output) -> None:
        self.wide |= candidate.width > 1
        self.decoded |= isinstance(candidate, Likelihoods)
        self.score_ranges.add(candidate.range if isinstance(candidate, RowScores) else None)
        if len(self.score_ranges) > 1:
            raise InputError(
                "If one candidate or the baseline is Scores, all must be, with one low and high."
            )

    def set_baseline(self, baseline: Output) -> None:
        self._note(baseline)
        self.baseline = Baseline(baseline, "the baseline")

    @property
    def score_range(self) -> tuple[float, float] | None:
        return next(iter(self.score_ranges))

    def add(self, name: Hashable, candidate: Output, spill: bool = False) -> None:
        self._note(candidate)
        if not spill:
            self.fetchers[name] = lambda: candidate
            return
        file = self._spill = self._spill or self.files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        offset = file.tell()
        pickle.dump(candidate, file, protocol=5)

        def fetch() -> Output:
            file.seek(offset)
            return pickle.load(file)

        self.fetchers[name] = fetch

    def _ranking_share(self, terms: Terms, rows: int, vector_label: bool, weighted: bool) -> float:
        """Count tables go on learning during the test, so a few ranking rows are enough for them."""
        if fixed := method_named(terms.method).ranking_share:
            return fixed
        # One set of scores needs no ranking, but weights need rows to set their cap.
        if self.score_range and len(self.fetchers) == 1 and not weighted:
            return 1 / rows
        if self.wide or vector_label:
            return min(0.45, MAX_PILOT / rows)
        if any(each.share for each in terms.requirements):
            return min(0.4, max(0.15, _SHARE_RANKING_ROWS / rows))
        return min(0.5, rows**-0.2 * (1 + math.log2(min(len(self.fetchers), 64)) / 4))

    def _default_costs(self, rank: Array, x: Array | None, unit: str) -> tuple[list[float], str]:
        costs = [fetch().cost(rank, None if x is None else x[rank]) for fetch in self.fetchers.values()]
        if None not in costs:
            return common_scale([cost for cost in costs if cost is not None], unit)
        if len(costs) > 1:
            kind = "Scores have" if self.score_range else "A Decoded candidate has"
            raise InputError(
                f"{kind} no default cost: pass cost={{name: number}} (--cost on the command line)."
            )
        return [0.0], "cost"

    def rank(
        self,
        terms: Terms,
        holdout: Holdout,
        labels: Mapping[str | None, pd.DataFrame],
        costs: tuple[list[float], str] | None,
        *,
        x: Array | None = None,
        ranking_share: float | None = None,
        target_type: str = "auto",
        n_jobs: int | None = None,
        progress: Progress = silent,
    ) -> Ranking[Output]:
        """Rank the candidates on some of the held rows. ``costs`` are numbers and their name."""
        if ranking_share is None:
            vectors = any(frame.shape[1] > 1 for frame in labels.values())
            ranking_share = self._ranking_share(
                terms, len(holdout.held), vectors, holdout.weights is not None
            )
        holdout = holdout.ranked_on_held(check_fraction(ranking_share, "ranking_share"))
        target_type = "class" if self.decoded else target_type
        read = {name: Labels(frame, holdout.rank.rows, target_type) for name, frame in labels.items()}
        prices, cost_name = costs or self._default_costs(holdout.rank.rows, x, terms.unit)
        ranking: Ranking[Output] = Ranking.of(
            terms, holdout, read, cost_name, self.baseline, self.score_range or (0, 1)
        )
        ranking.add_all(self.fetchers, prices, n_jobs, progress)
        estimates = {contender.forecasts[0].estimate for contender in ranking.contenders}
        if costs is None and len(set(prices)) == 1 and len(estimates) > 1:
            raise InputError(
                f"All candidates have the same default cost, {prices[0]:.4g} {cost_name}: pass "
                "cost={name: number} (--cost on the command line) to say which is smaller."
            )
        return ranking
