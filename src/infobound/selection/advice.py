"""Why nothing was certified and what might be, in the terms in which the user asked."""

import math
from dataclasses import dataclass, replace

import numpy as np

from infobound.betting.forecasts import Outlook, Tally
from infobound.betting.shares import ShareOutlook
from infobound.data.checks import Array
from infobound.data.holdout import Part
from infobound.decoders.methods import method_named
from infobound.decoders.targets import Labels
from infobound.metrics.base import Candidate, Metric
from infobound.metrics.catalogue import OF_PREDICTIONS
from infobound.metrics.requirement import Requirement
from infobound.selection.ranking import Contender, Ranking
from infobound.selection.result import Selection

_WORTHWHILE = 0.1
"""A level is suggested only if it lies this much of the way from guessing to the best estimate."""


@dataclass(frozen=True)
class _Guess(Candidate):
    """Predicts the base rates, or the median, for every row."""

    labels: Labels

    def predictions(self, part: Part) -> Array:
        values = self.labels.values
        if self.labels.kind == "class":
            return np.tile(np.bincount(values) / len(values), (len(part), 1))
        return np.full(len(part), np.median(values))


def level_of_guessing(metric: Metric, outlook: Outlook) -> float:
    """What needs no code at all, such as an AUC of 0.5, on the metric's inner scale."""
    if metric.requirement.metric not in OF_PREDICTIONS:
        return outlook.least
    return metric.prepare(_Guess(metric.labels)).forecast.estimate


def _worth_suggesting(supported: float, metric: Metric, outlook: Outlook) -> bool:
    guessing = level_of_guessing(metric, outlook)
    return supported > guessing + _WORTHWHILE * max(outlook.estimate - guessing, 0)


def _estimated(requirement: Requirement, value: float) -> str:
    if requirement.relative:
        return f"{abs(value):.2g} {'worse' if value < 0 else 'better'} than the baseline"
    return f"{min(value, 1):.1%}" if requirement.is_share else requirement.amount(value)


def _unclear(result: Selection, ranking: Ranking, outlook: Outlook, at: int) -> str:
    """Why the ranking rows allow no estimate."""
    metric, rank = ranking.metrics[at], ranking.holdout.rank
    rows = f"the {len(rank):,} ranking rows"
    if (effective := Tally.of_rows(len(rank), rank.weights).effective_rows) < len(rank) / 2:
        rows += f", which their unequal weights make worth about {effective:,.0f}"
    if not metric.requirement.unit:
        return f"no clear estimate of {metric.title} can be made from {rows}."
    if metric.task.baseline and isinstance(outlook, ShareOutlook) and outlook.information > 0:
        return f"{metric.task.baseline.title} shows no clear information to take a share of, on {rows}."
    ceiling = next((each for each in result.requirements if each.ceiling and each.binding), None)
    which = f"no candidate that aims at {ceiling}" if ceiling else "no candidate"
    return f"{which} shows any clear information on {rows}."


def explained(result: Selection, ranking: Ranking, best: Contender, at: int) -> Selection:
    """``at`` is the number of the requirement that was missed or, without a test, of the hardest."""
    holdout, metric, level = ranking.holdout, ranking.metrics[at], ranking.levels.get(at)
    requirement, outlook = result.requirements[at], best.forecasts[at]
    if not outlook.evident:
        return replace(result, reason=_unclear(result, ranking, outlook, at))
    estimate = f"the best estimate is {_estimated(requirement, metric.outer(outlook.estimate))}"
    if level is None:
        reason = f"{holdout.test_rows:,} test rows are too few for a useful bound; {estimate}."
        if limits := " and ".join(str(each) for each in result.requirements if each.binding):
            reason = f"{holdout.test_rows:,} test rows could not show that a useful code keeps {limits}."
        return replace(result, reason=reason)

    test_rows = outlook.rows_for(level, result.delta)
    others = " and ".join(
        str(each) for each in result.requirements if each.binding and each is not requirement
    )
    if any(each.ceiling for each in result.requirements):  # one level is met at the other's expense
        estimate = estimate.replace("the best estimate", f"beside {others}, the best estimate")
    if test_rows is None:
        trained = len(holdout.train) > 0
        more = (
            "more rows could help only by training better ones"
            if trained
            else "more rows are unlikely to help"
        )
        reason = f"no candidate seems to keep {requirement}; {estimate}, and {more}."
    else:
        verb = "could not" if ranking.test else "are too few to"
        reason = f"{holdout.test_rows:,} test rows {verb} show {requirement}; {estimate}."
    if advice := method_named(result.method).advice:
        return replace(result, reason=reason + advice)

    supported = outlook.supported(holdout.test_rows, result.delta)
    if supported >= level - 1e-3 * abs(level):
        fell = " The test rows fell short of the estimate, by chance or because the estimate flatters."
        return replace(result, reason=reason + fell)
    if test_rows is not None:
        result = replace(
            result, rows_needed=math.ceil(max(test_rows / holdout.test_rows, 1.5) * holdout.units)
        )
    if _worth_suggesting(supported, metric, outlook):
        easier = math.floor(200 * supported) / 200 if requirement.is_share else metric.outer(supported)
        amount = requirement.amount(easier)
        kind = "margin" if requirement.relative else "limit" if requirement.ceiling else "floor"
        rows = "New rows" if ranking.test else "Rows"
        reason += f" {rows} like these would probably support a {kind} of {amount}."
        result = replace(result, supported_floor=amount if requirement.is_share else float(amount.split()[0]))
    if ranking.test is None:
        reason += (
            " The test rows were left unread, so asking for less with the same seed is still a first attempt."
        )
    return replace(result, reason=reason)
