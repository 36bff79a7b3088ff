"""Put a certificate's requirements to new rows, through the metrics that certified them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from infobound.betting.forecasts import Tally
from infobound.betting.games import Evidence
from infobound.betting.shares import Envelope, PairedRows, ShareOutlook
from infobound.compression.families.partitions import Partitions
from infobound.compression.watching.reference import SavedBaseline
from infobound.compression.watching.refuting import extracts_less, gap_is_above, keeps_less, mean_is_below
from infobound.compression.watching.rows import NewRows
from infobound.data.checks import Array, row_codes
from infobound.data.holdout import Holdout, Part, cached_by_part
from infobound.decoders.calibration import single_score
from infobound.decoders.targets import Labels
from infobound.information.bound import upper_bound
from infobound.information.samples import Exact
from infobound.measures.units import nats_per, rounded_down, rounded_up
from infobound.metrics.base import Baseline, Candidate, Decoding, Metric
from infobound.metrics.gap import GroupTable
from infobound.metrics.recall import IN_AN_INDEX
from infobound.metrics.requirement import Requirement
from infobound.metrics.scores import MeanScore
from infobound.selection.ranking import Ranking, Terms

KEEPS = "the code keeps"
_AMONG_FITTED = " among rows of the fitted classes"
_MAX_INDEXED = 10_000
_LEAST_CHANCE = 1e-6
"""A share can be refuted only if the baseline's loss is bounded. Smaller chances are raised to this."""


@dataclass(frozen=True)
class Trial:
    """One claim, and the two ways in which new rows may decide it. Each takes its own δ."""

    claim: str
    estimate: float | None
    proved: Callable[[float], bool]
    refuted: Callable[[float], bool]
    reservation: str = ""
    """How the claim that a refutation is about differs from this one."""


class _FittedLabels(Labels):
    """Classes keep the numbers that they had at fitting, whichever of them the new rows show."""

    def __init__(self, rows: NewRows) -> None:
        assert rows.labels is not None
        label = rows.result.label
        self.frame, self.kind, self._every = rows.labels, label.kind, rows.y
        self.examples = np.arange(len(label.classes))
        self.values = self.examples if label.kind == "class" else rows.y[:1]

    def on(self, part: Part) -> Array:
        return self._every[part.rows]


@dataclass(frozen=True, eq=False)
class _Baseline(Candidate):
    saved: SavedBaseline
    rows: NewRows

    @cached_property
    def _scores(self) -> Array:
        return single_score(self.saved.predictor.predict(self.rows.frame))

    @cached_by_part
    def decoding(self, part: Part) -> Decoding:
        calibration, levels = self.saved.calibration, self.rows.levels[part.rows]
        return Decoding(
            calibration.likelihoods(self._scores[part.rows], levels), levels, *calibration.bounds()
        )

    def predictions(self, part: Part) -> Array:
        return self.saved.predictions(self._scores[part.rows], self.rows.result.label.kind == "class")


@dataclass(frozen=True, eq=False)
class _Winner(Candidate):
    rows: NewRows
    indexed: Array
    """The rows among which neighbours are sought. They come last in the test, and are never queries."""
    decoded: bool = False
    """Whether it offers its saved decoder alone, and no codes for a new one."""

    def codes(self, part: Part) -> pd.DataFrame | None:
        return None if self.decoded else self.rows.variables.take(part.rows)

    def decoding(self, part: Part) -> Decoding | None:
        rows = self.rows
        if rows.expectation and rows.output:
            return rows.expectation.decoder.decoding(rows.output.take(part.rows), rows.levels[part.rows])
        if rows.result.label.kind != "class":
            return None
        return rows.result.family.decoding(rows.name, rows.variables.take(part.rows), rows.y[part.rows])

    def predictions(self, part: Part) -> Array:
        assert self.rows.output is not None
        return self.rows.output.predictions[part.rows]

    @cached_by_part
    def found(self, part: Part) -> Array | None:
        frame, queries = self.rows.frame, part.rows[~np.isin(part.rows, self.indexed)][:_MAX_INDEXED]
        return self.rows.result.family.recalls(self.rows.name, frame.take(self.indexed), frame.take(queries))

    def recalls(self, part: Part) -> Array:
        found = self.found(part)
        assert found is not None
        return found

    def determines(self, baseline: Candidate) -> bool:
        return bool(self.rows.expectation and self.rows.expectation.whole)


