"""`Ranking`: what each requirement's metric makes of each candidate, before any test row is read."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from infobound.betting.forecasts import Outlook
from infobound.betting.games import Evidence
from infobound.data.checks import check_choice, check_fraction
from infobound.data.holdout import Holdout, Part
from infobound.data.parallel import Progress, silent, sweep
from infobound.decoders.methods import method_named
from infobound.decoders.targets import Labels
from infobound.measures.units import nats_per
from infobound.metrics.base import Baseline, Candidate, Metric, Prepared, Task
from infobound.metrics.catalogue import METRICS
from infobound.metrics.requirement import Requirement
from infobound.selection.procedures import PROCEDURES

Kind = TypeVar("Kind", bound=Candidate)


@dataclass(frozen=True)
class Terms:
    """What the user asks to have certified, and how. Making them checks them, before any long work."""

    requirements: Sequence[Requirement]
    delta: float = 0.05
    unit: str = "nats"
    method: str = "betting"
    procedure: str = "fixed-sequence"

    @property
    def is_menu(self) -> bool:
        """A ceiling alone picks no winner, since a code that says nothing would meet it."""
        return not any(each.binding and not each.ceiling for each in self.requirements)

    def with_shares(self) -> Self:
        """For a job with a baseline: a menu then bounds each candidate's share of it as well."""
        if not self.is_menu:
            return self
        first, *others = self.requirements
        return replace(self, requirements=[first, replace(first, metric="share"), *others])

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", check_fraction(self.delta))
        nats_per(self.unit)
        method_named(self.method)
        check_choice(self.procedure, PROCEDURES, "procedure")


@dataclass(frozen=True)
class Contender(Generic[Kind]):
    """A candidate that has been ranked."""

    name: Hashable
    cost: float
    fetch: Callable[[], Kind]
    prepared: Sequence[Prepared]
    """One for each requirement."""
    lead: str | None = None

    @property
    def forecasts(self) -> list[Outlook]:
        return [each.forecast for each in self.prepared]


def _prepare(
    metrics: Sequence[Metric], name: Hashable, candidate: Candidate
) -> tuple[list[Prepared], str | None]:
    return [metric.prepare(candidate) for metric in metrics], candidate.lead(name)


@dataclass
class Ranking(Generic[Kind]):
    terms: Terms
    holdout: Holdout
    metrics: Sequence[Metric]
    """One for each requirement."""
    cost_name: str
    contenders: list[Contender[Kind]] = field(default_factory=list)
    test: Part | None = None
    """The test rows, once `certify` has opened them."""

    @classmethod
    def of(
        cls,
        terms: Terms,
        holdout: Holdout,
        labels: Mapping[str | None, Labels],
        cost_name: str,
        baseline: Baseline | None = None,
        score_range: tuple[float, float] = (0.0, 1.0),
    ) -> Self:
        task = Task(
            labels, holdout.rank, holdout.test_rows, method_named(terms.method), baseline, score_range
        )
        return cls(
            terms, holdout, [METRICS[each.metric](each, task) for each in terms.requirements], cost_name
        )

    @property
    def levels(self) -> dict[int, float]:
        """Of the requirements that have one, by their number and on each metric's inner scale."""
        asked = () if self.terms.is_menu else enumerate(each.level for each in self.terms.requirements)
        return {at: self.metrics[at].inner(level) for at, level in asked if level is not None}

    def add(self, name: Hashable, candidate: Kind, cost: float) -> Contender[Kind]:
        """For a job with a baseline, or with no share among its requirements."""
        self.contenders.append(
            Contender(name, cost, lambda: candidate, *_prepare(self.metrics, name, candidate))
        )
        return self.contenders[-1]

    def add_all(
        self,
        fetchers: Mapping[Any, Callable[[], Kind]],
        costs: Sequence[float],
        n_jobs: int | None = 1,
        progress: Progress = silent,
    ) -> None:
        """Rank candidates in parallel, fetching each only when its turn comes."""
        added = []
        ranked = sweep(_prepare, ((self.metrics, name, fetch()) for name, fetch in fetchers.items()), n_jobs)
        for (name, fetch), cost, found in zip(fetchers.items(), costs, ranked, strict=True):
            added.append(Contender(name, cost, fetch, *found))
            progress("Ranking", len(added), len(fetchers))
        compared = [
            metric.compare([(each.name, each.fetch, each.prepared[at]) for each in added])
            for at, metric in enumerate(self.metrics)
        ]
        self.contenders += [replace(each, prepared=own) for each, *own in zip(added, *compared, strict=True)]

    def suffices(self, contender: Contender[Kind]) -> bool:
        """Whether a candidate is all but sure to pass, so that larger ones need not be built."""
        levels, forecasts = self.levels, contender.forecasts
        return bool(levels) and all(
            forecasts[at].supported(min(self.holdout.test_rows, forecasts[at].rows), self.terms.delta, 0.999)
            > level
            for at, level in levels.items()
        )

    def in_hindsight(self, contender: Contender[Kind]) -> Contender[Kind]:
        if (test := self.test) is None:
            return contender
        pairs = zip(self.metrics, contender.prepared, strict=True)
        return replace(
            contender, prepared=[metric.in_hindsight(each, contender.fetch, test) for metric, each in pairs]
        )

    def evidence(self, contender: Contender[Kind], at: int) -> Evidence:
        """What the test rows say of a contender, for the requirement of that number."""
        self.test = self.test or self.holdout.open_test()
        return self.metrics[at].evidence(contender.prepared[at], contender.fetch(), self.test)
