"""The result of `compress`: a certificate, and the encoder that it is about."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from infobound.compression import report
from infobound.compression.families.base import Details, Family
from infobound.compression.families.catalogue import FAMILIES
from infobound.compression.label import Label
from infobound.compression.watching.check import Check, check
from infobound.compression.watching.comparison import Comparison
from infobound.compression.watching.monitor import Monitor
from infobound.compression.watching.reference import Reference
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Schema
from infobound.data.streams import Seed
from infobound.files.fitted import fitted_rows
from infobound.files.folder import SavedFolder
from infobound.files.sql import DIALECTS, SqlWriter
from infobound.results.page import Section
from infobound.selection.encoder import CertifiedEncoder
from infobound.selection.result import Selection

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Compression(CertifiedEncoder):
    """Certified segments, rules, columns or bytes, as `compress` returns them."""

    family: Family
    inputs: tuple[str, ...]
    """The names of all columns given, those left out included."""
    label: Label
    details: dict[str, Details]
    """For each certified candidate."""
    baseline: dict[str, float]
    """The uncompressed model's held-out figures."""
    notes: tuple[str, ...] = ()
    reading: dict[str, Any] | None = None
    """How the fitted file was read, so that new rows are read alike."""
    reference: Reference | None = None
    """What `check` and `monitor` compare new rows with."""

    @property
    def by(self) -> str:
        return self.family.kind

    @property
    def kind(self) -> str:
        return self.by

    @property
    def title(self) -> str:
        return f"Certified compression by {self.by}"

    @property
    def _winner(self) -> str:
        return str(self.selection.winner())

    def _rows(self, X: Any, allow_changes: bool) -> pd.DataFrame:
        columns = self.family.schema.only(self.columns)
        return fitted_rows(X, columns, self.inputs, self.reading, allow_changes)

    def transform(self, X: Any, *, allow_changes: bool = False) -> Any:
        """A code for each row (segments, rules), the kept columns, or a uint8 row of packed bytes.

        A column that is evidently in another unit or spelling is an error, unless ``allow_changes``.
        """
        codes = self.family.encode(self._rows(X, allow_changes), self._winner)
        if isinstance(codes, pd.DataFrame) and isinstance(X, pd.DataFrame):
            return codes.set_axis(X.index)
        return codes

    def _predictions(self, X: Any, allow_changes: bool) -> Array:
        predictions = self.family.predict(self._rows(X, allow_changes), self._winner)
        if predictions is None:
            raise InputError(
                "This result holds no predictions: its label is a vector, or it was saved in format 1. "
                "Run compress again with a label of classes or numbers."
            )
        return predictions

    def predict(self, X: Any, *, allow_changes: bool = False) -> Array:
        """From each row's code alone: the likeliest class, or the median of a numeric label."""
        return self.label.predicted(self._predictions(X, allow_changes))

    def predict_proba(self, X: Any, *, allow_changes: bool = False) -> pd.DataFrame:
        """From each row's code alone: the probability of each class, in a column named after it."""
        if self.label.kind != "class":
            raise InputError("predict_proba needs a label of classes; for a number, use predict.")
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._predictions(X, allow_changes), index, self.label.typed_classes).sort_index(
            axis=1
        )

    @property
    def columns(self) -> list[str]:
        """The columns that `transform` reads."""
        return self.family.needs(self._winner)

    @property
    def code_names(self) -> list[str]:
        """A name for each column of what `transform` returns."""
        return self.family.code_names(self._winner)

    def describe(self) -> pd.DataFrame:
        """One row for each segment or rule, on the test rows: its size, figures and traits.

        "rate" is that of the row's "class", or "mean" that of a number. "low" and "high" are the ends of its
        95% interval, and "lift" compares it with all rows. None of these is certified.
        """
        if "parts" not in self.details[self._winner]:
            raise InputError(f"describe needs segments or rules, but this result is by={self.by!r}.")
        return pd.DataFrame(self.details[self._winner]["parts"])

    @property
    def quality(self) -> pd.DataFrame:
        """Held-out AUC, accuracy, error or recall, beside the uncompressed model's. Not certified."""
        figures = self.details[self._winner]["quality"]
        rows = [(name, value, self.baseline.get(name)) for name, value in figures.items()]
        return pd.DataFrame(rows, columns=["figure", "compressed", "uncompressed"]).set_index("figure")

    @property
    def latest(self) -> pd.DataFrame:
        """With ``time``: each tier on the latest rows, actual against expected. Not certified."""
        expectation = self.reference.expectations[self._winner] if self.reference else None
        if not (expectation and expectation.latest):
            raise InputError("latest needs a result that was fitted with time, on classes or numbers.")
        return Comparison.of(expectation.latest, expectation, self.label).table

    def to_sql(self, dialect: str = "sqlite") -> str:
        """An expression that gives the same codes as `transform`, for "sqlite", "postgresql" or "duckdb"."""
        writer = SqlWriter(dialect, self.reading)
        return writer.finish(self.family.sql(self._winner, writer))

    @property
    def card(self) -> pd.DataFrame:
        """A scorecard as the usual table: a row for each bin of each column, with its points."""
        return pd.DataFrame(self.family.card(self._winner))

    def points(self, X: Any, *, allow_changes: bool = False) -> Array:
        """Each row's total on a scorecard. Without tiers, that is what `transform` gives."""
        return self.family.points(self._rows(X, allow_changes), self._winner)

    def decode(self, codes: Any) -> Array:
        """Packed bytes as float32 vectors in the projected space."""
        return self.family.decode(self._winner, codes)

    def classify(self, codes: Any) -> Array:
        """The likeliest class of packed bytes, by the classifier whose accuracy is shown."""
        return self.label.typed_classes[self.family.classify(self._winner, codes)]

    def to_faiss(self, X: Any = None, *, allow_changes: bool = False) -> Any:
        """A trained FAISS index that takes the original vectors: empty, or holding the codes of ``X``."""
        codes = None if X is None else self.transform(X, allow_changes=allow_changes)
        return self.family.to_faiss(self._winner, codes)

    def check(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        weights: Any = None,
        hide: Any = None,
        independent: bool = False,
        delta: float | None = None,
        allow_changes: bool = False,
        rng: Seed = 0,
    ) -> Check:
        """Retest the saved predictions and every certified requirement on new labelled rows.

        The verdict is "holds", "fails" or "undecided", and is wrong with probability at most δ. The rows must
        have played no part in the fit. For rows that keep coming, use `monitor`.

        Args:
            X: For a share or a margin it needs the baseline's columns, as well as those of the code.
            hide: If a gap was certified: the hidden column's name or values. By default X's of that name.
            delta: By default the certificate's.
        """
        reading = {"groups": groups, "weights": weights, "independent": independent, "rng": rng}
        return check(self, X, y, hide=hide, delta=delta, allow_changes=allow_changes, **reading)

    def monitor(self, log: str | Path | None = None, *, delta: float | None = None) -> Monitor:
        """A watch on the predictions, batch after batch: P(it ever raises a false alarm) ≤ δ.

        Args:
            log: A file that keeps the monitor's state. It is started if it is new, and else continued.
            delta: By default the log's, or the certificate's.
        """
        return Monitor(self, log, delta)

    def plot(self, name: str = "plane") -> "Figure":
        """Draw one of the report's figures.

        Parameters
        ----------
        name
            "plane" shows what each candidate keeps against its cost, "tiers" the rate or mean of each tier,
            "gains" how much of the outcome the highest tiers hold, "card" a scorecard's points, and "gap"
            what hiding a column costs, in a menu.

        Returns
        -------
        Figure
            A Matplotlib figure. A saved folder holds it under the same name, as a PNG file.
        """
        figures = {Path(each.file).stem: each.figure for each in self.sections() if each.file and each.figure}
        if name not in figures:
            raise InputError(f"This result has no figure {name!r}; it has: {', '.join(map(repr, figures))}.")
        return figures[name]()

    def record(self) -> dict[str, Any]:
        return {
            "by": self.by,
            **super().record(),
            "inputs": list(self.inputs),
            "label": self.label.to_dict(),
            "details": {
                name: {k: v for k, v in each.items() if k != "marks"} for name, each in self.details.items()
            },
            "baseline": self.baseline,
            "notes": list(self.notes),
        }

    def assumptions(self) -> list[str]:
        about = "the vectors" if self.label.name is None else f"the column {self.label.name!r}"
        return [f"T is the code and Y is {about}.", *super().assumptions()]

    @property
    def opening(self) -> str:
        return report.opening(self)

    def sections(self) -> list[Section]:
        return report.sections(self)

    def files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Every certified encoder."""
        entries = {"details": self.details, "schema": self.family.schema.to_dict(), "reading": self.reading}
        files = self.family.pack([str(name) for name in self.selection.available])
        files |= self.family.exports(self._winner) if self.chosen else {}
        if self.reference:
            entries["reference"], more = self.reference.pack(self.family)
            files |= more
        for dialect in DIALECTS if self.chosen and self.family.has_sql else ():
            stem = self.by if dialect == "sqlite" else f"{self.by}.{dialect}"
            with suppress(InputError):  # The report says why a model is too large for SQL.
                files[f"{stem}.sql"] = f"{self.to_sql(dialect)}\n".encode()
        return entries, files

    @classmethod
    def restore(cls, saved: SavedFolder) -> Self:
        record = saved.certificate
        family = FAMILIES[record["kind"]].unpack(saved, Schema.from_dict(record["schema"]))
        rebuilt = {
            "selection": Selection.from_dict(record),
            "family": family,
            "reference": Reference.unpack(saved, family),
            "inputs": tuple(record["inputs"]),
            "label": Label(**record["label"]),
            "notes": tuple(record["notes"]),
        }
        return cls.from_dict(record | rebuilt)
