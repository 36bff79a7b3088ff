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
    """Open a result that was saved with ``save`` or by a command's ``--out``.

    The files are checked against their checksums, and none of them is run or unpickled.

    Parameters
    ----------
    folder
        The folder that holds ``certificate.json``.
    trunk
        For a `VariationalEncoder` that was trained with your own trunk, whose code is not saved: a module
        built like that one. A copy gets the saved weights, and is checked against stored answers.

    Returns
    -------
    Result
        A `Compression`, `Selection`, `ColumnInformation`, `GroupGap`, `Check`, `Monitoring`,
        `TemperedPosterior`, `VariationalEncoder` or `Distillation`, as it was saved.

    Raises
    ------
    InputError
        If the folder is missing or damaged, or is that of another result, which saves only its report and
        figures.

    Examples
    --------
    >>> import infobound as ib
    >>> ib.select({"small": ib.Scores([1] * 480 + [0] * 20)}, floor=0.9).save("certified")
    >>> ib.load("certified").chosen
    'small'
    """
    saved = read_folder(folder)
    kind = saved.certificate.get("kind", "")
    # Each family of `compress` saves under its own name.
    name = "infobound:Compression" if "by" in saved.certificate else _KINDS.get(kind)
    if name is None:
        raise InputError(
            f"{folder} holds a report and its figures, but nothing to load: see its report.html."
        )
    return resolve_name(name).restore(saved, **({"trunk": trunk} if kind == "variational" else {}))
