"""The share that a code keeps of what a baseline knows about the label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from infobound.betting.forecasts import Outlook
from infobound.betting.games import Evidence, Game
from infobound.betting.shares import Envelope, PairedRows, ShareEvidence, ShareOutlook, knows_something
from infobound.data.holdout import Part, cached_by_part
from infobound.decoders.base import Plan
from infobound.decoders.row_games import plan_given
from infobound.decoders.targets import Target
from infobound.metrics.base import Candidate, Decoding, Fetched, Metric, Prepared, Task
from infobound.metrics.information import constant_label, sequenced
from infobound.metrics.requirement import Requirement


@dataclass(frozen=True)
class _Decoded:
    plan: Plan | None
    """The decoder that was fitted here, for a candidate without one."""
    ranked: Decoding
    """On the rank part."""
    forecast: Outlook


@dataclass(frozen=True)
class _Whole(ShareOutlook):
    """Of a code that determines the baseline's output. Only "the baseline knows something" is in doubt."""

    @property
    def estimate(self) -> float:
        return 1.0

    def supported(self, rows: float, delta: float, power: float = 0.8) -> float:
        return float(self.evident)


@dataclass(frozen=True)
class _ShareOfSomething(Evidence):
    """A share counts only if the baseline knows something. Both must pass, so each may use all of δ."""

    knows: Callable[[float], bool]
    positive: Game
    share: ShareEvidence | None
    """None if the code determines the baseline's output."""

    def passes(self, floor: float, delta: float) -> bool:
        return self.knows(delta) and (self.share is None or self.share.passes(floor, delta))

    def p_value(self, floor: float) -> float:
        return max(self.positive.p_value(0.0), self.share.p_value(floor) if self.share else 0.0)

    def reach(self, floor: float, delta: float) -> float:
        return (self.share.reach(floor, delta) if self.share else floor) if self.knows(delta) else 0.0

    def lower(self, delta: float) -> float:
        bound = (self.share.lower(delta) if self.share else 1.0) if self.knows(delta) else 0.0
        return math.floor(1000 * bound) / 1000


