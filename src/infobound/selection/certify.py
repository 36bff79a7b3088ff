"""IB-MHT once candidates are ranked: keep the front, test it, and return the cheapest that passes.

This is the one place that divides δ among tests.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from infobound.data.parallel import Progress, silent
from infobound.selection.advice import explained, level_of_guessing
from infobound.selection.procedures import STARTS, bonferroni, fixed_sequence, holm, pareto_front
from infobound.selection.ranking import Contender, Ranking
from infobound.selection.result import Fallback, Outcome, Selection

_HOPELESS = -3.0
"""Standard errors. A level that the best candidate misses by more is not worth the test rows."""
_FEWEST_TO_JUDGE = 50


@dataclass
class _Findings:
    """By a candidate's place in the order of testing."""

    passed: dict[int, bool] = field(default_factory=dict)
    bounds: dict[int, list[float]] = field(default_factory=dict)
    """In a menu: one for each requirement, on its metric's inner scale."""
    reached: float | None = None
    """What the first candidate did show of its hardest requirement, if it failed."""
    missed: int | None = None
    """The requirement on which the first candidate failed."""


def _margins(ranking: Ranking, contender: Contender) -> dict[int, float]:
    rows, delta = ranking.holdout.test_rows, ranking.terms.delta
    return {at: contender.forecasts[at].margin(level, rows, delta) for at, level in ranking.levels.items()}


def _order(ranking: Ranking, contenders: Sequence[Contender]) -> list[Contender]:
    """The Pareto front, the likeliest to pass first."""
    ceilings = [at for at, each in enumerate(ranking.terms.requirements) if each.ceiling]
    axes, rows, delta = list(ranking.levels) or [0, *ceilings], ranking.holdout.test_rows, ranking.terms.delta
    merits = np.array([[each.forecasts[at].merit(rows, delta) for at in axes] for each in contenders])
    front = pareto_front([each.cost for each in contenders], merits, [str(each.name) for each in contenders])

    def promise(index: int) -> float:
        if len(ranking.levels) < 2:
            return float(merits[index, 0])
        return min(_margins(ranking, contenders[index]).values())

    return [contenders[index] for index in sorted(front, key=promise, reverse=True)]


def _hopeless(ranking: Ranking, contender: Contender) -> bool:
    def judged(at: int) -> bool:
        """A few scores, or ones that are nearly all the lowest, say little of how high others may be."""
        metric, outlook = ranking.metrics[at], contender.forecasts[at]
        settled = bool(metric.requirement.unit) or (outlook.evident and outlook.rows >= _FEWEST_TO_JUDGE)
        return settled and not metric.keeps_learning

    return any(margin < _HOPELESS and judged(at) for at, margin in _margins(ranking, contender).items())


def _menu(ranking: Ranking, order: Sequence[Contender], progress: Progress) -> _Findings:
    offered = [place for place, each in enumerate(order) if each.forecasts[0].estimate > 0]
    found, metrics = _Findings(), range(len(ranking.metrics))
    for done, place in enumerate(offered):
        progress("Testing", done, len(offered))
        level = ranking.terms.delta / (len(offered) * len(metrics))
        found.bounds[place] = [ranking.evidence(order[place], at).lower(level) for at in metrics]
        found.passed[place] = found.bounds[place][0] > 0 and all(
            each.level is None or bound >= metric.inner(each.level)
            for each, metric, bound in zip(
                ranking.terms.requirements, ranking.metrics, found.bounds[place], strict=True
            )
        )
    return found