@dataclass(frozen=True)
class Retest:
    """A few of the rows steer the bets, as the ranking rows did, and the others are bet on."""

    rows: NewRows
    saved_baseline: SavedBaseline | None
    """None unless the rows have its columns."""
    hidden: pd.DataFrame | None

    @cached_property
    def holdout(self) -> Holdout:
        order = self.rows.holdout.independent()
        learns = self.rows.output is None and not self._few_codes
        pilot = round(len(order) / 3 if learns else min(len(order) / 3, len(order) ** 0.7))
        return self.rows.holdout.in_sequence(order, pilot)

    @cached_property
    def test(self) -> Part:
        return self.holdout.open_test()

    @cached_property
    def every(self) -> Part:
        """The rank part and then the test part."""
        holdout = self.holdout
        return Part(holdout.held, holdout.streams, True, holdout.weights_of(holdout.held))

    @cached_property
    def _codes(self) -> Array:
        return row_codes(self.rows.variables)

    @property
    def _few_codes(self) -> bool:
        return isinstance(self.rows.result.family, Partitions)

    @cached_property
    def _winner(self) -> _Winner:
        certified = self.rows.result.details[self.rows.name].get("indexed", _MAX_INDEXED)
        return _Winner(self.rows, self.test.rows[len(self.test) // 2 :][-min(certified, _MAX_INDEXED) :])

    @cached_property
    def _baseline(self) -> _Baseline | None:
        return _Baseline(self.saved_baseline, self.rows) if self.saved_baseline else None

    @property
    def resolution(self) -> str:
        """Of the label, for a bound from above."""
        return "with new classes merged" if self.rows.result.label.kind == "class" else "in its fitted bins"

    def _metric(self, requirement: Requirement) -> Metric:
        result, rank = self.rows.result, self.holdout.rank
        assert self.rows.labels is not None
        labels: dict[str | None, Labels] = {
            None: Labels(self.rows.labels, rank.rows, "numeric")
            if result.label.kind == "vector"
            else _FittedLabels(self.rows)
        }
        if self.hidden is not None and requirement.label is not None:
            labels[requirement.label] = Labels(self.hidden, rank.rows, "class")
        baseline = Baseline(self._baseline, "") if self._baseline else None
        terms = Terms([requirement], result.selection.delta, result.selection.unit)
        [metric] = Ranking.of(terms, self.holdout, labels, "", baseline).metrics
        if isinstance(metric, MeanScore) and result.reference:  # the caps that the certificate names
            metric.low, metric.high = result.reference.ranges[requirement.metric]
        return metric

    @cached_property
    def _information(self) -> tuple[Metric, _Winner, Any]:
        """The saved decoder, unless the pilot rows favour a table of the codes that is learnt anew."""
        metric = self._metric(Requirement.of(None, self.rows.result.selection.unit))
        saved = [replace(self._winner, decoded=True)] if self._winner.decoding(self.holdout.rank) else []
        candidates = saved + [self._winner] * (self._few_codes or not saved)
        prepared = [metric.prepare(candidate) for candidate in candidates]
        best = int(np.argmax([each.forecast.estimate for each in prepared]))
        return metric, candidates[best], prepared[best]

    def information(self) -> Evidence:
        """About I(T;Y) in nats."""
        metric, candidate, prepared = self._information
        return metric.evidence(prepared, candidate, self.test)

    def most_information(self, delta: float) -> float | None:
        """An upper bound in nats, if the label has levels that were fixed at fitting."""
        rows, every = self.rows, self.every
        label, edges = rows.result.label, rows.result.details[rows.name].get("label_edges")
        fixed = None if label.kind == "vector" else label.levels(rows.y, edges)
        if fixed is None:
            return None
        exact = Exact(
            self._codes[every.rows], fixed[0][every.rows], weights=every.weights, pilot=len(self.holdout.rank)
        )
        return upper_bound(exact, fixed[1], delta, every.streams)

    def obstacle(self, requirement: Requirement) -> str | None:
        """Why the requirement cannot be retested on these rows."""
        reference = self.rows.result.reference
        if requirement.is_share or requirement.relative:
            if not (reference and reference.baseline):
                return "the baseline is not saved for a label that is a vector"
            return None if self._baseline else "the rows lack columns that the baseline reads"
        if requirement.metric == "gap" and self.hidden is None:
            return f"it needs {requirement.label} for the new rows, as hide (--hide)"
        if requirement.metric == "gap" and self._metric(requirement).worded(requirement) != requirement:
            return "the groups of the new rows are not those of the certificate"
        if requirement.metric == "recall" and self._winner.found(self.holdout.rank) is None:
            return "it needs vectors that the folder does not hold; run compress on the new ones"
        return None

    def of_predictions(self, level: float) -> Trial:
        """``level`` is in the certificate's unit."""
        rows, unit = self.rows, self.rows.result.selection.unit
        assert rows.expectation is not None
        assert rows.output is not None
        decoder, size = rows.expectation.decoder, nats_per(unit)
        known, tested, every = (
            decoder.scored(rows.output.take(part.rows), rows.levels[part.rows], part.weights)
            for part in (self.holdout.rank, self.test, self.every)
        )
        by = f"by at least {rounded_down(level)} {unit} " if level else ""
        claim, pilot = f"the saved predictions beat the base rate {by}in log loss", len(known.labels)
        claim += _AMONG_FITTED * (len(every.labels) < len(self.every))
        if not (pilot and len(tested.labels)):
            return Trial(claim, None, lambda delta: False, lambda delta: False)
        return Trial(
            claim,
            ShareOutlook.of(every, Envelope.unknown(len(decoder.base))).full / size,
            lambda delta: decoder.extraction(known, tested).passes(level * size, delta),
            lambda delta: extracts_less(every, pilot, decoder.most, level * size, delta),
        )

    def of_information(self, requirement: Requirement, estimate: float | None, upper: float | None) -> Trial:
        """From figures in the certificate's unit. The upper bound has spent the refutation's δ."""
        assert requirement.floor is not None
        floor = requirement.floor
        return Trial(
            f"{KEEPS} {requirement}",
            estimate,
            lambda delta: self.information().passes(floor * requirement.size, delta),
            lambda delta: upper is not None and upper < float(rounded_down(floor)),
            f" for the label {self.resolution}",
        )

    def of_requirement(self, requirement: Requirement) -> Trial:
        metric, winner, level = self._metric(requirement), self._winner, requirement.level
        assert level is not None

        def proved(delta: float) -> bool:
            return metric.evidence(metric.prepare(winner), winner, self.test).passes(
                metric.inner(level), delta
            )

        # What is refuted is the claim as it is printed.
        printed = float(rounded_up(level) if requirement.ceiling else rounded_down(level))
        trial = Trial(f"{KEEPS} {requirement}", None, proved, lambda delta: False)
        if isinstance(metric, MeanScore):
            return self._with_score(trial, metric, printed)
        if requirement.is_share:
            return self._with_share(trial, printed)
        return self._with_gap(trial, printed) if requirement.metric == "gap" else trial

    def _with_score(self, trial: Trial, metric: MeanScore, level: float) -> Trial:
        relative, scores, weights = metric.requirement.relative, [], []
        for part in (self.holdout.rank, self.test):
            own = metric.scores(self._winner, part).astype(np.float64)
            if relative and self._baseline:
                own = (own - metric.scores(self._baseline, part)) * (-1 if metric.is_loss else 1)
            scores.append(own)
            weights.append(Tally.of_rows(len(part), metric.weights(part)).mass[: len(own)])
        played, mass = np.concatenate(scores), np.concatenate(weights)
        most = metric.high - metric.low if relative else metric.high
        if metric.qualifier() not in trial.claim:  # as when only the new rows have weights
            trial = replace(trial, claim=trial.claim + metric.qualifier())
        if metric.requirement.metric == "recall":
            search = trial.claim.partition(IN_AN_INDEX)[0]  # the certified index is not the one searched here
            trial = replace(
                trial, claim=f"{search}{IN_AN_INDEX}{len(self._winner.indexed):,} of the new vectors"
            )
        return replace(
            trial,
            estimate=float(played @ mass / mass.sum()) if mass.any() else None,
            refuted=lambda delta: mean_is_below(played, len(scores[0]), mass, most, level, delta),
        )

    def _with_share(self, trial: Trial, share: float) -> Trial:
        assert self._baseline is not None
        every = self.every
        own, full = self._winner.decoding(every), self._baseline.decoding(every)
        assert own is not None
        assert full.floors is not None
        count, least = full.floors.shape[1], float(full.floors.min())
        known = self.rows.levels[every.rows] < count
        pilot = int(known[: len(self.holdout.rank)].sum())
        if not 0 < pilot < known.sum():
            return replace(trial, proved=lambda delta: False)
        paired = PairedRows(
            self.rows.levels[every.rows][known],
            own.likelihoods[known],
            np.maximum(full.likelihoods[known], _LEAST_CHANCE),
            weights=None if every.weights is None else every.weights[known],
        )
        outlook = ShareOutlook.of(paired, Envelope.unknown(count))
        whole = self._winner.determines(self._baseline)
        trial = replace(trial, estimate=None if outlook.full <= 0 else 1.0 if whole else outlook.estimate)
        if self._codes.max() > len(self._codes) / 4:  # Codes that barely repeat can refute nothing.
            return trial
        coded = replace(paired, codes=self._codes[every.rows][known])
        raised = f", with that model's probabilities raised to {_LEAST_CHANCE:g}" * (least < _LEAST_CHANCE)
        return replace(
            trial,
            refuted=lambda delta: keeps_less(coded, pilot, count, max(least, _LEAST_CHANCE), share, delta),
            reservation=_AMONG_FITTED * (not known.all()) + raised,
        )

    def _with_gap(self, trial: Trial, ceiling: float) -> Trial:
        assert self.hidden is not None
        every, pilot = self.every, len(self.holdout.rank)
        groups, codes = row_codes(self.hidden)[every.rows], self._codes[every.rows]
        return replace(
            trial,
            estimate=float(GroupTable.of(groups, codes, every.weights, count=2).gaps.max()),
            refuted=lambda delta: gap_is_above(groups, codes, pilot, every.weights, ceiling, delta),
        )
