"""Read a file of any length in batches, with its columns read as they were when a model was fitted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from infobound.data.changes import ChangeWatch
from infobound.data.errors import InputError
from infobound.data.schema import Column
from infobound.files.cells import is_usable, plain, tidy, to_frame
from infobound.files.filler import data_rows
from infobound.files.fitted import Reading, RowReader, find_by_name, rule_of
from infobound.files.formats import open_source
from infobound.files.layout import Expected
from infobound.files.names import column_names, listing, quoted
from infobound.files.options import ReadOptions
from infobound.files.packing import ordinary_file
from infobound.files.source import UNTYPED, Source, is_list, spread
from infobound.files.vectors import written_vectors

_JUDGED_ROWS = 20


@dataclass(frozen=True)
class Batch:
    cells: pa.Table
    """Every column, as it is in the file."""
    frame: pd.DataFrame
    """The fitted columns, under their fitted names."""
    sources: tuple[str, ...]
    """The cells' columns that the fitted ones came from."""

    def with_columns(
        self, columns: Mapping[str, Any] | pd.DataFrame, without: Sequence[str] = ()
    ) -> pa.Table:
        """The cells followed by more columns. One whose name is taken gains .2, so nothing is replaced."""
        table = self.cells.drop_columns(list(without))
        names = column_names([*table.column_names, *map(str, columns)])[table.num_columns :]
        for name, (_, values) in zip(names, columns.items(), strict=True):
            table = table.append_column(name, pa.array(values, from_pandas=True))
        return table


def stream_table(
    path: str | Path,
    options: ReadOptions | None,
    columns: Sequence[Column],
    reading: Reading | None = None,
    *,
    allow_changes: bool = False,
    skip_filler: bool = False,
    tell: Callable[[str], object] = lambda note: None,
) -> Iterator[Batch]:
    """Every row of a file, in order. If a column has evidently changed, `InputError` follows the last batch.

    Args:
        columns: The fitted columns that are needed, in the fitted order.
        reading: `Table.reading` of the file that was fitted, if there was one.
        allow_changes: Only ``tell`` of a column that is evidently in another unit or spelling.
        skip_filler: Leave out blank rows and a total at the foot, as at fitting.
        tell: Takes each note on what was skipped or assumed.
    """
    options, reading = options or ReadOptions(), reading or {}
    names, watch = [column.name for column in columns], ChangeWatch(columns)
    with ordinary_file(Path(path)) as file:
        source = open_source(file, options, Expected(names, reading.get("header")), whole=False)
        reader = RowReader(columns, reading, options, source.separator, allow_changes)
        places, told_of_empty = None, False
        for cells in _tables(source, reader.missing, skip_filler, tell):
            found, origins = _single_values(cells, names)
            if places is None:
                places = _find_places(file.name, source, found, names, reading)
            if lost := [p for p in places.values() if p not in found or not is_usable(found[p].type)]:
                raise InputError(
                    f"{file.name} has no single value for {listing(lost)} in some rows after row "
                    f"{reader.rows:,}."
                )
            raw = to_frame({name: plain(found[place]) for name, place in places.items()}, packed_text=True)
            frame = reader.read(raw if places else pd.DataFrame(index=range(cells.num_rows)))
            watch.add(frame)
            if not told_of_empty and (empty := _first_empty_row(frame, columns)) is not None:
                row, told_of_empty = reader.rows - len(frame) + empty + 1, True
                tell(f"Rows with no value in any fitted column are kept, from data row {row:,}.")
            for note in _surprises(frame, columns) if len(frame) == reader.rows else ():
                tell(note)
            if not source.typed:
                labels = {places[column.name] for column in columns if column.kind == "category"}
                fields = [f if f.name in labels else f.with_metadata(UNTYPED) for f in cells.schema]
                cells = pa.Table.from_arrays(cells.columns, schema=pa.schema(fields))
            yield Batch(cells, frame, tuple(dict.fromkeys(origins.get(p, p) for p in places.values())))
        if places is None:
            raise InputError(f"{file.name} has no rows of data.")
    if not allow_changes:
        watch.stop_if_changed()
    for change in watch.changes():
        tell(change)


