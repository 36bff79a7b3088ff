"""IB-MHT once candidates are ranked: keep the front, test it, and return the cheapest that passes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from infobound.data.parallel import Progress, silent
from infobound.decoders.methods import method_named
from infobound.metrics.requirement import Requirement
from infobound.selection.procedures import STARTS, bonferroni, fixed_sequence, holm, pareto_front
from infobound.selection.ranking import Contender, Ranking
from infobound.selection.result import Outcome, Selection


def _floors(requirements: Sequence[Requirement]) -> dict[int, float]:
    return {at: each.floor * each.size for at, each in enumerate(requirements) if each.floor is not None}


def _test(
    ranking: Ranking, sequence: Sequence[Contender], floors: dict[int, float], progress: Progress
) -> dict[int, bool]:
    """A candidate fails if it misses any floor, so each of its tests may use its whole level."""
    terms = ranking.terms
    if terms.procedure == "fixed-sequence":

        def passes(index: int, level: float) -> bool:
            progress("Testing", index, len(sequence))
            return all(
                ranking.evidence(sequence[index], at).passes(floor, level) for at, floor in floors.items()
            )

        return fixed_sequence(passes, len(sequence), terms.delta)

    def p_value(index: int) -> float:
        progress("Testing", index, len(sequence))
        return max(ranking.evidence(sequence[index], at).p_value(floor) for at, floor in floors.items())

    if terms.procedure == "multi-start":
        return fixed_sequence(
            lambda index, level: p_value(index) <= level, len(sequence), terms.delta, STARTS
        )
    correction = holm if terms.procedure == "holm" else bonferroni
    return dict(
        enumerate(correction(np.array([p_value(i) for i in range(len(sequence))]), terms.delta).tolist())
    )


def _explained(result: Selection, best: Contender, ranking: Ranking) -> Selection:
    """Say why nothing was certified, from the ranking rows."""
    floors, holdout = _floors(result.requirements), ranking.holdout
    if holdout.sampling.withheld:
        return replace(result, reason=holdout.sampling.withheld)
    at = min(
        floors, key=lambda i: (best.forecasts[i].estimate - floors[i]) / best.forecasts[i].spread, default=0
    )
    requirement, forecast = result.requirements[at], best.forecasts[at]
    size = requirement.size
    supported = forecast.evident * forecast.supported(holdout.test_rows, result.delta) / size
    test_rows = forecast.rows_for(floors[at], result.delta) if floors.get(at) else None
    needed = None if test_rows is None else math.ceil(max(test_rows / holdout.test_rows, 1.5) * holdout.units)
    estimate = f"the best estimate is {requirement.amount(forecast.estimate / size)}"

    if obstacle := ranking.metrics[at].obstacle(requirement, ranking.test or holdout.rank):
        reason = obstacle
    elif not forecast.evident:
        reason = f"no candidate shows any clear information on the {len(holdout.rank):,} ranking rows."
    elif not floors:
        reason = f"{holdout.test_rows:,} test rows are too few for a positive bound; {estimate}."
    elif needed is None:
        reason = f"no candidate seems to reach {requirement}; {estimate}, and more rows are unlikely to help."
    else:
        reason = f"{holdout.test_rows:,} test rows could not show {requirement}; {estimate}."
    if advice := method_named(result.method).advice:
        return replace(result, reason=reason + advice)
    if floors and supported * size >= floors[at]:
        fell = " The test rows fell short of the estimate, by chance or because the estimate flatters."
        return replace(result, reason=reason + fell)
    if supported > 0 and floors:
        reason += f" Data like these would probably support a floor of {requirement.amount(supported)}."
    return replace(result, reason=reason, supported_floor=supported, rows_needed=needed)


def certify(ranking: Ranking, *, own_split: bool = True, progress: Progress = silent) -> Selection:
    """The one path to a certificate. ``own_split`` says that no candidate can have seen a test row."""
    terms, holdout, requirements = ranking.terms, ranking.holdout, ranking.terms.requirements
    contenders = sorted(
        ranking.contenders,
        key=lambda contender: (contender.cost, -contender.forecasts[0].estimate, str(contender.name)),
    )
    estimates = np.array(
        [[forecast.estimate for forecast in contender.forecasts] for contender in contenders]
    )
    highest = estimates.max(axis=0)
    highest[0] = max(highest[0], ranking.reference)
    sizes = np.array([each.size for each in requirements])
    requirements = [
        each.resolved(best) for each, best in zip(requirements, (highest / sizes).tolist(), strict=True)
    ]
    floors = _floors(requirements)
    axes = list(floors) or [0]
    front = pareto_front([e.cost for e in contenders], estimates[:, axes], [str(e.name) for e in contenders])

    def promise(index: int) -> float:
        if len(axes) == 1:
            return float(estimates[index, axes[0]])
        return min(
            (estimates[index, at] - floors[at]) / contenders[index].forecasts[at].spread for at in axes
        )

    order = sorted(front, key=promise, reverse=True)
    bounds: dict[int, float] = {}
    passed: dict[int, bool] = {}
    if holdout.sampling.withheld:
        pass  # the test rows stay unopened
    elif not floors:
        offered = [index for index in order if estimates[index, 0] > 0]
        for done, index in enumerate(offered):
            progress("Testing", done, len(offered))
            bounds[index] = ranking.evidence(contenders[index], 0).lower(terms.delta / len(offered)) / float(
                sizes[0]
            )
        passed = {index: bound > 0 for index, bound in bounds.items()}
    elif min(floors.values()) > 0:  # a percentage of nothing is not worth certifying
        outcomes = _test(ranking, [contenders[index] for index in order], floors, progress)
        passed = {order[position]: bool(outcome) for position, outcome in outcomes.items()}
    progress("Testing", len(order), len(order))

    names, on_front = [each.name for each in requirements], set(front)
    candidates = tuple(
        Outcome(
            contender.name,
            row[0],
            contender.cost,
            front=index in on_front,
            tested=index in passed,
            passed=passed.get(index, False),
            lower=bounds.get(index),
            others=dict(zip(names[1:], row[1:], strict=True)),
        )
        for index, (contender, row) in enumerate(zip(contenders, (estimates / sizes).tolist(), strict=True))
    )
    result = Selection(
        chosen=next((outcome.name for outcome in candidates if outcome.passed and floors), None),
        candidates=candidates,
        requirements=tuple(requirements),
        delta=terms.delta,
        unit=terms.unit,
        cost_name=ranking.cost_name,
        method=terms.method,
        procedure=terms.procedure if floors else "menu",
        ranking_rows=len(holdout.rank),
        test_rows=holdout.test_rows,
        sampling=holdout.sampling,
        own_split=own_split,
        seed=holdout.streams.seed,
        data_hash=holdout.streams.data_hash,
    )
    return result if result.certified else _explained(result, contenders[order[0]], ranking)
