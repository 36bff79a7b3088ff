"""Read NumPy's .npy and .npz files, never through pickle."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.files.source import BATCH_CELLS, MAX_BYTES, MAX_CELLS, MAX_COLUMNS, Source, check_size


def read_arrays(path: str | Path) -> dict[str, Array]:
    """The arrays of an .npz file by name, or that of an .npy file, memory-mapped, under the name "x"."""
    path = Path(path)
    try:
        with path.open("rb") as stream:
            if stream.read(2) != b"PK":
                return {"x": np.lib.format.open_memmap(path, mode="r")}
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                assert archive.zip is not None
                check_size(
                    path.name, sum(item.file_size for item in archive.zip.infolist()), MAX_BYTES, "bytes"
                )
                return {name: array for name, array in archive.items() if isinstance(array, np.ndarray)}
    except InputError:
        raise
    except (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path.name} is damaged, or holds Python objects, which are not read: "
            "save plain arrays (text as array.astype(str))."
        ) from error


def _arrow(array: Array) -> pa.Array:
    """One column: of values, or of fixed-size lists for a 2-D array."""
    if array.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(_arrow(array.reshape(-1)), array.shape[1])
    if array.dtype.kind == "S":
        array = np.char.decode(array, errors="replace")
    elif array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    elif array.dtype.kind == "f" and array.dtype.itemsize not in (4, 8):
        array = array.astype(np.float32 if array.dtype.itemsize < 4 else np.float64)
    return pa.array(array.astype(array.dtype.newbyteorder("="), copy=False))


def array_table(array: Array) -> pa.Table:
    """A 1-D or 2-D array as the columns x0, x1, ..."""
    columns = np.ascontiguousarray(array.reshape(len(array), -1).T)
    return pa.table({f"x{i}": _arrow(column) for i, column in enumerate(columns)})


def table_arrays(path: Path, bare: bool) -> tuple[dict[str, Array], list[str]]:
    """The arrays of a file that has one row in each for every case, and notes on those left out."""
    arrays = read_arrays(path)
    if bare and arrays["x"].dtype.names:
        arrays = {name: arrays["x"][name] for name in arrays["x"].dtype.names}
    notes = [f"Left out {name!r}, a single value." for name, array in arrays.items() if array.ndim == 0]
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    if not arrays or not all(array.size for array in arrays.values()):
        raise InputError(f"{path.name} has no rows.")
    first = next(iter(arrays))
    for name, array in arrays.items():
        label = path.name if len(arrays) == 1 else f"Array {name!r} of {path.name}"
        if array.ndim > 2 or array.dtype.kind not in "biufUSMm":
            raise InputError(
                f"{label} must be a 1-D or 2-D array of real numbers or text, "
                f"not {array.dtype} of shape {array.shape}."
            )
        if len(array) != len(arrays[first]):
            raise InputError(f"{label} has {len(array):,} rows but {first!r} has {len(arrays[first]):,}.")
        check_size(label, array[0].size, MAX_COLUMNS, "columns")
    return arrays, notes


def open_arrays(path: Path, bare: bool, whole: bool) -> Source:
    """``bare`` is an .npy file rather than an .npz."""
    arrays, notes = table_arrays(path, bare)
    rows = len(next(iter(arrays.values())))
    cells = sum(array.size for array in arrays.values())
    if whole:
        check_size(path.name, cells, MAX_CELLS, "cells")
    unnamed = bare and list(arrays) == ["x"]
    step = BATCH_CELLS * rows // cells + 1

    def batches() -> Iterator[pa.Table]:
        for start in range(0, rows, step):
            # A fresh map for each batch lets go of the pages already read.
            current = table_arrays(path, bare)[0] if bare else arrays
            parts = {name: array[start : start + step] for name, array in current.items()}
            if unnamed:
                yield array_table(parts["x"])
            else:
                yield pa.table({n: _arrow(p[:, 0] if p.shape[1:] == (1,) else p) for n, p in parts.items()})

    return Source(batches(), named=not unnamed, notes=notes)
