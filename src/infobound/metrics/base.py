"""What a metric may ask of a candidate, and what `certify` asks of a metric."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import pandas as pd

from infobound.betting.games import Evidence
from infobound.betting.stakes import Forecast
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


class Candidate:
    """An encoder, as its output on the rows of a part. It overrides what it can give.

    On the rank part that output must come from models that were not fitted on the row.
    """

    def codes(self, part: Part) -> pd.DataFrame:
        raise InputError("This candidate has no codes whose information could be measured.")

    def decoding(self, part: Part) -> Decoding | None:
        """None leaves it to the metric to fit a decoder to the codes."""
        return None

    def predictions(self, part: Part) -> Array:
        """For each row, a probability for each class."""
        raise InputError("This candidate makes no predictions.")

    def recalls(self, part: Part) -> Array:
        """For each row as a query, the share of its true neighbours that its code finds."""
        raise InputError("This candidate searches for no neighbours.")


@dataclass(frozen=True)
class Task:
    """All that a metric knows of a job."""

    labels: Mapping[str | None, Labels]
    """A single label has the name None."""
    rank: Part
    test_rows: int
    method: Method = BETTING


class Prepared(Protocol):
    """What a metric learnt about one candidate on the rank part."""

    @property
    def forecast(self) -> Forecast: ...


class Metric(ABC):
    """A quantity that is better when higher, with a valid test of whether it reaches a level."""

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

    def obstacle(self, requirement: Requirement, test: Part) -> str | None:
        """Why no candidate at all could meet the requirement, if that is so."""
        return None
