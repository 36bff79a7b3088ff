"""Open a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from infobound.data.errors import InputError
from infobound.files.names import column_names
from infobound.files.source import BATCH_CELLS, MAX_CELLS, MAX_COLUMNS, Source, check_size


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} is a damaged or incomplete Parquet file.") from error


def open_parquet(path: Path, whole: bool) -> Source:
    with _opened(path) as file:
        about = file.metadata
    check_size(path.name, about.num_columns, MAX_COLUMNS, "columns")
    groups = map(about.row_group, range(about.num_row_groups))
    cells = sum(group.column(i).num_values for group in groups for i in range(about.num_columns))
    if whole:
        check_size(path.name, cells, MAX_CELLS, "cells")

    def batches() -> Iterator[pa.Table]:
        with _opened(path) as file:
            for batch in file.iter_batches(BATCH_CELLS * about.num_rows // max(cells, 1) + 1):
                # pandas stores row labels that have no name under such names.
                kept = [
                    i for i, name in enumerate(batch.schema.names) if not name.startswith("__index_level_")
                ]
                yield pa.table(
                    [batch.column(i) for i in kept], column_names([batch.schema.names[i] for i in kept])
                )

    return Source(batches())
