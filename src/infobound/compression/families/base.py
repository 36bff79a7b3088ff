"""What `compress` and a family of encoders hand to each other."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from infobound.compression.families.given import GivenModel
from infobound.compression.families.quality import quality
from infobound.compression.families.screening import Screening
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout, Part, cached_by_part
from infobound.data.parallel import Progress
from infobound.data.schema import Schema
from infobound.decoders.plans import MAX_PILOT
from infobound.decoders.targets import FOLDS, Labels, Target
from infobound.files.folder import SavedFolder
from infobound.files.sql import SqlWriter
from infobound.metrics.base import Baseline, Candidate, Decoding
from infobound.results.page import Section
from infobound.selection.ranking import Ranking, Terms

Details = dict[str, Any]
"""Plain data about one candidate: "quality" (held-out figures), a "summary", and perhaps "parts"."""

MAX_COLUMNS = 50_000
VERY_WIDE = 2000
DESCRIBED_ROWS = 100_000
"""Descriptions use at most this many test rows."""


class Encoder(Candidate):
    """A candidate of a family, or the uncompressed model that it is compared with."""

    study: "Study"

    def quality(self, test: Part) -> dict[str, float]:
        """Familiar figures of its predictions on the test rows. They carry no guarantee."""
        return quality(self.predictions(test), self.study.labels.on(test), test.weights)

    def describe(self, test: Part) -> Details:
        return {}


@dataclass(frozen=True)
class Study:
    """What a family works with. It reaches rows only through the training rows or a `Part`."""

    _table: pd.DataFrame
    labels: Labels
    classes: Sequence[str]
    holdout: Holdout
    terms: Terms
    max_size: int | None
    options: Mapping[str, Any]
    """The arguments that only some families take; None for each that was not given."""
    n_jobs: int | None
    progress: Progress
    unusable: Sequence[str] = ()
    """Columns that no family may fit to: ids, the hidden column, and the predictions of the user's model."""
    given: GivenModel | None = None
    hidden: Labels | None = None
    """The groups between which the code's gap is bounded."""

    def usable(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.drop(columns=list(self.unusable)) if self.unusable else rows

    @cached_property
    def training(self) -> pd.DataFrame:
        return self._table.take(self.holdout.train)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The usable columns of the training rows."""
        return self.usable(self.training)

    @cached_property
    def target(self) -> Target:
        """Their label."""
        holdout = self.holdout
        return Target(
            self.labels.kind, self.labels.values, holdout.streams, weights=holdout.weights_of(holdout.train)
        )

    @cached_property
    def fold(self) -> Array:
        """Each training row's fold, as `cross_fit` takes it."""
        rows = len(self.holdout.train)
        if rows <= 2 * MAX_PILOT:
            return self.holdout.folds(FOLDS, "reference folds")
        # One large fold is as precise, and takes one fit in place of five.
        return np.where(self.holdout.folds(max(FOLDS, rows // MAX_PILOT), "reference folds") == 0, 0, -1)

    @cached_property
    def screening(self) -> Screening:
        return Screening.of(self.frame, self.target, self.fold)

    def searchable(self, columns: pd.Index) -> list[str]:
        """Of a model's columns, those that a search tries: all, or of very many the strongest."""
        if len(columns) < VERY_WIDE:
            return list(columns)
        return self.screening.strongest(VERY_WIDE // 4)

    @cached_by_part
    def inputs(self, part: Part) -> pd.DataFrame:
        return self._table.take(part.rows)

    def indexed(self, rows: Array) -> pd.DataFrame:
        """The usable columns of rows that a search index holds. None may be a test row of the ranking."""
        return self.usable(self._table.take(rows))

    def ranking(self, holdout: Holdout, cost_name: str, baseline: Baseline) -> Ranking[Encoder]:
        """An empty ranking on the rank part of ``holdout``."""
        labels: dict[str | None, Labels] = {None: self.labels}
        if self.hidden is not None:
            labels |= {each.label: self.hidden for each in self.terms.requirements if each.metric == "gap"}
        return Ranking.of(self.terms, holdout, labels, cost_name, baseline)


@dataclass(frozen=True)
class Proposal:
    family: "Family"
    ranking: Ranking[Encoder]
    baseline: Encoder
    exact_figures: Mapping[str, float] = field(default_factory=dict)
    """What the uncompressed input scores by definition, such as a recall of 1."""


class Family(ABC):
    """Fitted encoders of one kind, by name. The defaults suit a family that gives each row one number."""

    kind: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()
    """The arguments of `compress` that only some families take."""
    reads_baseline: ClassVar[bool] = False
    """Whether its codes are made from the predictions of the user's model, where these are given."""
    reads_vectors: ClassVar[bool] = False
    """The columns are then one vector, none is left out as an id, and the vectors may be their own label."""
    ratings_are_numbers: ClassVar[bool] = False
    """Whether a label of more than two whole numbers is read as a number, and not as classes."""
    output: ClassVar[Literal["added", "kept", "replaced"]] = "added"
    """Whether the code joins a file's columns, is some of them, or takes the place of those that it reads."""
    has_sql: ClassVar[bool] = False
    """Whether `sql` is defined. The report then shows it, and the saved folder holds it in each dialect."""
    train_shares: ClassVar[tuple[float, float]] = (0.6, 0.5)
    """Of a small table, and of a larger one, whose model gains less from more rows than its test does."""
    max_train_rows: ClassVar[int] = 350_000
    max_test_rows: ClassVar[int] = 500_000
    schema: Schema

    @classmethod
    def check_table(cls, frame: pd.DataFrame) -> None:
        if frame.shape[1] > MAX_COLUMNS:
            raise InputError(f"X has {frame.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}.")

    @classmethod
    @abstractmethod
    def propose(cls, study: Study) -> Proposal: ...

    @abstractmethod
    def encode(self, data: Any, name: str) -> Any:
        """The codes that a candidate gives to the rows."""

    @abstractmethod
    def keep(self, name: str, encoder: Any) -> None:
        """Take over from a certified candidate what `predict` needs."""

    @abstractmethod
    def predict(self, data: Any, name: str) -> Array | None:
        """The candidate's `Candidate.predictions` for new rows; None if it has none."""

    def encode_and_predict(self, data: Any, name: str) -> tuple[Any, Array | None]:
        return self.encode(data, name), self.predict(data, name)

    @abstractmethod
    def pack(self, names: Sequence[str]) -> dict[str, bytes]:
        """Files from which `unpack` restores these candidates."""

    @classmethod
    @abstractmethod
    def unpack(cls, saved: SavedFolder, schema: Schema) -> Self: ...

    def needs(self, name: str) -> list[str]:
        """The columns that a candidate reads."""
        return self.schema.names

    def code_names(self, name: str) -> list[str]:
        return [self.kind.removesuffix("s")]

    def variables(self, name: str, codes: Any) -> pd.DataFrame:
        """Codes as a decoder takes them."""
        return pd.DataFrame({"code": pd.Categorical(codes)})

    def decoding(self, name: str, variables: pd.DataFrame, levels: Array) -> Decoding | None:
        """What a saved decoder makes of new rows, if the candidate has one."""
        return None

    def recalls(self, name: str, indexed: pd.DataFrame, queries: pd.DataFrame) -> Array | None:
        """For `check`: the share of each query's neighbours among new rows that their codes find."""
        return None

    def remarks(self, name: str) -> dict[str, str]:
        """More cells for the candidate's row in the table of candidates."""
        return {}

    def sections(self, name: str) -> list[Section]:
        """What the report shows of a winner, besides its description."""
        return []

    def exports(self, name: str) -> dict[str, bytes]:
        """Files that let other programs use a winner."""
        return {}

    def _lacks(self, wanted: str) -> InputError:
        return InputError(f"A result by={self.kind!r} has no {wanted}.")

    def sql(self, name: str, writer: SqlWriter) -> str:
        """The code as an expression in the writer's values, which the caller finishes."""
        raise self._lacks("to_sql")

    def card(self, name: str) -> list[dict[str, Any]]:
        raise self._lacks("card")

    def points(self, data: Any, name: str) -> Array:
        raise self._lacks("points")

    def to_faiss(self, name: str, codes: Array | None) -> Any:
        """A FAISS index for a candidate, which holds ``codes`` if there are any."""
        raise self._lacks("to_faiss")

    def decode(self, name: str, codes: Any) -> Array:
        raise self._lacks("decode")

    def classify(self, name: str, codes: Any) -> Array:
        """The number of the likeliest class."""
        raise self._lacks("classify")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def these(count: int, noun: str, which: str = "") -> str:
    """How a certificate begins."""
    subject = counted(count, noun) + (f" ({which})" if which else "")
    return f"this {subject} keeps" if count == 1 else f"these {subject} keep"
