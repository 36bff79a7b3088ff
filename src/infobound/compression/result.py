"""The result of `compress`: a certificate, and the encoder that it is about."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd

from infobound.compression.check import Check, bounds_on_new_rows
from infobound.compression.families.base import Details, Family
from infobound.compression.families.columns.family import Columns
from infobound.compression.families.rules.family import Rules
from infobound.compression.families.segments import Segments
from infobound.compression.families.vectors.family import Bytes
from infobound.compression.label import Label
from infobound.compression.reuse import refuse_fitted_rows
from infobound.data.checks import Array, check_fraction, same_rows
from infobound.data.errors import InputError
from infobound.data.holdout import group_codes, one_per_group
from infobound.data.schema import Schema, named_frame
from infobound.data.streams import Seed, Streams
from infobound.decoders.targets import label_frame
from infobound.files.folder import SavedFolder, write_folder
from infobound.measures.units import nats_per
from infobound.results.page import Section, render
from infobound.selection.result import Selection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FAMILIES: dict[str, type[Family]] = {"segments": Segments, "rules": Rules, "columns": Columns, "bytes": Bytes}

_Kind = TypeVar("_Kind", bound=Family)


@dataclass(frozen=True, repr=False)
class Compression:
    selection: Selection
    family: Family
    inputs: tuple[str, ...]
    """The names of all columns given, those left out included."""
    label: Label
    details: dict[str, Details]
    """For each certified candidate."""
    baseline: dict[str, float]
    """The uncompressed model's held-out figures."""
    notes: tuple[str, ...] = ()
    reading: dict[str, Any] | None = field(default=None, compare=False)
    """How the fitted file was read, so that `infobound apply` reads new files alike."""

    @property
    def by(self) -> str:
        return self.family.kind

    @property
    def chosen(self) -> str | None:
        return None if self.selection.chosen is None else str(self.selection.chosen)

    @property
    def floor(self) -> float | None:
        return self.selection.requirements[0].floor

    @property
    def _winner(self) -> str:
        return str(self.selection.winner())

    def _family(self, kind: type[_Kind], wanted: str) -> _Kind:
        if not isinstance(self.family, kind):
            raise InputError(f"{wanted} needs by={kind.kind!r}, but this result is by={self.by!r}.")
        return self.family

    def choose(self, name: str) -> Self:
        """The same result with another certified candidate as its encoder."""
        return replace(self, selection=self.selection.choose(name))

    def transform(self, X: Any) -> Any:
        """A code for each row (segments, rules), the kept columns, or a uint8 row of packed bytes."""
        codes = self.family.encode(named_frame(X, self.inputs), [self._winner])[0]
        if isinstance(codes, pd.DataFrame) and isinstance(X, pd.DataFrame):
            return codes.set_axis(X.index)
        return codes

    @property
    def columns(self) -> list[str]:
        """The columns that `transform` reads."""
        return self.family.needs(self._winner)

    @property
    def code_names(self) -> list[str]:
        """A name for each column of what `transform` returns."""
        if isinstance(self.family, Bytes):
            return [f"byte_{at}" for at in range(self.family.codecs[self._winner].size)]
        return self.columns if self.by == "columns" else [self.by.removesuffix("s")]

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

    def to_sql(self) -> str:
        """An SQLite expression that gives the same codes as `transform`."""
        return self._family(Rules, "to_sql").sql(self._winner)

    def decode(self, codes: Any) -> Array:
        """Packed bytes as float32 vectors in the projected space."""
        return self._family(Bytes, "decode").codecs[self._winner].decode(codes)

    def classify(self, codes: Any) -> Array:
        """The likeliest class of packed bytes, as text, by the classifier whose accuracy is shown."""
        classifiers = self._family(Bytes, "classify").classifiers
        if self._winner not in classifiers:
            raise InputError("classify needs a result that was fitted on classes.")
        return np.array(self.label.classes)[
            classifiers[self._winner].predict(self.decode(codes)).argmax(axis=1)
        ]

    def check(
        self, X: Any, y: Any = None, *, groups: Any = None, delta: float | None = None, rng: Seed = 0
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
        X = named_frame(X, self.inputs)
        variables = self.family.variables(name, self.transform(X))
        refuse_fitted_rows(X, self.family.schema, self.columns, self.details[name]["marks"])
        labels, group = self.family.schema.match(X) if y is None else label_frame(y), group_codes(groups)
        streams = Streams.of(rng, variables, labels, group)
        order = one_per_group(streams("order").permutation(rows), group, streams("one of each group"))
        variables, labels = variables.take(order), labels.take(order)
        levels = self.label.levels(labels, self.details[name].get("label_edges"))
        scorer = self.family.scorer(name) if isinstance(self.family, Bytes) else None
        likelihoods = scorer(variables.to_numpy(), levels[0])[0] if scorer and levels else None
        kind = "class" if self.label.kind == "class" else "numeric"
        estimate, lower, upper = bounds_on_new_rows(
            variables, labels, levels, likelihoods, kind, delta, streams
        )
        size = nats_per(selection.unit)
        estimate, lower, upper = estimate / size, lower / size, upper and upper / size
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
            group is not None,
            [each.name for each in selection.requirements[1:]],
        )

    def __str__(self) -> str:
        return str(self.selection)

    __repr__ = __str__

    def to_dict(self) -> dict[str, Any]:
        return {
            "by": self.by,
            **self.selection.to_dict(),
            "inputs": list(self.inputs),
            "label": self.label.to_dict(),
            "details": {
                name: {k: v for k, v in each.items() if k != "marks"} for name, each in self.details.items()
            },
            "baseline": self.baseline,
            "notes": list(self.notes),
        }

    def plot(self) -> "Figure":
        return self.selection.plot()

    def sections(self) -> list[Section]:
        """What the terminal and the report show after the guarantee, the picture aside."""
        sections = [Section("Take care", "\n\n".join(self.notes))] if self.notes else []
        if self.chosen is not None:
            details = self.details[self.chosen]
            parts = [{**part, "share": f"{part['share']:.1%}"} for part in details.get("parts", ())]
            text = details.get("summary") or "Sizes and labels are those of the test rows."
            if self.by == "rules":
                text += " A row takes the first rule that it meets."
            sections.append(Section(f"The winner: {self.chosen}", text, parts))
            sections.append(Section("On held-out rows (not certified)", table=self._quality_rows()))
            if "latest" in details:
                sections.append(Section("On the latest rows (not certified)", table=details["latest"]))
        section = self.selection.candidate_section(front_only=True)
        if self.by == "columns" and isinstance(self.family, Columns):
            subsets = self.family.subsets
            rows = [{**row, "which": ", ".join(subsets.get(row["candidate"], ()))} for row in section.table]
            section = replace(section, table=rows)
        return [*sections, section]

    def _page(self, plane: "Figure", fragment: bool) -> str:
        sections = [Section("Information plane", figure=lambda: plane), *self.sections()]
        if self.notes:
            sections[:2] = sections[1::-1]
        if self.by == "rules" and self.chosen:
            sections.append(Section("As SQL", code=self.to_sql()))
        about = "the vectors" if self.label.name is None else f"the column {self.label.name!r}"
        assumptions = [f"T is the code and Y is {about}.", *self.selection.assumptions()]
        return render(f"Certified compression by {self.by}", str(self), sections, assumptions, fragment)

    def _repr_html_(self) -> str:
        return self._page(self.plot(), fragment=True)

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the certificate, every certified encoder and the report, for `infobound.load`."""
        certificate = {
            "kind": self.by,
            **self.to_dict(),
            "details": self.details,
            "schema": self.family.schema.to_dict(),
            "reading": self.reading,
        }
        plane = self.plot()
        files = {
            "report.html": self._page(plane, fragment=False).encode(),
            "plane.png": Section("", figure=lambda: plane).image,
        }
        files |= self.family.pack([str(name) for name in self.selection.certified])
        if self.by == "rules" and self.chosen:
            files["rules.sql"] = f"{self.to_sql()}\n".encode()
        write_folder(folder, certificate, files, force=force)

    @classmethod
    def load(cls, saved: SavedFolder) -> Self:
        fields = saved.certificate
        return cls(
            Selection.from_dict(fields),
            FAMILIES[fields["kind"]].unpack(saved, Schema.from_dict(fields["schema"])),
            tuple(fields["inputs"]),
            Label(**fields["label"]),
            fields["details"],
            fields["baseline"],
            tuple(fields["notes"]),
            fields["reading"],
        )
