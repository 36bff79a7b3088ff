"""Recall: the share of a query's nearest neighbours that a search finds. docs/proofs.md has the proof."""

from dataclasses import dataclass, replace
from typing import Any, Self

from infobound.data.checks import Array, check_choice, check_count
from infobound.data.holdout import Part
from infobound.metrics.base import Candidate
from infobound.metrics.requirement import Requirement
from infobound.metrics.scores import MeanScore

_MEASURES = {"euclidean": "Euclidean distance", "cosine": "cosine", "inner-product": "inner product"}
MOST_NEIGHBOURS = 1000
IN_AN_INDEX = ", in an index of "


@dataclass(frozen=True)
class Search:
    """What a query asks for."""

    metric: str = "euclidean"
    k: int = 10

    @classmethod
    def of(cls, metric: Any, k: Any) -> Self:
        """From the user's arguments, either of which may be None."""
        if isinstance(metric, str):
            metric = metric.lower().replace("_", "-").replace(" ", "-")
        return cls(
            cls.metric if metric is None else check_choice(metric, _MEASURES, "metric"),
            cls.k if k is None else check_count(k, "k", most=MOST_NEIGHBOURS),
        )

    @property
    def figure(self) -> str:
        return f"recall@{self.k}"

    @property
    def measure(self) -> str:
        return _MEASURES[self.metric]

    def worded(self, requirement: Requirement, setting: str, caveat: str) -> Requirement:
        """A requirement on recall, with the ``setting`` of the search: its queries and its index."""
        if requirement.metric != "recall":
            return requirement
        caveat = (
            f"Recall@{self.k} is the share of a query's {self.k} nearest that the search finds, averaged "
            f"over queries. {caveat} Recall falls as an index grows."
        )
        return replace(requirement, name=self.figure, after=f" by {self.measure} {setting}", caveat=caveat)


class Recall(MeanScore):
    """The job builds the index, which must be independent of the queries, and words the requirement."""

    title = "recall"

    def scores(self, candidate: Candidate, part: Part) -> Array:
        return candidate.recalls(part)

    def worded(self, requirement: Requirement) -> Requirement:
        return replace(requirement, before=f"{requirement.name} ≥ ")
