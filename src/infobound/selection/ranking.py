"""`Ranking`: what each requirement's metric makes of each candidate, before any test row is read."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from infobound.betting.games import Evidence
from infobound.betting.stakes import Forecast
from infobound.data.checks import check_choice, check_fraction
from infobound.data.holdout import Holdout, Part
from infobound.data.parallel import Progress, silent, sweep
from infobound.decoders.methods import method_named
from infobound.decoders.targets import Labels
from infobound.measures.units import nats_per
from infobound.metrics.base import Candidate, Metric, Prepared, Task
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

    @property
    def forecasts(self) -> list[Forecast]:
        return [each.forecast for each in self.prepared]


def _prepare(metrics: Sequence[Metric], candidate: Candidate) -> list[Prepared]:
    return [metric.prepare(candidate) for metric in metrics]


@dataclass
class Ranking(Generic[Kind]):
    terms: Terms
    holdout: Holdout
    metrics: Sequence[Metric]
    """One for each requirement."""
    cost_name: str
    reference: float = 0.0
    """The uncompressed input's information, in nats, if it was estimated."""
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
        reference: float = 0.0,
    ) -> Self:
        task = Task(labels, holdout.rank, holdout.test_rows, method_named(terms.method))
        return cls(
            terms,
            holdout,
            [METRICS[each.metric](each, task) for each in terms.requirements],
            cost_name,
            reference,
        )

    def add(self, name: Hashable, candidate: Kind, cost: float) -> Contender[Kind]:
        self.contenders.append(Contender(name, cost, lambda: candidate, _prepare(self.metrics, candidate)))
        return self.contenders[-1]

    def add_all(
        self,
        fetchers: Mapping[Any, Callable[[], Kind]],
        costs: Sequence[float],
        n_jobs: int | None = None,
        progress: Progress = silent,
    ) -> None:
        """Rank candidates in parallel, fetching each only when its turn comes."""
        ranked = sweep(_prepare, ((self.metrics, fetch()) for fetch in fetchers.values()), n_jobs)
        for (name, fetch), cost, prepared in zip(fetchers.items(), costs, ranked, strict=True):
            self.contenders.append(Contender(name, cost, fetch, prepared))
            progress("Ranking", len(self.contenders), len(fetchers))

    def suffices(self, forecasts: Sequence[Forecast]) -> bool:
        """Whether a candidate is all but sure to pass, so that larger ones need not be built."""
        binding = [
            (each, f) for each, f in zip(self.terms.requirements, forecasts, strict=False) if each.binding
        ]
        for requirement, forecast in binding:
            size = requirement.size
            floor = requirement.resolved(max(self.reference, forecast.estimate) / size).floor or 0.0
            rows = min(self.holdout.test_rows, forecast.rows)
            if forecast.supported(rows, self.terms.delta, power=0.999) <= floor * size:
                return False
        return bool(binding)

    def evidence(self, contender: Contender[Kind], at: int) -> Evidence:
        """What the test rows say of a contender, for the requirement of that number."""
        self.test = self.test or self.holdout.open_test()
        return self.metrics[at].evidence(contender.prepared[at], contender.fetch(), self.test)
