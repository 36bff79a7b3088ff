"""One reader for tables in every format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from infobound.data.checks import as_frame
from infobound.data.schema import kind_of
from infobound.files.arrays import read_arrays
from infobound.files.options import ReadOptions

__all__ = ["ReadOptions", "Table", "read_arrays", "read_table"]


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    source: str
    notes: tuple[str, ...] = ()
    """Sentences on what was skipped, assumed or taken as missing."""
    reading: dict[str, Any] = field(default_factory=dict)
    """How each column was read, as JSON, so that later files can be read the same way."""
    vectors: dict[str, list[str]] = field(default_factory=dict)
    """The columns that each 2-D array or list column was spread over."""

    def describe(self) -> str:
        return f"Read {len(self.frame):,} rows and {self.frame.shape[1]:,} columns from {self.source}."


def read_table(path: str | Path, options: ReadOptions | None = None) -> Table:
    options = options or ReadOptions()
    path = Path(path)
    if path.suffix == ".npy":
        frame = as_frame(read_arrays(path)["x"], path.name)
    elif path.suffix == ".parquet":
        frame = pd.read_parquet(path)
    else:
        header = None if options.header is False else 0
        frame = pd.read_csv(path, sep=options.separator, header=header, engine="python")
        frame = frame.add_prefix("x") if header is None else frame
    reading = {"columns": {name: {"kind": kind_of(frame[name])} for name in frame.columns}}
    return Table(frame, path.name, (), reading)