def _test(ranking: Ranking, order: Sequence[Contender], hardest: int, progress: Progress) -> _Findings:
    """A candidate fails if it misses any level, so each of its tests may use the candidate's whole δ."""
    terms, levels, found = ranking.terms, ranking.levels, _Findings()

    def first_missed(place: int, among: Iterable[int], delta: float) -> int | None:
        missed = (at for at in among if not ranking.evidence(order[place], at).passes(levels[at], delta))
        return next(missed, None)

    def passes(place: int, delta: float) -> bool:
        progress("Testing", place, len(order))
        if place > 0:
            return first_missed(place, levels, delta) is None
        reached = ranking.evidence(order[0], hardest).reach(levels[hardest], delta)
        others = [at for at in levels if at != hardest]
        found.missed = hardest if reached < levels[hardest] else first_missed(0, others, delta)
        # What is offered in place of a missed level must still keep under every ceiling.
        ceilings = (at for at in others if terms.requirements[at].ceiling)
        if found.missed is not None and first_missed(0, ceilings, delta) is None:
            found.reached = reached
        return found.missed is None

    def p_value(place: int) -> float:
        progress("Testing", place, len(order))
        each = {at: ranking.evidence(order[place], at).p_value(level) for at, level in levels.items()}
        if place == 0:
            found.missed = max(each, key=each.__getitem__)
        return max(each.values())

    if terms.procedure == "fixed-sequence":
        found.passed = fixed_sequence(passes, len(order), terms.delta)
    elif terms.procedure == "multi-start":
        found.passed = fixed_sequence(lambda at, delta: p_value(at) <= delta, len(order), terms.delta, STARTS)
    else:
        correction = holm if terms.procedure == "holm" else bonferroni
        p_values = np.array([p_value(place) for place in range(len(order))])
        found.passed = dict(enumerate(correction(p_values, terms.delta).tolist()))
    return found


def _outcome(ranking: Ranking, contender: Contender, place: int | None, found: _Findings) -> Outcome:
    figures: dict[str, float] = {}
    for metric, prepared in zip(ranking.metrics, contender.prepared, strict=True):
        figures |= {name: value for name, value in metric.figures(prepared).items() if name not in figures}
    estimate, place = figures.pop(next(iter(figures))), -1 if place is None else place
    bounds = [
        metric.outer(bound)
        for metric, bound in zip(ranking.metrics, found.bounds.get(place, ()), strict=False)
    ]
    return Outcome(
        contender.name,
        estimate,
        contender.cost,
        front=place >= 0,
        tested=place in found.passed,
        passed=bool(found.passed.get(place, False)),
        lower=bounds[0] if bounds else None,
        others=figures,
        other_bounds=bounds[1:],
        lead=contender.lead,
    )


def certify(ranking: Ranking, *, own_split: bool = True, progress: Progress = silent) -> Selection:
    """The one path to a certificate. ``own_split`` says that no candidate can have seen a test row."""
    terms, holdout = ranking.terms, ranking.holdout
    requirements = tuple(m.worded(each) for m, each in zip(ranking.metrics, terms.requirements, strict=True))
    contenders = sorted(ranking.contenders, key=lambda e: (e.cost, -e.forecasts[0].estimate, str(e.name)))
    order = _order(ranking, contenders)
    margins = _margins(ranking, order[0])
    hardest = min(margins, key=margins.__getitem__, default=0)
    obstacles = (metric.obstacle(each) for metric, each in zip(ranking.metrics, requirements, strict=True))
    obstacle = holdout.sampling.withheld or next(filter(None, obstacles), None)
    if obstacle or all(_hopeless(ranking, contender) for contender in order):
        found = _Findings()  # the test rows stay unopened
    elif not margins:
        found = _menu(ranking, order, progress)
    else:
        found = _test(ranking, order, hardest, progress)
    progress("Testing", len(order), len(order))

    places = {contender.name: place for place, contender in enumerate(order)}
    candidates = tuple(
        _outcome(ranking, ranking.in_hindsight(each), places.get(each.name), found) for each in contenders
    )
    result = Selection(
        chosen=next((outcome.name for outcome in candidates if outcome.passed and margins), None),
        candidates=candidates,
        requirements=requirements,
        delta=terms.delta,
        unit=terms.unit,
        cost_name=ranking.cost_name,
        method=terms.method,
        procedure=terms.procedure if margins else "menu",
        ranking_rows=len(holdout.rank),
        test_rows=holdout.test_rows,
        sampling=holdout.drawn,
        own_split=own_split,
        baseline_caveat=baseline.caveat if (baseline := ranking.metrics[0].task.baseline) else "",
        seed=holdout.streams.seed,
        data_hash=holdout.streams.data_hash,
    )
    if result.certified:
        return result
    metric, outlook = ranking.metrics[hardest], order[0].forecasts[hardest]
    if found.reached is not None and found.reached > level_of_guessing(metric, outlook):
        level = metric.outer(found.reached)
        shown = tuple(
            each.at(level) if at == hardest else each if each.ceiling else each.at(None)
            for at, each in enumerate(requirements)
        )
        result = replace(result, fallback=Fallback(order[0].name, shown))
    if obstacle:
        return replace(result, reason=obstacle)
    missed = hardest if found.missed is None else found.missed
    return explained(result, ranking, ranking.in_hindsight(order[0]), missed)
