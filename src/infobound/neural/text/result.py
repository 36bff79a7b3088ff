"""What `distill` returns."""

import tempfile
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

from infobound.data.checks import Array
from infobound.files.folder import SavedFolder, pack_arrays
from infobound.neural.runtime import choose_device
from infobound.neural.text.corpus import as_texts
from infobound.neural.text.models import encode, load_backbone, load_model, save_model
from infobound.neural.text.students import Student, StudentShape
from infobound.results.page import Section
from infobound.selection.encoder import CertifiedEncoder
from infobound.selection.result import Selection

_HEADS = "heads.npz"
_SPEED = "texts a second"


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
    teacher_prompt: str | None = None
    k: int = 10
    indexed: int | None = None
    """The texts that recall was measured among."""
    column: str | None = None
    """The name of the texts, if they came as a column of a table."""
    teacher_speed: float | None = None
    speeds: dict[str, float] = field(default_factory=dict)
    """Texts a second, for each student, on the machine that trained it."""
    marks: list[int] = field(default_factory=list)
    """Hashes of a few training texts."""
    needs: str = "sentence-transformers 6.0 or later"
    """To load the saved student."""


@dataclass(frozen=True, repr=False, eq=False)
class Distillation(CertifiedEncoder):
    """A certified small text encoder, as `distill` returns it.

    The code T is the student's vector for a text, and the label Y is the teacher's. Students are named like
    "static-w128", "L2-w64-lambda0.2" or "L2-untrained", by their layers, width and λ. A prompt, a shorter
    token limit or a cut or quantised vector makes a different encoder, which the certificate does not cover.

    With a winner, `save` writes a folder that ``SentenceTransformer`` also loads, and that holds the winner
    alone. A saved menu holds every certified student.

    Attributes
    ----------
    run
        What was distilled, such as its ``teacher`` and ``recipe``, and the ``counts`` of texts that were
        dropped, cut and used.

    Examples
    --------
    >>> import infobound as ib
    >>> animals = "cat dog horse sheep goat duck mouse whale eagle tiger".split()
    >>> verbs = "eats sleeps runs swims hides sings waits jumps fights plays".split()
    >>> texts = [f"{animal} {verb}" for animal in animals for verb in verbs]
    >>> model = "sentence-transformers/all-MiniLM-L6-v2"
    >>> result = ib.neural.distill(
    ...     texts, teacher=model, student=model, layers=1, widths=32, rate_weights=0.01, min_recall=0.4
    ... )
    >>> result.transform(["lion roars"]).shape
    (1, 32)
    """

    run: DistillationRun
    _students: Mapping[str, Student]
    """The certified ones."""

    title = "Certified distillation"
    kind = "student"

    def _kept(self) -> list[str]:
        return list(self._students)

    def model(self) -> SentenceTransformer:
        """Build the winner as a model of its own.

        Returns
        -------
        SentenceTransformer
            A new copy, whose ``encode`` gives the vectors of `transform`.
        """
        return self._students[str(self.selection.winner())].build()

    _model = cached_property(model)

    def transform(self, texts: Any) -> Array:
        """Encode texts with the winner.

        Parameters
        ----------
        texts
            A list or column of texts. A missing one is read as empty.

        Returns
        -------
        ndarray
            The certified vectors: float32, of unit length, one row a text. A static student gives zeros for a
            text without any token.
        """
        model, rows = self._model, as_texts(texts, "texts")[:, 0].tolist()
        if not rows:
            return np.empty((0, model.get_embedding_dimension()), np.float32)
        return encode(model, rows)

    @property
    def table(self) -> pd.DataFrame:
        """Each student's estimates, cost, test and measured speed."""
        table = self.selection.table
        return table.assign(**{_SPEED: table["name"].map(self.run.speeds)})

    def _population(self) -> str:
        where = " that the triples do not touch" if self.run.outside_triples else ""
        return f"A row is a distinct text{where}, counted once however often it occurs."

    @property
    def statement(self) -> str:
        if not self.selection.certified:
            return str(self.selection)
        prompt = f" under the prompt {self.run.teacher_prompt!r}" if self.run.teacher_prompt else ""
        asked = [each for each in self.selection.requirements if each.binding]
        about = (
            "The teacher is"
            if asked and all(each.metric != "information" for each in asked)
            else "Y is the vector of"
        )
        return f"{self.selection} {about} {self.run.teacher}{prompt}. {self._population()}"

    def assumptions(self) -> list[str]:
        return [
            *self.selection.assumptions(),
            f"{self._population()} Nothing is promised about traffic in which some texts recur often.",
            "The teacher and the untrained students were not made from the tested texts. If they were, the "
            "guarantee covers only texts that they had likewise seen.",
            "Information is what a simple decoder reads from the student about the teacher's vector; for a "
            f"share, about which of {self.run.levels:,} cells it lies in. It measures no task's accuracy.",
        ]

    def record(self) -> dict[str, Any]:
        return {
            **super().record(),
            "student": None if self.chosen is None else asdict(self._students[str(self.chosen)].shape),
            "distillation": asdict(self.run),
        }

    def sections(self) -> list[Section]:
        counts = [{"what": what, "count": count} for what, count in self.run.counts.items() if count]
        plane, candidates = self.selection.sections()
        if self.run.teacher_speed:
            rows = [{**row, _SPEED: int(self.run.speeds[row["candidate"]])} for row in candidates.table]
            pace = f" On the same machine the teacher encoded {self.run.teacher_speed:,.0f} texts a second."
            candidates = replace(candidates, text=candidates.text + pace, table=rows)
        sections = [plane, candidates, Section("Texts", table=counts)]
        if self.chosen is not None:
            shape = asdict(self._students[str(self.chosen)].shape)
            row = {key.replace("_", " "): value for key, value in shape.items()}
            sections.append(Section("The chosen student", f"Its folder loads in {self.run.needs}.", [row]))
        return sections

    def files(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        chosen = None if self.chosen is None else str(self.chosen)
        kept = dict(self._students) if chosen is None else {chosen: self._students[chosen]}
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
        loaders: dict[str, Any] = {
            entry["backbone"]: load_backbone if entry["shape"]["layers"] else load_model
            for entry in record["saved"]
        }
        backbones = {
            place: partial(deepcopy, load(saved.path.resolve() / place, device=device))
            for place, load in loaders.items()
        }
        students = {}
        for at, entry in enumerate(record["saved"]):
            shape, backbone = StudentShape(**entry["shape"]), backbones[entry["backbone"]]
            students[entry["name"]] = Student(shape, backbone, heads[f"weight_{at}"], heads[f"bias_{at}"])
        return cls(Selection.from_dict(record), DistillationRun(**record["distillation"]), students)
