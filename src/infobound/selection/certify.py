"""IB-MHT once candidates are ranked: keep the front, test it, and return the cheapest that passes."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from infobound.betting.games import Evidence
from infobound.betting.stakes import Forecast
from infobound.data.checks import check_choice, check_fraction
from infobound.data.parallel import Progress, silent
from infobound.data.streams import Streams
from infobound.decoders.plans import METHODS
from infobound.measures.units import nats_per
from infobound.metrics.requirement import Requirement
from infobound.selection.procedures import PROCEDURES, STARTS, bonferroni, fixed_sequence, holm, pareto_front
from infobound.selection.result import Outcome, Selection


@dataclass(frozen=True)
class Entry:
    """A ranked candidate. Only ``evidence`` touches the test rows."""

    name: Hashable
    cost: float
    forecasts: Sequence[Forecast]
    """One for each requirement."""
    evidence: Callable[[int], Evidence]
    """For the requirement of that number."""


@dataclass(frozen=True)
class Rules:
    delta: float = 0.05
    unit: str = "nats"
    method: str = "betting"
    procedure: str = "fixed-sequence"

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", check_fraction(self.delta))
        nats_per(self.unit)
        check_choice(self.method, METHODS, "method")
        check_choice(self.procedure, PROCEDURES, "procedure")


@dataclass(frozen=True)
class Split:
    """How the rows were used."""

    streams: Streams
    rows: int
    ranking_rows: int
    test_rows: int
    grouped: bool
    own: bool
    classes: int | None = None
    """How many classes the first label has. It serves only to explain a failure."""


def _floors(requirements: Sequence[Requirement]) -> dict[int, float]:
    return {at: each.floor * each.size for at, each in enumerate(requirements) if each.floor is not None}


def _test(
    sequence: Sequence[Entry], floors: dict[int, float], rules: Rules, progress: Progress
) -> dict[int, bool]:
    """A candidate fails if it misses any floor, so each of its tests may use its whole level."""
    if rules.procedure == "fixed-sequence":

        def passes(index: int, level: float) -> bool:
            progress("Testing", index, len(sequence))
            return all(sequence[index].evidence(at).passes(floor, level) for at, floor in floors.items())

        return fixed_sequence(passes, len(sequence), rules.delta)

    def p_value(index: int) -> float:
        progress("Testing", index, len(sequence))
        return max(sequence[index].evidence(at).p_value(floor) for at, floor in floors.items())

    if rules.procedure == "multi-start":
        return fixed_sequence(
            lambda index, level: p_value(index) <= level, len(sequence), rules.delta, STARTS
        )
    correction = holm if rules.procedure == "holm" else bonferroni
    return dict(
        enumerate(correction(np.array([p_value(i) for i in range(len(sequence))]), rules.delta).tolist())
    )


def _explained(result: Selection, best: Entry, split: Split) -> Selection:
    """Say why nothing was certified, from the ranking rows."""
    floors, first = _floors(result.requirements), result.requirements[0]
    at = min(
        floors, key=lambda i: (best.forecasts[i].estimate - floors[i]) / best.forecasts[i].spread, default=0
    )
    requirement, forecast = result.requirements[at], best.forecasts[at]
    size = requirement.size
    supported = forecast.evident * forecast.supported(split.test_rows, result.delta) / size
    test_rows = forecast.rows_for(floors[at], result.delta) if floors.get(at) else None
    needed = None if test_rows is None else math.ceil(max(test_rows / split.test_rows, 1.5) * split.rows)
    estimate = f"the best estimate is {requirement.amount(forecast.estimate / size)}"

    if split.classes and floors.get(0, 0) > math.log(split.classes):
        classes = f"{split.classes} classes" if split.classes > 1 else "one class"
        ceiling = first.amount(math.log(split.classes) / first.size)
        reason = f"{first} is out of reach, since a label with {classes} holds at most {ceiling}."
        reason += f" Did you mean {first.floor:g}%?" if 10 <= (first.floor or 0) <= 100 else ""
    elif not forecast.evident:
        reason = f"no candidate shows any clear information on the {split.ranking_rows:,} ranking rows."
    elif not floors:
        reason = f"{split.test_rows:,} test rows are too few for a positive bound; {estimate}."
    elif needed is None:
        reason = f"no candidate seems to reach {requirement}; {estimate}, and more rows are unlikely to help."
    else:
        reason = f"{split.test_rows:,} test rows could not show {requirement}; {estimate}."
    if result.method == "stefani":
        return replace(result, reason=f"{reason} The default method needs far fewer rows than 'stefani'.")
    if floors and supported * size >= floors[at]:
        fell = " The test rows fell short of the estimate, by chance or because the estimate flatters."
        return replace(result, reason=reason + fell)
    if supported > 0 and floors:
        reason += f" Data like these would probably support a floor of {requirement.amount(supported)}."
    return replace(result, reason=reason, supported_floor=supported, rows_needed=needed)


def certify(
    entries: Sequence[Entry],
    requirements: Sequence[Requirement],
    rules: Rules,
    split: Split,
    cost_name: str,
    references: Sequence[float] = (),
    progress: Progress = silent,
) -> Selection:
    """Percentages are of the best candidate's estimate, or of ``references`` (in nats) where higher."""
    entries = sorted(entries, key=lambda entry: (entry.cost, -entry.forecasts[0].estimate, str(entry.name)))
    estimates = np.array([[forecast.estimate for forecast in entry.forecasts] for entry in entries])
    highest = estimates.max(axis=0)
    highest[: len(references)] = np.maximum(highest[: len(references)], references)
    sizes = np.array([each.size for each in requirements])
    requirements = [
        each.resolved(best) for each, best in zip(requirements, (highest / sizes).tolist(), strict=True)
    ]
    floors = _floors(requirements)
    axes = list(floors) or [0]
    front = pareto_front([e.cost for e in entries], estimates[:, axes], [str(e.name) for e in entries])

    def promise(index: int) -> float:
        if len(axes) == 1:
            return float(estimates[index, axes[0]])
        return min((estimates[index, at] - floors[at]) / entries[index].forecasts[at].spread for at in axes)

    order = sorted(front, key=promise, reverse=True)
    bounds: dict[int, float] = {}
    passed: dict[int, bool] = {}
    if not floors:
        offered = [index for index in order if estimates[index, 0] > 0]
        for done, index in enumerate(offered):
            progress("Testing", done, len(offered))
            bounds[index] = entries[index].evidence(0).lower(rules.delta / len(offered)) / float(sizes[0])
        passed = {index: bound > 0 for index, bound in bounds.items()}
    elif min(floors.values()) > 0:  # a percentage of nothing is not worth certifying
        outcomes = _test([entries[index] for index in order], floors, rules, progress)
        passed = {order[position]: bool(outcome) for position, outcome in outcomes.items()}
    progress("Testing", len(order), len(order))

    names, on_front = [each.name for each in requirements], set(front)
    candidates = tuple(
        Outcome(
            entry.name,
            row[0],
            entry.cost,
            front=index in on_front,
            tested=index in passed,
            passed=passed.get(index, False),
            lower=bounds.get(index),
            others=dict(zip(names[1:], row[1:], strict=True)),
        )
        for index, (entry, row) in enumerate(zip(entries, (estimates / sizes).tolist(), strict=True))
    )
    result = Selection(
        chosen=next((outcome.name for outcome in candidates if outcome.passed and floors), None),
        candidates=candidates,
        requirements=tuple(requirements),
        delta=rules.delta,
        unit=rules.unit,
        cost_name=cost_name,
        method=rules.method,
        procedure=rules.procedure if floors else "menu",
        ranking_rows=split.ranking_rows,
        test_rows=split.test_rows,
        grouped=split.grouped,
        own_split=split.own,
        seed=split.streams.seed,
        data_hash=split.streams.data_hash,
    )
    return result if result.certified else _explained(result, entries[order[0]], split)
