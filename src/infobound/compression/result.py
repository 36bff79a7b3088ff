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
    """Certified segments, rules, a scorecard, columns or bytes, as `compress` returns them.

    Printing it shows the certificate, and only what that sentence says is certified. The members that use the
    code raise `NotCertifiedError` until there is a winner: take one from a menu with `choose`.

    `save` keeps every certified code. It adds the winner's SQL, as in ``rules.sql``, ``rules.postgresql.sql``
    and ``rules.duckdb.sql``, or for searchable bytes ``index.faiss`` if FAISS is installed.

    Attributes
    ----------
    inputs
        The names of all columns given, those left out included. An array's are "x0", "x1" and so on.
    notes
        What you should know besides, such as a column that was left out or gives the label away.
    label
        The label as it was read: its ``name``, its ``kind`` ("class", "numeric" or "vector") and its
        ``classes``.
    family
        The fitted encoders. For a scalar codec, ``family.codecs[chosen]`` has ``low`` and ``span``, which in
        that order are the ``trained`` vector of FAISS's ``ScalarQuantizer``.
    details
        For each certified candidate, the saved figures behind `describe` and `quality`.
    baseline
        The uncompressed model's held-out figures, which `quality` shows.
    reading
        How the fitted file was read, so that new rows are read alike; None if the rows came from Python.
    reference
        The saved figures that `check` and `monitor` compare new rows with.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import infobound as ib
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"plan": rng.choice(["basic", "plus"], 2000), "visits": rng.poisson(3, 2000)})
    >>> churn = rng.random(2000) < np.where(X.plan == "basic", 0.8, 0.1)
    >>> code = ib.compress(X, churn, by="rules", floor="80%")
    >>> code.chosen, code.columns
    ('2 rules', ['plan'])
    >>> code.predict(pd.DataFrame({"plan": ["basic", "plus"]}))
    array([ True, False])
    """

    family: Family
    inputs: tuple[str, ...]
    label: Label
    details: dict[str, Details]
    baseline: dict[str, float]
    notes: tuple[str, ...] = ()
    reading: dict[str, Any] | None = None
    reference: Reference | None = None

    @property
    def by(self) -> str:
        """The kind of code: "segments", "rules", "scorecard", "columns" or "bytes"."""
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
        """Encode rows with the winner. This is exactly the code that was certified.

        Parameters
        ----------
        X
            New rows. A table needs only the code's `columns`, matched by name; an array needs every fitted
            column, in order.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        ndarray or DataFrame
            A whole number for each row (its segment, rule, total of points or tier), a data frame of the kept
            columns, or a uint8 array with a row of packed bytes for each vector.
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
        """Predict the label from each row's code alone.

        Parameters
        ----------
        X
            New rows, as for `transform`.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        ndarray
            Each row's likeliest class, or the predicted median of a number or a date.
        """
        return self.label.predicted(self._predictions(X, allow_changes))

    def predict_proba(self, X: Any, *, allow_changes: bool = False) -> pd.DataFrame:
        """Predict the chance of each class from each row's code alone.

        Parameters
        ----------
        X
            New rows, as for `transform`.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        DataFrame
            A column for each class, named after it and in sorted order.
        """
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
        """Describe each segment, rule or tier, from the test rows. None of this is certified.

        Returns
        -------
        DataFrame
            A row for each code, with those of these columns that apply:

            - "code", "rows", "share": what `transform` gives, and its size.
            - "class", "rate": the rarer of two classes or else the likeliest, and its share of the code's
              rows. "next class" and "next rate" are for the second likeliest of over two.
            - "prediction", "mean": for a number. Ratings have a "mean" too.
            - "low", "high": a 95% interval for the rate (Wilson's) or the mean (Student's).
            - "lift": that figure over the same figure for all rows.
            - "rule" or "sets it apart": the condition, or the traits that are far commoner here.
        """
        if "parts" not in self.details[self._winner]:
            raise InputError(
                f"describe needs segments, rules or tiers, and this {self.by!r} result has none."
            )
        return pd.DataFrame(self.details[self._winner]["parts"])

    @property
    def quality(self) -> pd.DataFrame:
        """Held-out AUC, accuracy, error or recall, beside the uncompressed model's. Not certified."""
        figures = self.details[self._winner]["quality"]
        rows = [(name, value, self.baseline.get(name)) for name, value in figures.items()]
        return pd.DataFrame(rows, columns=["figure", "compressed", "uncompressed"]).set_index("figure")

    @property
    def latest(self) -> pd.DataFrame:
        """With ``time``: each tier on the latest rows, actual against expected. Not certified.

        Its columns are those of the table in `Check`'s ``comparison``.
        """
        expectation = self.reference.expectations[self._winner] if self.reference else None
        if not (expectation and expectation.latest):
            raise InputError("latest needs a result that was fitted with time, on classes or numbers.")
        return Comparison.of(expectation.latest, expectation, self.label).table

    def to_sql(self, dialect: str = "sqlite") -> str:
        """Write segments, rules or a scorecard as SQL that gives the same codes as `transform`.

        It uses the fitted column names, and works on typed columns and on a file's cells loaded as text.
        Dates must be typed or in ISO form, and count in UTC. Durations are in days, and a typed percentage is
        a fraction. A missing column, or text that is no number or date where one is needed, makes the query
        fail.

        Parameters
        ----------
        dialect
            "sqlite", "postgresql" or "duckdb".

        Returns
        -------
        str
            An expression, for use as in ``SELECT id, <expression> AS code FROM customers``.

        Raises
        ------
        InputError
            For columns or bytes, or for segments whose model has over 200,000 tree nodes or weights or reads
            over 1,600 values.
        """
        writer = SqlWriter(dialect, self.reading)
        return writer.finish(self.family.sql(self._winner, writer))

    @property
    def card(self) -> pd.DataFrame:
        """A scorecard as the usual table: a row for each "bin" of each "column", with its "points".

        For two classes, every 20 points double the odds of the class that sorts last.
        """
        return pd.DataFrame(self.family.card(self._winner))

    def points(self, X: Any, *, allow_changes: bool = False) -> Array:
        """Add up each row's points on a scorecard.

        Parameters
        ----------
        X
            New rows, as for `transform`.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        ndarray
            The totals. Without tiers, they are what `transform` gives.
        """
        return self.family.points(self._rows(X, allow_changes), self._winner)

    def decode(self, codes: Any) -> Array:
        """Turn packed bytes back into vectors.

        Parameters
        ----------
        codes
            What `transform` returned, for a result by bytes.

        Returns
        -------
        ndarray
            A float32 vector for each row, in the codec's projected space and not the original one. For a cell
            of predictions it is the mean of the cell's training vectors.
        """
        return self.family.decode(self._winner, codes)

    def classify(self, codes: Any) -> Array:
        """Predict the class from packed bytes, as `predict` does from the vectors.

        Parameters
        ----------
        codes
            What `transform` returned, for a result by bytes that was fitted on classes.

        Returns
        -------
        ndarray
            Each row's likeliest class.
        """
        return self.label.typed_classes[self.family.classify(self._winner, codes)]

    def to_faiss(self, X: Any = None, *, allow_changes: bool = False) -> Any:
        """Build a FAISS index of a result by bytes. This needs the ``faiss`` extra.

        Parameters
        ----------
        X
            Vectors to put in the index, with exactly the codes of `transform`. FAISS's own ``add`` rounds
            differently, which changes a byte in a few rows of 10,000. By default the index is empty.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.

        Returns
        -------
        faiss.Index
            A trained index whose ``add`` and ``search`` take the original vectors. Its ``metric_type`` says
            whether scores are distances or inner products; they are taken in the projected space. An index
            with coarse cells searches all of them, and a lower ``nprobe`` is not certified.
        """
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
        """Retest every certified requirement, and the saved predictions, on new labelled rows.

        The statement is wrong with probability at most ``delta``, if the rows are independent draws from one
        source and played no part in the fit. Rows that the code was fitted on are refused. Checking batch
        after batch would sooner or later fail by chance: use `monitor` for that.

        Parameters
        ----------
        X
            New rows. To retest a share or ``within``, they need the full model's columns as well as the
            code's.
        y
            Their label. None only if the vectors were their own label.
        groups
            A label for each row, where rows are not independent. It is needed if the certificate had groups.
        weights
            A sampling weight for each row. It is needed if the certificate had weights.
        hide
            If a gap was certified: the hidden column's name, or its values. By default it is the column of
            ``X`` that has the fitted name.
        independent
            Vouches for the rows and skips the check for dependence, which otherwise withholds the guarantee
            where rows are evidently related. The certificate records it.
        delta
            The largest chance that the statement is false; by default the certificate's.
        allow_changes
            Go on although a column is evidently in another unit or spelling than in the fit.
        rng
            The seed: a whole number or a NumPy generator. None draws one from the operating system.

        Returns
        -------
        Check
            Its ``verdict`` is "holds", "fails" or "undecided". A claim whose columns are lacking is not
            retested, and the verdict is then at best undecided.
        """
        reading = {"groups": groups, "weights": weights, "independent": independent, "rng": rng}
        return check(self, X, y, hide=hide, delta=delta, allow_changes=allow_changes, **reading)

    def monitor(self, log: str | Path | None = None, *, delta: float | None = None) -> Monitor:
        """Start or continue a watch on the predictions, batch after batch.

        While new rows come from the certified source, the chance that it ever raises an alarm is at most
        ``delta``.

        Parameters
        ----------
        log
            A file that keeps the monitor's state, with sums and hashes and no rows. It is started if it is
            new, and otherwise continued. It belongs to one code and one ``delta``. None keeps the state in
            memory.
        delta
            The largest chance of a false alarm, ever; by default the log's, or else the certificate's. It
            must be above a tenth of the certificate's.

        Returns
        -------
        Monitor
            Give it each batch with `Monitor.update`.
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
