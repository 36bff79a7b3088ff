"""What `compress` and a family of candidates hand to each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd

from infobound.betting.games import Game
from infobound.betting.stakes import Forecast
from infobound.data.checks import Array
from infobound.data.parallel import Progress
from infobound.data.schema import Schema
from infobound.data.streams import Streams
from infobound.decoders.targets import TargetKind
from infobound.files.folder import SavedFolder
from infobound.metrics.requirement import Requirement

Details = dict[str, Any]
"""Plain data about one candidate: "quality" (held-out figures), and "parts" (a table) where it has any."""


@dataclass(frozen=True)
class Study:
    """All that a family may learn from. It holds no test row."""

    frame: pd.DataFrame
    kind: TargetKind
    y: Array
    """Numbers, vectors, or class numbers with the commonest class first."""
    classes: Sequence[str]
    groups: Array | None
    streams: Streams
    test_rows: int
    requirements: Sequence[Requirement]
    delta: float
    max_size: int | None
    cost: Mapping[str, float] | None
    n_jobs: int | None
    progress: Progress

    def suffices(self, forecasts: Sequence[Forecast], reference: float) -> bool:
        """Whether a candidate is all but sure to pass, so that larger ones need not be built."""
        binding = [(each, f) for each, f in zip(self.requirements, forecasts, strict=True) if each.binding]
        for requirement, forecast in binding:
            size = requirement.size
            floor = requirement.resolved(max(reference, forecast.estimate) / size).floor or 0.0
            rows = min(self.test_rows, forecast.rows)
            if forecast.supported(rows, self.delta, power=0.999) <= floor * size:
                return False
        return bool(binding)


@dataclass(frozen=True)
class TestRows:
    frame: pd.DataFrame
    y: Array
    """As in the study; a class that the study lacks has a higher number than any that it has."""


@dataclass(frozen=True)
class Proposal:
    """A candidate, ranked without the test rows. The callables take those rows and their codes."""

    name: str
    cost: float
    forecasts: Sequence[Forecast]
    game: Callable[[TestRows, Any, int], Game]
    describe: Callable[[TestRows, Any], Details]
    label_edges: Array | None = None
    """The bins of a numeric label, if the test counts them in a table."""


@dataclass(frozen=True)
class Offer:
    family: "Family"
    proposals: Sequence[Proposal]
    reference: float
    """The estimate for the uncompressed input, in nats."""
    ranking_rows: int
    baseline: Callable[[TestRows], dict[str, float]]
    """The uncompressed model's held-out figures."""
    cost_name: str


class Family(ABC):
    """Fitted encoders of one kind, by name."""

    kind: ClassVar[str]
    study_shares: ClassVar[tuple[float, float]] = (0.6, 0.5)
    """Of a small table, and of a larger one, whose model gains less from more rows than its test does."""
    max_study_rows: ClassVar[int] = 350_000
    max_test_rows: ClassVar[int] = 500_000
    schema: Schema

    @classmethod
    @abstractmethod
    def offer(cls, study: Study) -> Offer: ...

    @abstractmethod
    def encode(self, data: Any, names: Sequence[str]) -> list[Any]:
        """The codes that each of these candidates gives to the rows."""

    @abstractmethod
    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        """Files from which `unpack` restores these candidates."""

    @classmethod
    @abstractmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self: ...

    def needs(self, name: str) -> list[str]:
        """The columns that a candidate reads."""
        return self.schema.names

    def variables(self, name: str, codes: Any) -> pd.DataFrame:
        """Codes as a decoder takes them."""
        return pd.DataFrame({"code": pd.Categorical(codes)})


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
