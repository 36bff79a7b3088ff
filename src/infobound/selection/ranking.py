"""Rank candidates on one part of the rows, and hand them to the test on the other."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from infobound.betting.games import Evidence
from infobound.data.checks import Array
from infobound.data.parallel import Progress, silent, sweep
from infobound.data.streams import Streams
from infobound.decoders.plans import Plan, evidence_of, plan_decoder
from infobound.decoders.row_games import plan_given
from infobound.decoders.targets import Target, read_target
from infobound.selection.candidates import Candidate, Likelihoods
from infobound.selection.certify import Entry
from infobound.selection.costs import Cost


@dataclass(frozen=True)
class Bench:
    """The labels, and which rows rank and which test. Both parts are in random order."""

    ranking: Array
    test: Array
    labels: list[Array]
    """For each label, its values on the ranking rows and then on the test rows."""
    targets: list[Target]
    streams: Streams
    method: str

    @classmethod
    def of(
        cls,
        labels: Sequence[pd.DataFrame],
        ranking: Array,
        test: Array,
        streams: Streams,
        method: str = "betting",
        target_type: str = "auto",
    ) -> "Bench":
        ordered = (pd.concat([frame.take(ranking), frame.take(test)]) for frame in labels)
        read = [read_target(frame, len(ranking), target_type) for frame in ordered]
        targets = [Target(kind, values[: len(ranking)], streams) for kind, values in read]
        return cls(ranking, test, [values for _, values in read], targets, streams, method)

    @property
    def classes(self) -> int | None:
        return int(self.labels[0].max()) + 1 if self.targets[0].kind == "class" else None

    def draw(self, name: Hashable, candidate: Candidate, part: str) -> pd.DataFrame:
        return candidate.draw(getattr(self, part), self.streams(f"noise/{part}/{name}"))

    def plans(self, name: Hashable, candidate: Candidate) -> list[Plan]:
        codes = self.draw(name, candidate, "ranking")
        if isinstance(candidate, Likelihoods):
            return [plan_given(codes.to_numpy()[:, 0], self.targets[0])]
        return [plan_decoder(codes, target, len(self.test), self.method) for target in self.targets]

    def evidence(
        self, name: Hashable, fetch: Callable[[], Candidate], plans: list[Plan], label: int
    ) -> Evidence:
        candidate = fetch()
        codes = pd.concat(
            [self.draw(name, candidate, part) for part in ("ranking", "test")], ignore_index=True
        )
        return evidence_of(plans[label].game(codes, self.labels[label], None, len(self.ranking)), self.method)

    def entry(self, name: Hashable, fetch: Callable[[], Candidate], plans: list[Plan], cost: float) -> Entry:
        return Entry(
            name, cost, [plan.forecast for plan in plans], partial(self.evidence, name, fetch, plans)
        )

    def rank(
        self,
        candidates: Mapping[Hashable, Callable[[], Candidate]],
        default_costs: bool = False,
        x: Array | None = None,
        n_jobs: int | None = None,
        progress: Progress = silent,
    ) -> list[tuple[list[Plan], Cost | None]]:
        """Each candidate's plans, and its default cost if asked for."""
        blind = replace(self, labels=[])
        jobs = ((blind, name, fetch(), default_costs, x) for name, fetch in candidates.items())
        ranked = []
        for result in sweep(_rank_one, jobs, n_jobs):
            ranked.append(result)
            progress("Ranking", len(ranked), len(candidates))
        return ranked


def _rank_one(
    bench: Bench, name: Hashable, candidate: Candidate, default_cost: bool, x: Array | None
) -> tuple[list[Plan], Cost | None]:
    cost = candidate.cost(bench.ranking, None if x is None else x[bench.ranking]) if default_cost else None
    return bench.plans(name, candidate), cost