def _tables(
    source: Source, missing: Sequence[str], skip_filler: bool, tell: Callable[[str], object]
) -> Iterator[pa.Table]:
    """The batches that have rows, under the file's own headers."""
    filled = (cells for cells in source.batches if cells.num_rows)
    for cells, following in pairwise(chain(filled, [None])):
        assert cells is not None
        cells = cells.rename_columns([source.headers.get(name, name) for name in cells.column_names])
        if skip_filler and not source.typed:
            tidied = {name: tidy(cells[name], missing) for name in cells.column_names}
            cells = cells.filter(data_rows(tidied, source.notes, at_foot=following is None))
        while source.notes:
            tell(source.notes.pop(0))
        if cells.num_rows:
            yield cells


def _single_values(cells: pa.Table, fitted: Sequence[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The columns with vectors spread out beside them, and the column that each new one came from."""
    columns = dict(zip(cells.column_names, cells.columns, strict=True))
    spread_at_fitting = {name.rpartition("_")[0] for name in set(fitted) - set(columns)}
    origins: dict[str, str] = {}
    for header, name in zip(cells.column_names, column_names(cells.column_names), strict=True):
        values = columns[header]
        if name in spread_at_fitting and (lists := written_vectors(values)) is not None:
            values = lists
        if is_list(values.type):
            parts = spread(name, values)
            origins |= dict.fromkeys(parts.keys() - columns.keys(), header)
            columns = parts | columns
    return columns, origins


def _gaps(frame: pd.DataFrame, column: Column) -> pd.Series:
    values = frame[column.name]
    return (column.spell(values) if column.kind == "category" else values).isna()


def _first_empty_row(frame: pd.DataFrame, columns: Sequence[Column]) -> int | None:
    for column in columns:
        frame = frame[_gaps(frame, column)]
        if frame.empty:
            return None
    return int(frame.index[0]) if columns else None


def _surprises(frame: pd.DataFrame, columns: Sequence[Column]) -> list[str]:
    """Signs that a column was emptied or has many new values, which need not stop the job."""
    if len(frame) < _JUDGED_ROWS:
        return []
    blank = [column.name for column in columns if _gaps(frame, column).all()]
    notes = [f"The first {len(frame):,} rows have no value for {listing(blank)}."] if blank else []
    for column in (column for column in columns if column.levels):
        values = column.spell(frame[column.name]).dropna()
        new = values[~values.isin(column.levels)]
        if len(new) > len(frame) / 10:
            notes.append(
                f"{len(new) / len(frame):.0%} of the first {len(frame):,} rows have a value for "
                f"{column.name!r} that was rare or absent at fitting, such as {quoted(new.iloc[0])}."
            )
    return notes


def _find_places(
    file: str, source: Source, columns: dict[str, Any], fitted: list[str], reading: Reading
) -> dict[str, str]:
    if source.named and (reading.get("header", True) or not set(columns).isdisjoint(fitted)):
        return find_by_name(file, list(columns), fitted, reading)
    found = [name for name in columns if name not in source.row_labels]
    ends_blank = source.separator is not None and not pc.count(tidy(columns[found[-1]])).as_py()
    return _find_by_position(file, found, ends_blank, fitted, reading)


def _find_by_position(
    source: str, found: list[str], ends_blank: bool, fitted: list[str], reading: Reading
) -> dict[str, str]:
    """Without names, a file must be laid out as the fitted one, with or without its target.

    In either file, a blank last column may be no more than a separator at the end of each line.
    """
    recorded = list(reading.get("columns", ()))
    meanings = [found, found[:-1]] if ends_blank else [found]
    fitted_blank = bool(recorded) and rule_of(reading, recorded[-1]).get("kind") == "blank"
    if fitted_blank and (ends_blank or len(recorded) > len(found)):
        recorded, meanings = recorded[:-1], meanings[-1:]
    unlabelled = [name for name in recorded if name not in reading.get("target", ())]
    layouts = [names for names in (recorded, unlabelled, fitted) if set(fitted) <= set(names)]
    by_width = {len(names): {name: at for at, name in enumerate(names)} for names in reversed(layouts)}
    matches = {
        tuple(columns[by_width[len(columns)][name]] for name in fitted)
        for columns in meanings
        if len(columns) in by_width
    }
    if len(matches) == 1:
        return dict(zip(fitted, matches.pop(), strict=True))
    if matches:
        raise InputError(
            f"The lines of {source} end in a separator, which may or may not leave a blank last column: "
            f"remove it, or add a header that names {listing(fitted)}."
        )
    raise InputError(
        f"{source} has {len(found):,} column(s) without the fitted names, but the model needs "
        f"{' or '.join(map(str, reversed(by_width)))}, or a header that names {listing(fitted)}."
    )
