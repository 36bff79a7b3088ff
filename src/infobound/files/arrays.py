"""Read NumPy's .npy and .npz files, never through pickle."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from infobound.data.checks import Array
from infobound.data.errors import InputError


def read_arrays(path: str | Path) -> dict[str, Array]:
    """The arrays of an .npz file by name, or that of an .npy file, memory-mapped, under the name "x"."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, or holds Python objects rather than plain arrays.") from error
