"""Tell a file's format from its first bytes, whatever its name, and open it."""

import zipfile
from pathlib import Path

from infobound.data.errors import InputError
from infobound.files.arrays import open_arrays
from infobound.files.delimited import open_delimited
from infobound.files.layout import Expected
from infobound.files.options import ReadOptions
from infobound.files.source import Source

_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"PAR1\x15": "parquet",
    b"PK\x03\x04": "zip",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"\x1f\x8b": "gzip",
}
_BINARY_SUFFIXES = (".npy", ".npz", ".parquet", ".xlsx")


def find_format(path: Path) -> str:
    if not path.is_file():
        problem = "is a folder or a pipe, not an ordinary file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}.")
    with path.open("rb") as stream:
        start = stream.read(8)
    if not start:
        raise InputError(f"{path.name} is empty.")
    found = next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), "text")
    if found == "text" and path.suffix.lower() in _BINARY_SUFFIXES:
        raise InputError(f"{path.name} is damaged, or is not the {path.suffix} file that its name says.")
    if found != "zip":
        return found
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except zipfile.BadZipFile as error:
        raise InputError(f"{path.name} is damaged or incomplete.") from error
    if all(member.endswith(".npy") for member in members):
        return "npz"
    if {"[Content_Types].xml", "content.xml"}.isdisjoint(members):
        raise InputError(f"{path.name} is a zip archive: unpack it first.")
    return "workbook"


def open_source(path: Path, options: ReadOptions, expected: Expected, whole: bool) -> Source:
    """``whole`` says that every row will be held in memory, so that the size limits apply."""
    found = find_format(path)
    if found in ("npy", "npz"):
        return open_arrays(path, found == "npy", whole)
    if found == "parquet":
        from infobound.files.parquet import open_parquet

        return open_parquet(path, whole)
    if found == "workbook":
        from infobound.files.workbook import open_workbook

        return open_workbook(path, options, expected)
    return open_delimited(path, found == "gzip", options, expected, whole)
