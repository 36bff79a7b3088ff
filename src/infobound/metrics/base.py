"""What a metric may ask of a candidate, and what `certify` asks of a metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import pandas as pd

from infobound.betting.forecasts import Outlook
from infobound.betting.games import Evidence
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Part
from infobound.decoders.methods import BETTING, Method
from infobound.decoders.targets import Labels
from infobound.metrics.requirement import Requirement


class Decoding(NamedTuple):
    """What a candidate's own decoder makes of some rows."""

    likelihoods: Array
    """q(y|t) of each row's own label, for a q that sums to at most one over the labels."""
    levels: Array | None = None
    """Those labels, if the decoder reads a quantised label."""
    floors: Array | None = None
    """For each code and label: the least that q can be. Like ``ceilings``, it makes shares easier to show."""
    ceilings: Array | None = None
    """For each code and label: the most that the baseline's probability can be, over every input."""
    codes: Array | int = 0
    """Each row's place in those tables."""


class Reading(NamedTuple):
    """What goes into a decoder, and the label that it is to find."""

    codes: pd.DataFrame
    labels: Labels


class Candidate:
    """An encoder, as its output on the rows of a part. It overrides what it can give.

    On the rank part that output should come from models that were not fitted on the row.
    """

    def codes(self, part: Part) -> pd.DataFrame | None:
        """For a metric to fit a decoder to. A candidate without codes has a `decoding`."""
        return None

    def decoding(self, part: Part) -> Decoding | None:
        return None

    def reading(self, part: Part) -> Reading | None:
        """For a candidate with a `decoding`, if the shared decoders may find more in the same input."""
        return None

    def predictions(self, part: Part) -> Array:
        """For each row, a probability for each class, or a number."""
        raise InputError("This candidate makes no predictions.")

    def recalls(self, part: Part) -> Array:
        """For each row as a query, the share of its true neighbours that its code finds."""
        raise InputError("This candidate searches for no neighbours.")

    def scores(self, part: Part) -> Array:
        """The user's own score for each row."""
        raise InputError("This candidate has no scores of its own.")

    def determines(self, baseline: "Candidate") -> bool:
        """Whether the baseline's output is a function of this code, which then keeps all that it knows."""
        return self is baseline

    def lead(self, name: Hashable) -> str | None:
        """How a certificate begins, such as "these 6 segments keep"; None quotes the name."""
        return None


@dataclass(frozen=True)
class Baseline:
    """What shares and differences are measured against."""

    candidate: Candidate
    title: str
    """As a sentence calls it, such as "the full model"."""
    decoder_title: str = ""
    """The same for its `Candidate.decoding`, if that is not just its predictions."""
    caveat: str = ""

    def fetch(self) -> Candidate:
        return self.candidate


@dataclass(frozen=True)
class Task:
    """All that a metric knows of a job."""

    labels: Mapping[str | None, Labels]
    """A single label has the name None."""
    rank: Part
    test_rows: int
    method: Method = BETTING
    baseline: Baseline | None = None
    """Without one, a share is of the best candidate."""
    score_range: tuple[float, float] = (0.0, 1.0)
    """Of the user's own scores."""


class Prepared(Protocol):
    """What a metric learnt about one candidate on the rank part."""

    @property
    def forecast(self) -> Outlook: ...


Fetched = tuple[Hashable, Callable[[], Candidate], Any]
"""A candidate's name, a way to get it, and what `Metric.prepare` gave for it."""


class Metric(ABC):
    """A quantity that is better when higher, with a valid test of whether it reaches a level.

    Forecasts and evidence are on the metric's inner scale, and requirements on the user's.
    """

    title: ClassVar[str] = ""
    """As a sentence calls it."""
    keeps_learning: ClassVar[bool] = False
    """Whether the test may find much more than the rank part does, so that no level is hopeless."""

    def __init__(self, requirement: Requirement, task: Task) -> None:
        self.requirement, self.task = requirement, task

    @property
    def labels(self) -> Labels:
        return self.task.labels[self.requirement.label]

    @abstractmethod
    def prepare(self, candidate: Candidate) -> Prepared:
        """This may run in another process, so the result must not refer to the candidate."""

    @abstractmethod
    def evidence(self, prepared: Any, candidate: Candidate, test: Part) -> Evidence:
        """``prepared`` is what `prepare` gave for this candidate."""

    def compare(self, everyone: Sequence[Fetched]) -> list[Prepared]:
        """A last look at all candidates together, before the test."""
        return [prepared for _, _, prepared in everyone]

    def in_hindsight(self, prepared: Any, fetch: Callable[[], Candidate], test: Part) -> Prepared:
        """What estimates and advice are taken from, once the test is over."""
        return prepared

    def inner(self, level: float) -> float:
        return level

    def outer(self, value: float) -> float:
        return value

    def figures(self, prepared: Any) -> dict[str, float]:
        """A candidate's estimates, for its row of the table."""
        return {self.requirement.column: self.outer(prepared.forecast.estimate)}

    def worded(self, requirement: Requirement) -> Requirement:
        """With the words that say exactly what a passed test has proved."""
        return requirement

    def obstacle(self, requirement: Requirement) -> str | None:
        """Why no candidate at all could meet the requirement, if that is so."""
        return None
