"""`load`: open any saved result."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from infobound.data.errors import InputError, needs_extra
from infobound.files.folder import read_folder


def _rebuilt(result: Any, saved: dict[str, Any]) -> Any:
    return result(**{field.name: saved[field.name] for field in fields(result)})


def load(folder: str | Path, *, trunk: Any = None) -> Any:
    """The result saved in ``folder``. A neural encoder with its own trunk needs that module again."""
    saved = read_folder(folder)
    match saved.certificate.get("kind"):
        case "segments" | "rules" | "columns" | "bytes":
            from infobound.compression.result import Compression

            return Compression.load(saved)
        case "selection":
            from infobound.selection.result import Selection

            return Selection.from_dict(saved.certificate)
        case "information":
            from infobound.information.by_column import ColumnInformation

            return _rebuilt(ColumnInformation, saved.certificate)
        case "check":
            from infobound.compression.check import Check

            return _rebuilt(Check, saved.certificate)
        case "posterior":
            from infobound.bayes.regression.posterior import TemperedPosterior

            return TemperedPosterior.restore(saved)
        case "variational":
            with needs_extra("neural"):
                from infobound.neural import saved as encoders
            return encoders.load(saved, trunk)
        case "student":
            with needs_extra("text"):
                from infobound.neural.text import saved as students
            return students.load(saved)
    raise InputError(f"{folder} holds a report and its figures, but nothing to load: see its report.html.")
