"""The result of `compress`: a certificate, and the encoder that it is about."""

from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from infobound.compression.check import Check, bounds_on_new_rows, refuse_fitted_rows
from infobound.compression.families.base import Details, Family
from infobound.compression.families.catalogue import FAMILIES
from infobound.compression.label import Label
from infobound.compression.watching.reference import Reference
from infobound.data.checks import Array, check_fraction, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import Holdout
from infobound.data.schema import Schema
from infobound.data.streams import Seed
from infobound.decoders.targets import label_frame
from infobound.dependence.review import review_rows
from infobound.files.fitted import fitted_rows
from infobound.files.folder import SavedFolder
from infobound.files.sql import DIALECTS, SqlWriter
from infobound.measures.units import nats_per
from infobound.results.page import Section
from infobound.selection.encoder import CertifiedEncoder
from infobound.selection.result import Selection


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
        predictions = self._predictions(X, allow_changes)
        return predictions if predictions.ndim == 1 else self.label.typed_classes[predictions.argmax(axis=1)]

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
        """One row for each segment or rule, on the test rows: size, label mix or mean, lift and traits."""
        if "parts" not in self.details[self._winner]:
            raise InputError(f"describe needs segments or rules, but this result is by={self.by!r}.")
        return pd.DataFrame(self.details[self._winner]["parts"])

    @property
    def quality(self) -> pd.DataFrame:
        """Held-out AUC, accuracy, error or recall, beside the uncompressed model's. Not certified."""
        return pd.DataFrame(self._quality_rows()).set_index("figure")

    def _quality_rows(self) -> list[dict[str, Any]]:
        figures = self.details[self._winner]["quality"]
        return [
            {"figure": n, "compressed": v, "uncompressed": self.baseline.get(n)} for n, v in figures.items()
        ]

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
        independent: bool = False,
        delta: float | None = None,
        allow_changes: bool = False,
        rng: Seed = 0,
    ) -> Check:
        """Whether the floor holds on new labelled rows, which must have played no part in the fit."""
        name, selection = self._winner, self.selection
        delta = check_fraction(selection.delta if delta is None else delta)
        if self.floor is None:
            raise InputError("check tests the floor on information, and this result has none.")
        if y is None and self.label.name is not None:
            raise InputError(f"check needs y, the new rows' label {self.label.name!r}.")
        if selection.grouped and groups is None:
            raise InputError(
                "This result was certified with groups, so check needs the new rows' groups too."
            )
        rows = same_rows(X=X, y=y, groups=groups)
        X = self._rows(X, allow_changes)
        variables = self.family.variables(name, self.family.encode(X, name))
        refuse_fitted_rows(X, self.family.schema, self.columns, self.details[name]["marks"])
        labels = self.family.schema.match(X) if y is None else label_frame(self.label.respelled(y))
        holdout = Holdout.of(rows, rng, variables, labels, groups=groups)
        read = None if y is None else X[self.columns]
        sampling = review_rows(read, labels, holdout.groups, independent=independent, unit=selection.unit)
        order = holdout.independent()
        variables, labels = variables.take(order), labels.take(order)
        levels = self.label.levels(labels, self.details[name].get("label_edges"))
        decoding = self.family.decoding(name, variables, levels[0]) if levels else None
        likelihoods = decoding.likelihoods if decoding else None
        kind = "class" if self.label.kind == "class" else "numeric"
        estimate, lower, upper = bounds_on_new_rows(
            variables, labels, levels, likelihoods, kind, delta, holdout.streams
        )
        size = nats_per(selection.unit)
        estimate, lower, upper = estimate / size, lower / size, upper and upper / size
        if sampling.withheld:
            lower, upper = 0.0, None
        fails = upper is not None and upper < self.floor
        return Check(
            "holds" if lower >= self.floor else "fails" if fails else "undecided",
            self.floor,
            estimate,
            lower,
            upper,
            "with new classes merged" if self.label.kind == "class" else "in its fitted bins",
            delta,
            selection.unit,
            len(order),
            sampling,
            [each.column for each in selection.requirements if each.binding and each.metric != "information"],
        )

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

    def sections(self) -> list[Section]:
        sections = [self.selection.plane_section()]
        candidates = self.selection.candidate_section(front_only=True)
        candidates = replace(
            candidates, table=[{**row, **self.family.remarks(row["candidate"])} for row in candidates.table]
        )
        if self.chosen is None:
            return [*sections, candidates]
        details = self.details[self._winner]
        parts = [{**part, "share": f"{part['share']:.1%}"} for part in details.get("parts", ())]
        sections.append(Section(f"The winner: {self.chosen}", details.get("summary", ""), parts))
        sections.append(Section("On held-out rows (not certified)", table=self._quality_rows()))
        if "latest" in details:
            sections.append(Section("On the latest rows (not certified)", table=details["latest"]))
        sql = [Section("As SQL, for SQLite", code=self.to_sql())] if self.family.has_sql else []
        return [*sections, candidates, *self.family.sections(self._winner), *sql]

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