class Share(Metric):
    def __init__(self, requirement: Requirement, task: Task) -> None:
        super().__init__(requirement, task)
        task.method.require_betting("a percentage floor")
        self.baseline: tuple[Callable[[], Candidate], _Decoded] | None = None
        self.baseline_title = ""
        if (given := task.baseline) is not None:
            self.baseline, self.baseline_title = (
                (given.fetch, self._decode(given.candidate)),
                given.decoder_title or given.title,
            )

    @cached_property
    def _target(self) -> Target:
        """Decoders that are fitted here all read a number or a vector in the same levels."""
        target, rows = self.labels.target(self.task.rank), len(self.task.rank)
        levels = min(64, math.sqrt(rows) / 2) if target.kind == "numeric" else min(1024, rows / 24)
        return replace(target, fixed_levels=max(2, round(levels)))

    def _decode(self, candidate: Candidate) -> _Decoded:
        rank = self.task.rank
        own = candidate.decoding(rank)
        if own is None and (codes := candidate.codes(rank)) is not None:
            plan = self.task.method.plan(codes, self._target, self.task.test_rows)
            levels = plan.quantiser(self._target.values)
            rates = np.bincount(levels, rank.weights)
            return _Decoded(
                plan,
                Decoding(np.minimum(plan.ratios * (rates / rates.sum())[levels], 1), levels),
                plan.forecast,
            )
        assert own is not None
        levels = self.labels.on(rank) if own.levels is None else own.levels
        alone = plan_given(own.likelihoods, Target("class", levels, rank.streams, weights=rank.weights))
        return _Decoded(None, own._replace(levels=levels), alone.forecast)

    def _decoding(self, decoded: _Decoded, candidate: Candidate, test: Part) -> Decoding:
        if decoded.plan is None:
            own = candidate.decoding(test)
            assert own is not None
            return own._replace(levels=self.labels.on(test)) if own.levels is None else own
        rows = sequenced(decoded.plan, candidate, self.labels, self.task.rank, test)
        return Decoding(decoded.plan.likelihoods(rows), decoded.plan.quantiser(rows.y[rows.pilot :]))

    @property
    def _ranked_baseline(self) -> Decoding:
        assert self.baseline is not None
        return self.baseline[1].ranked

    @cached_by_part
    def _tested_baseline(self, test: Part) -> Decoding:
        assert self.baseline is not None
        return self._decoding(self.baseline[1], self.baseline[0](), test)

    @cached_property
    def _levels(self) -> int:
        """How many values of the label are compared. A row with a later one counts for neither side."""
        known = self._ranked_baseline
        if self.labels.kind == "class":
            return len(self.labels.examples)
        assert known.levels is not None
        return int(known.levels.max()) + 1 if known.ceilings is None else known.ceilings.shape[1]

    @cached_property
    def _least(self) -> float:
        """The baseline's probabilities are raised to this, which can only make a share harder to show."""
        return min(0.25 / len(self.task.rank), 0.01 / self._levels)

    def _paired(self, own: Decoding, baseline: Decoding, part: Part) -> PairedRows:
        assert baseline.levels is not None
        known = slice(None) if baseline.levels.max() < self._levels else baseline.levels < self._levels
        return PairedRows(
            baseline.levels[known],
            own.likelihoods[known],
            np.maximum(baseline.likelihoods[known], self._least),
            own.codes if isinstance(own.codes, int) else own.codes[known],
            None if part.weights is None else part.weights[known],
        )

    def _envelope(self, own: Decoding) -> Envelope:
        unknown = Envelope.unknown(self._levels)
        floors = unknown.floors if own.floors is None else own.floors
        ceilings = next(
            each
            for each in (own.ceilings, self._ranked_baseline.ceilings, unknown.ceilings)
            if each is not None
        )
        floors, ceilings = np.broadcast_arrays(floors[:, : self._levels], ceilings[:, : self._levels])
        return Envelope(floors, np.maximum(ceilings, self._least))

    def _against_baseline(self, decoded: _Decoded, whole: bool) -> _Decoded:
        own = self._ranked_baseline if whole else decoded.ranked
        paired = self._paired(own, self._ranked_baseline, self.task.rank)
        return replace(decoded, forecast=(_Whole if whole else ShareOutlook).of(paired, self._envelope(own)))

    def prepare(self, candidate: Candidate) -> _Decoded:
        if self.task.baseline is None or self.baseline is None:
            return self._decode(candidate)
        whole = candidate.determines(self.task.baseline.candidate)
        return self._against_baseline(self.baseline[1] if whole else self._decode(candidate), whole)

    def compare(self, everyone: Sequence[Fetched]) -> list[Prepared]:
        """Without a baseline of its own, the job's is the candidate that decodes the rank part best."""
        if self.baseline is not None:
            return super().compare(everyone)
        name, fetch, best = max(everyone, key=lambda each: each[2].forecast.estimate)
        self.baseline, self.baseline_title = (fetch, best), f"the best candidate, {str(name)!r},"
        return [self._against_baseline(decoded, decoded is best) for _, _, decoded in everyone]

    @cached_by_part
    def _positive(self, test: Part) -> tuple[Callable[[float], bool], Game]:
        ranked, tested = self._ranked_baseline, self._tested_baseline(test)
        own_least = 0.0 if ranked.floors is None else float(ranked.floors[:, : self._levels].min())
        raised = self._levels * max(self._least - own_least, 0)
        rows = self._paired(ranked, ranked, self.task.rank), self._paired(tested, tested, test)
        game = knows_something(*rows, max(self._least, own_least), raised)
        return cache(lambda delta: game.passes(0.0, delta)), game

    def evidence(self, prepared: _Decoded, candidate: Candidate, test: Part) -> Evidence:
        outlook = prepared.forecast
        assert isinstance(outlook, ShareOutlook)
        if isinstance(outlook, _Whole):
            return _ShareOfSomething(*self._positive(test), None)
        paired = self._paired(self._decoding(prepared, candidate, test), self._tested_baseline(test), test)
        return _ShareOfSomething(*self._positive(test), ShareEvidence(paired, outlook))

    def figures(self, prepared: _Decoded) -> dict[str, float]:
        assert isinstance(prepared.forecast, ShareOutlook)
        return {
            self.requirement.name: prepared.forecast.information / self.requirement.size
        } | super().figures(prepared)

    def worded(self, requirement: Requirement) -> Requirement:
        assert self.baseline is not None
        label = self.labels.name if requirement.label is None else requirement.label
        coarse = self.labels.kind != "class"
        after = (
            f" of what {self.baseline_title} knows about {label}" + f" (in {self._levels:,} levels)" * coarse
        )
        caveat = (
            f"What {self.baseline_title} knows is how far it lowers the log loss from the base rate's. "
            "That it knows something, once its tiniest probabilities are raised, is certified too. "
            "A better model may know more."
        )
        reference = self.baseline[1].forecast.estimate / requirement.size
        stated = replace(requirement, before="at least ", after=after, caveat=caveat, reference=reference)
        return stated.at(requirement.level)

    def obstacle(self, requirement: Requirement) -> str | None:
        return constant_label(self.labels)
