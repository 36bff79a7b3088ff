"""`Result`: a subclass says what it found, and inherits how that is printed, shown and saved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, final

from infobound.results.console import for_console
from infobound.results.page import Section, render

if TYPE_CHECKING:
    from infobound.files.folder import SavedFolder


class Result(ABC):
    """What a call found. Subclasses are dataclasses with ``repr=False``."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The heading of the report."""

    @property
    def kind(self) -> str:
        """Tells `infobound.load` which class opens the saved folder."""
        return "report"

    @property
    @abstractmethod
    def statement(self) -> str:
        """The finding in a sentence or two, claiming no more than was proved."""

    @property
    def opening(self) -> str:
        """What was found, in plain words. A page that has this opens with it, and the statement follows."""
        return ""

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know besides. They are printed with the statement, and head the report."""
        return ()

    def assumptions(self) -> list[str]:
        """What the statement rests on."""
        return []

    def sections(self) -> list[Section]:
        """The tables and figures that follow the statement, in the terminal and in the report."""
        return []

    def record(self) -> dict[str, Any]:
        """The result as plain data. By default, its fields."""
        return asdict(self)  # type: ignore[call-overload]

    def files(self) -> tuple[dict[str, Any], Mapping[str, bytes | Path]]:
        """What `restore` needs besides the record: more entries for the certificate, and files by name."""
        return {}, {}

    @classmethod
    def restore(cls, saved: "SavedFolder") -> Self:
        """The result in a folder that `save` wrote."""
        return cls.from_dict(saved.certificate)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """A field that is newer than the record takes its default."""
        names = [field.name for field in fields(cls)]  # type: ignore[arg-type]
        return cls(**{name: record[name] for name in names if name in record})

    def to_dict(self) -> dict[str, Any]:
        """The statement and its figures, ready for JSON."""
        return {"statement": self.statement, **self.record()}

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the certificate and an offline report, with all that `infobound.load` needs.

        An earlier result in ``folder`` is replaced only with ``force``.
        """
        from infobound.files.folder import write_folder

        sections, (entries, files) = self._page_sections(), self.files()
        page = render(self.title, self.statement, sections, self.assumptions(), opening=self.opening)
        figures = {section.file: section.image for section in sections if section.file}
        certificate = {"kind": self.kind, **self.to_dict(), **entries}
        write_folder(folder, certificate, {**files, **figures, "report.html": page.encode()}, force=force)

    def _page_sections(self) -> list[Section]:
        notes = [Section("Take care", "\n\n".join(self.notes), leads=True)] if self.notes else []
        return [*notes, *self.sections()]

    def text(self) -> str:
        """What printing shows."""
        return "\n".join([self.statement, *(f"Note: {note}" for note in self.notes)])

    @final
    def __str__(self) -> str:
        return for_console(self.text())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        sections = self._page_sections()
        return render(self.title, self.statement, sections, self.assumptions(), True, self.opening)
