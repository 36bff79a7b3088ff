"""What `distill` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from sentence_transformers import SentenceTransformer

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.neural.runtime import full_precision
from infobound.neural.text.corpus import as_texts
from infobound.neural.text.students import Student
from infobound.results.page import Section, render
from infobound.selection.result import Selection


@dataclass(frozen=True)
class Record:
    """What was distilled, and what became of the texts."""

    teacher: str
    teacher_hash: str
    teacher_pooling: str | None
    levels: int
    recipe: dict[str, Any]
    counts: dict[str, int]
    """Of texts and triples, by what was done with them."""
    outside_triples: bool
    """Whether some texts were kept out of the test because they, or their groups, occur in a triple."""


@dataclass(frozen=True, repr=False)
class Distillation:
    """Certified students. T is a student's vector for a text, and Y is the teacher's."""

    selection: Selection
    record: Record
    students: Mapping[str, Student] = field(compare=False)
    """The certified ones."""

    @property
    def chosen(self) -> str | None:
        return None if self.selection.chosen is None else str(self.selection.chosen)

    def choose(self, name: str) -> Self:
        """Take any certified student. From a menu, its lower bound becomes the floor."""
        selection = self.selection.choose(name)
        if name not in self.students:
            raise InputError(f"Only {self.chosen!r} was saved: run distill again to choose {name!r}.")
        return replace(self, selection=selection)

    def model(self) -> SentenceTransformer:
        """A new copy of the chosen student."""
        return self.students[str(self.selection.winner())].build()

    @cached_property
    def _model(self) -> SentenceTransformer:
        return self.model()

    def transform(self, texts: Any) -> Array:
        """The certified vectors: float32, of unit length, one row a text. A missing text is read as empty."""
        model, rows = self._model, as_texts(texts, "texts")[:, 0].tolist()
        if not rows:
            return np.empty((0, model.get_embedding_dimension()), np.float32)
        with full_precision(model.device):
            return model.encode(rows, show_progress_bar=False)

    def _population(self) -> str:
        where = " that the triples do not touch" if self.record.outside_triples else ""
        return f"A row is a distinct text{where}, counted once however often it occurs."

    def __str__(self) -> str:
        if not self.selection.certified:
            return str(self.selection)
        return f"{self.selection} Y is the vector of {self.record.teacher}. {self._population()}"

    __repr__ = __str__

    def assumptions(self) -> list[str]:
        return [
            *self.selection.assumptions(),
            f"{self._population()} Nothing is promised about traffic in which some texts recur often.",
            "The teacher and the untrained students were not made from the tested texts. If they were, the "
            "guarantee covers only texts that they had likewise seen.",
            f"The bound is on what a linear decoder reads from the student about which of "
            f"{self.record.levels:,} cells the teacher's vector lies in. It measures no task's accuracy.",
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.selection.to_dict(),
            "statement": str(self),
            "assumptions": self.assumptions(),
            "student": None if self.chosen is None else asdict(self.students[self.chosen].shape),
            "distillation": asdict(self.record),
        }

    def sections(self) -> list[Section]:
        counts = [{"what": what, "count": count} for what, count in self.record.counts.items() if count]
        sections = [*self.selection.sections(), Section("Texts", table=counts)]
        if self.chosen is not None:
            shape = asdict(self.students[self.chosen].shape)
            row = {key.replace("_", " "): value for key, value in shape.items()}
            sections.append(Section("The chosen student", table=[row]))
        return sections

    def page(self, fragment: bool = False) -> str:
        return render("Certified distillation", str(self), self.sections(), self.assumptions(), fragment)

    def _repr_html_(self) -> str:
        return self.page(fragment=True)

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """With a student chosen, ``SentenceTransformer(folder)`` loads it. A menu keeps all its students."""
        from infobound.neural.text.saved import save

        save(self, folder, force)
