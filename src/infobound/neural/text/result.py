"""What `distill` returns."""

import tempfile
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from sentence_transformers import SentenceTransformer

from infobound.data.checks import Array
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.neural.runtime import choose_device, full_precision
from infobound.neural.text.corpus import as_texts
from infobound.neural.text.models import load_backbone, save_model
from infobound.neural.text.students import Student, StudentShape
from infobound.results.page import Section
from infobound.selection.encoder import CertifiedEncoder
from infobound.selection.result import Selection

_HEADS = "heads.npz"


@dataclass(frozen=True)
class DistillationRun:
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


@dataclass(frozen=True, repr=False, eq=False)
class Distillation(CertifiedEncoder):
    """Certified students. T is a student's vector for a text, and Y is the teacher's."""

    run: DistillationRun
    students: Mapping[str, Student]
    """The certified ones."""

    title = "Certified distillation"
    kind = "student"

    def _kept(self) -> list[str]:
        return list(self.students)

    def model(self) -> SentenceTransformer:
        """A new copy of the chosen student."""
        return self.students[str(self.selection.winner())].build()

    _model = cached_property(model)

    def transform(self, texts: Any) -> Array:
        """The certified vectors: float32, of unit length, one row a text. A missing text is read as empty."""
        model, rows = self._model, as_texts(texts, "texts")[:, 0].tolist()
        if not rows:
            return np.empty((0, model.get_embedding_dimension()), np.float32)
        with full_precision(model.device):
            return model.encode(rows, show_progress_bar=False)

    def _population(self) -> str:
        where = " that the triples do not touch" if self.run.outside_triples else ""
        return f"A row is a distinct text{where}, counted once however often it occurs."

    @property
    def statement(self) -> str:
        if not self.selection.certified:
            return str(self.selection)
        return f"{self.selection} Y is the vector of {self.run.teacher}. {self._population()}"

    def assumptions(self) -> list[str]:
        return [
            *self.selection.assumptions(),
            f"{self._population()} Nothing is promised about traffic in which some texts recur often.",
            "The teacher and the untrained students were not made from the tested texts. If they were, the "
            "guarantee covers only texts that they had likewise seen.",
            f"The bound is on what a linear decoder reads from the student about which of "
            f"{self.run.levels:,} cells the teacher's vector lies in. It measures no task's accuracy.",
        ]

    def record(self) -> dict[str, Any]:
        return {
            **super().record(),
            "student": None if self.chosen is None else asdict(self.students[str(self.chosen)].shape),
            "distillation": asdict(self.run),
        }

    def sections(self) -> list[Section]:
        counts = [{"what": what, "count": count} for what, count in self.run.counts.items() if count]
        sections = [*self.selection.sections(), Section("Texts", table=counts)]
        if self.chosen is not None:
            shape = asdict(self.students[str(self.chosen)].shape)
            row = {key.replace("_", " "): value for key, value in shape.items()}
            sections.append(Section("The chosen student", table=[row]))
        return sections

    def files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """With a student chosen, the folder is a sentence-transformers model. A menu keeps every student."""
        chosen = None if self.chosen is None else str(self.chosen)
        kept = dict(self.students) if chosen is None else {chosen: self.students[chosen]}
        backbones = list(dict.fromkeys(student.backbone for student in kept.values()))
        places = [f"backbone-{number}" for number in range(len(backbones))] if chosen is None else ["."]
        with tempfile.TemporaryDirectory() as scratch:
            for place, backbone in zip(places, backbones, strict=True):
                save_model(backbone() if chosen is None else kept[chosen].build(), Path(scratch, place))
            written = (path for path in sorted(Path(scratch).rglob("*")) if path.is_file())
            files = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in written}
        listed = []
        heads: dict[str, Array] = {}
        for number, (name, student) in enumerate(kept.items()):
            place = places[backbones.index(student.backbone)]
            listed.append({"name": name, "backbone": place, "shape": asdict(student.shape)})
            heads |= {f"weight_{number}": student.weight, f"bias_{number}": student.bias}
        return {"saved": listed}, files | {_HEADS: pack_arrays(heads)}

    @classmethod
    def restore(cls, saved: SavedFolder) -> Self:
        record, heads, device = saved.certificate, saved.arrays(_HEADS), str(choose_device())
        backbones = {
            place: partial(deepcopy, load_backbone(saved.path.resolve() / place, device=device))
            for place in {entry["backbone"] for entry in record["saved"]}
        }
        students = {}
        for at, entry in enumerate(record["saved"]):
            shape, backbone = StudentShape(**entry["shape"]), backbones[entry["backbone"]]
            students[entry["name"]] = Student(shape, backbone, heads[f"weight_{at}"], heads[f"bias_{at}"])
        return cls(Selection.from_dict(record), DistillationRun(**record["distillation"]), students)
