"""Tell a file's format from its first bytes, whatever its name, and open it."""

import re
from pathlib import Path

from infobound.data.errors import InputError
from infobound.files.arrays import open_arrays
from infobound.files.delimited import open_delimited
from infobound.files.layout import Expected
from infobound.files.options import ReadOptions
from infobound.files.packing import first_unpacked_bytes, zip_format
from infobound.files.source import Source

_SIGNATURES = {
    rb"\x93NUMPY": "npy",
    rb"PAR1\x15": "parquet",
    rb"PK\x03\x04": "zip",
    rb"\xd0\xcf\x11\xe0": "workbook",
    rb"ARROW1\0\0": "feather",
    rb"<stata_dta>|[q-s][\x01\x02]\x01": "stata",
    rb'(\xef\xbb\xbf)?\s*(\[\s*\{\s*|\{ ?)"[^"]*" ?:': "json",
}
_NOT_READ = {
    rb"(\xef\xbb\xbf)?\s*(\[\s*\[|\{\s*[\r\n])": "JSON other than a list of records",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    rb"(?is)(\s*%[^\n]*\n)*\s*@relation\s": "an ARFF file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"\$FL[23]@": "an SPSS file",
    rb"RD[AXB][23]\n|X\n\0\0\0": "an R data file",
    rb"MATLAB [57]\.": "a MATLAB file",
    rb"\x89HDF": "an HDF5 file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"(?s).{8}DUCK.\0": "a DuckDB database",
    rb"(?s).{4}Standard (Jet|ACE) DB": "an Access database",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"ORC[\x00-\x08\x0b-\x1f]|(?s:ORC.{0,16}\0)": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"FEA1\0|\xff{4}": "an Arrow stream or an early Feather file",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|(?s:.{257}ustar)": "a 7z, RAR, LZ4 or tar archive",
}
_BINARY_SUFFIXES = (".npy", ".npz", ".parquet", ".xlsx", ".feather", ".dta")


def find_format(path: Path) -> str:
    """``path`` comes from `ordinary_file`."""
    if path.is_dir():
        return "parquet parts"
    start = first_unpacked_bytes(path)
    if not start:
        raise InputError(f"{path.name} is empty.")
    found = next((name for signature, name in _SIGNATURES.items() if re.match(signature, start)), "text")
    if found == "zip" and (found := zip_format(path)) == "archive":
        raise InputError(f"{path.name} holds a zip archive: unpack it first.")
    if found != "text":
        return found
    for signature, name in _NOT_READ.items():
        if re.match(signature, start):
            raise InputError(f"{path.name} is {name}, which is not read: save the table as CSV or Parquet.")
    if path.suffix.lower() in _BINARY_SUFFIXES:
        raise InputError(f"{path.name} is damaged, or is not the {path.suffix} file that its name says.")
    return found


def open_source(path: Path, options: ReadOptions, expected: Expected, whole: bool) -> Source:
    """``whole`` says that every row will be held in memory, so that the size limits apply."""
    found = find_format(path)
    if found == "text":
        return open_delimited(path, options, expected, whole)
    if found in ("npy", "npz"):
        return open_arrays(path, found == "npy", whole)
    if found == "workbook":
        from infobound.files.workbook import open_workbook

        return open_workbook(path, options, expected)
    from infobound.files.typed import OPENERS

    return OPENERS[found](path, whole)
