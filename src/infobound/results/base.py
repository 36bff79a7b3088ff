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
    """What a call found: the base of every result.

    Printing a result shows its `statement` and `notes`, and a notebook shows its whole report. `to_dict`
    gives it as plain data, and `save` writes it to a folder.

    The other members serve a new kind of result, which is a dataclass with ``repr=False``. It overrides
    `title` and `statement`, and may override `kind`, `opening`, `sections`, `text`, `record`, `from_dict`,
    `files` and `restore`.

    Examples
    --------
    >>> import infobound as ib
    >>> result = ib.select({"small": ib.Scores([1] * 480 + [0] * 20)}, floor=0.9)
    >>> isinstance(result, ib.Result)
    True
    >>> result.statement
    "Certified: 'small' keeps a mean score ≥ 0.9 ..."
    >>> result.to_dict()["delta"]
    0.05
    """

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
        """What the statement rests on.

        Returns
        -------
        list of str
            A sentence or two for each assumption, as the report lists them.
        """
        return []

    def sections(self) -> list[Section]:
        """For subclasses: what follows the statement, in the terminal and in the report.

        Returns
        -------
        list of Section
            Tables and figures, each under a heading.
        """
        return []

    def record(self) -> dict[str, Any]:
        """For subclasses: the result as plain data.

        Returns
        -------
        dict
            By default, its fields.
        """
        return asdict(self)  # type: ignore[call-overload]

    def files(self) -> tuple[dict[str, Any], Mapping[str, bytes | Path]]:
        """For subclasses: what `restore` needs besides the record.

        Returns
        -------
        tuple of dict
            More entries for the certificate, and files by name.
        """
        return {}, {}

    @classmethod
    def restore(cls, saved: "SavedFolder") -> Self:
        """For subclasses: open what `save` wrote. Users call `infobound.load`.

        Parameters
        ----------
        saved
            The folder, already checked.

        Returns
        -------
        Result
            The result as it was saved.
        """
        return cls.from_dict(saved.certificate)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """For subclasses: rebuild a result from its record.

        Parameters
        ----------
        record
            What `record` gave. A field that is newer than the record takes its default.

        Returns
        -------
        Result
            The result that the record describes.
        """
        names = [field.name for field in fields(cls)]  # type: ignore[arg-type]
        return cls(**{name: record[name] for name in names if name in record})

    def to_dict(self) -> dict[str, Any]:
        """The statement and its figures, as plain data.

        Returns
        -------
        dict
            It is ready for JSON, and is what a command prints with ``--json``.
        """
        return {"statement": self.statement, **self.record()}

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Write the result to a folder: ``certificate.json``, an offline ``report.html``, and any encoder.

        Nothing is pickled. `infobound.load` says which results it can open again.

        Parameters
        ----------
        folder
            Where to write. It must be new or empty, unless it holds an earlier result.
        force
            Replace an earlier result in ``folder``. Other files there stay.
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
        """For subclasses: what printing shows.

        Returns
        -------
        str
            By default, the statement and the notes.
        """
        return "\n".join([self.statement, *(f"Note: {note}" for note in self.notes)])

    @final
    def __str__(self) -> str:
        return for_console(self.text())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        sections = self._page_sections()
        return render(self.title, self.statement, sections, self.assumptions(), True, self.opening)
