"""`load`: open any saved result."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from infobound.data.errors import InputError
from infobound.files.folder import read_folder

# For each kind of folder: its class, which is imported only when needed.
_KINDS = {
    "selection": "infobound:Selection",
    "information": "infobound:ColumnInformation",
    "gap": "infobound:GroupGap",
    "check": "infobound:Check",
    "monitoring": "infobound:Monitoring",
    "posterior": "infobound.bayes:TemperedPosterior",
    "variational": "infobound.neural:VariationalEncoder",
    "student": "infobound.neural:Distillation",
}


def load(folder: str | Path, *, trunk: Any = None) -> Any:
    """The result saved in ``folder``. A neural encoder with its own trunk needs that module again."""
    saved = read_folder(folder)
    kind = saved.certificate.get("kind", "")
    # Each family of `compress` saves under its own name.
    name = "infobound:Compression" if "by" in saved.certificate else _KINDS.get(kind)
    if name is None:
        raise InputError(
            f"{folder} holds a report and its figures, but nothing to load: see its report.html."
        )
    return resolve_name(name).restore(saved, **({"trunk": trunk} if kind == "variational" else {}))
