"""Open the formats whose files declare their columns: Parquet, Feather, Stata and JSON."""

import codecs
import json
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from infobound.data.errors import InputError
from infobound.files.cells import from_series
from infobound.files.names import column_names, own_headers
from infobound.files.packing import read_unpacked
from infobound.files.source import (
    BATCH_CELLS,
    MAX_BYTES,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_JSON_BYTES,
    Source,
    check_size,
)

_UNNAMED_INDEX = "__index_level_"


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (pa.ArrowException, OSError, ValueError, RecursionError, struct.error) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path.name} is damaged, or cannot be read as {kind} ({reason}).") from error


def _counted_index(schema: pa.Schema, rows: int) -> tuple[str, range] | None:
    """The row labels that pandas keeps as a range in the metadata, unless they merely count from 0."""
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("kind") == "range":
            labels = range(index["start"], index["stop"], index["step"])
            if len(labels) == rows and (index["name"] is not None or labels != range(rows)):
                return f"{_UNNAMED_INDEX}0__" if index["name"] is None else str(index["name"]), labels
    return None


def _source(
    path: Path, schema: pa.Schema, rows: int, batches: Iterable[pa.RecordBatch], whole: bool
) -> Source:
    """Row labels that have no name are no data to fit on, but stay beside the codes of new rows."""
    check_size(path.name, len(schema), MAX_COLUMNS, "columns")
    counted = _counted_index(schema, rows)
    counted = None if counted and counted[0] in schema.names else counted
    stored = [*schema.names, *(counted[:1] if counted else ())]
    named = [at for at, name in enumerate(stored) if not name.startswith(_UNNAMED_INDEX)]
    unnamed = [] if whole else sorted(set(range(len(stored))) - set(named))
    headers = [*(stored[at] for at in named), *["index"] * len(unnamed)]
    names = column_names(headers)

    def tables() -> Iterator[pa.Table]:
        start = 0
        for batch in batches:
            columns = list(batch.columns)
            if counted:
                labels = counted[1][start : start + len(batch)]
                columns.append(pa.array(np.arange(labels.start, labels.stop, labels.step)))
            start += len(batch)
            yield pa.table([columns[at] for at in (*named, *unnamed)], names)

    own = own_headers(headers[: len(named)], names[: len(named)])
    return Source(tables(), headers=own, row_labels=names[len(named) :])


def open_parquet(path: Path, whole: bool) -> Source:
    with _reading(path, "Parquet"), ParquetFile(path) as file:
        about, schema = file.metadata, file.schema_arrow
    check_size(path.name, about.num_columns, MAX_COLUMNS, "columns")
    groups = map(about.row_group, range(about.num_row_groups))
    cells = sum(group.column(i).num_values for group in groups for i in range(about.num_columns))
    if whole:
        check_size(path.name, cells, MAX_CELLS, "cells")

    def batches() -> Iterator[pa.RecordBatch]:
        with _reading(path, "Parquet"), ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from file.iter_batches(BATCH_CELLS * about.num_rows // max(cells, 1) + 1)

    return _source(path, schema, about.num_rows, batches(), whole)


def _open_dataset(path: Path, whole: bool, kind: str) -> Source:
    from pyarrow.dataset import dataset

    with _reading(path, "a folder of Parquet parts" if path.is_dir() else "Feather"):
        data = dataset(path, format=kind, partitioning="hive")
        if not data.files:
            raise InputError(f"{path} is a folder with no Parquet files in it.")
        # Arrow would take the first part's columns for those of all.
        schemas = [data.schema, *(part.physical_schema for part in data.get_fragments())]
        data = data.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
        rows = data.count_rows()
    if whole:
        check_size(path.name, rows * len(data.schema), MAX_CELLS, "cells")

    def batches() -> Iterator[pa.RecordBatch]:
        with _reading(path, kind.title()):
            for part in data.get_fragments():
                yield from part.to_batches(data.schema, batch_size=1 << 14, batch_readahead=1)

    return _source(path, data.schema, rows, batches(), whole)


def open_parquet_parts(path: Path, whole: bool) -> Source:
    if (path / "_delta_log").exists():
        raise InputError(f"{path} is a Delta table, whose parts may hold deleted rows: export it as Parquet.")
    return _open_dataset(path, whole, "parquet")


def open_feather(path: Path, whole: bool) -> Source:
    return _open_dataset(path, whole, "feather")


def _held(path: Path, table: pa.Table, whole: bool) -> Source:
    check_size(path.name, table.num_rows * table.num_columns, MAX_CELLS, "cells")
    return _source(path, table.schema, table.num_rows, table.to_batches(), whole)


def open_stata(path: Path, whole: bool) -> Source:
    check_size(path.name, path.stat().st_size, MAX_BYTES, "bytes")
    with _reading(path, "Stata"):
        frame = pd.read_stata(path, order_categoricals=False)
    for name in frame.select_dtypes("category"):  # Values that have no label stay numbers among the text.
        frame[name] = frame[name].astype(object).map(str, na_action="ignore")
    return _held(path, pa.Table.from_pandas(frame, preserve_index=False), whole)


def open_json(path: Path, whole: bool) -> Source:
    """One record a line, or a list of records. JSON has no dates, so its text is read like a text file's."""
    content = read_unpacked(path, MAX_JSON_BYTES).removeprefix(codecs.BOM_UTF8).strip()
    records: list[Any] = []
    with _reading(path, "a JSON list of records"):
        records += json.loads(content) if content.startswith(b"[") else ()
    for number, line in enumerate(() if records else content.splitlines(), 1):
        with _reading(path, f"one JSON record a line, at line {number:,}"):
            records += [json.loads(line)] if line.strip() else ()
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path.name} holds JSON values that are no records with named fields.")
    names = {name: None for record in records for name in record}
    check_size(path.name, len(names) * len(records), MAX_CELLS, "cells")
    frame = pd.DataFrame(records, columns=list(names), dtype=object)
    table = pa.table({name: from_series(values) for name, values in frame.items()})
    return replace(_held(path, table, whole), typed=False)


OPENERS: dict[str, Callable[[Path, bool], Source]] = {
    "parquet": open_parquet,
    "parquet parts": open_parquet_parts,
    "feather": open_feather,
    "stata": open_stata,
    "json": open_json,
}
