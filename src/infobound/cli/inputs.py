"""Read a command's FILE, say what was read, and split it into features, target and groups."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from infobound.cli.options import ReadFlags, TableFlags
from infobound.cli.output import note
from infobound.data.errors import InputError
from infobound.files.names import find_column, find_columns, listing

if TYPE_CHECKING:
    import pandas as pd

    from infobound.files.tables import Table

Roles = Mapping[str, Sequence[str] | None] | None
"""Flags such as --hide, with their columns. These stay in X whatever is dropped, and may have no gaps."""


@dataclass(frozen=True)
class FileColumns:
    X: "pd.DataFrame"
    y: Any
    """A series: categorical under --target-type class. A frame for a vector, and None without a target."""
    target: str
    groups: "pd.DataFrame | None"
    weights: "pd.Series | None"
    aside: "pd.Series | None"
    """A column such as --time, which is no feature."""
    reading: dict[str, Any]
    vectors: dict[str, list[str]]
    """The columns of X that came from each 2-D array or list column."""
    source: str
    names: list[str]
    """All that the file has, in its order, since a flag may give a column's position there."""

    def find(self, wanted: str, among: Collection[str]) -> str:
        """The column that a flag names, which must be among these inputs."""
        name = find_column(wanted, self.names, self.source)
        if name not in among:
            raise InputError(f"Column {name!r} is not among the inputs: it is left out or has another role.")
        return name

    def find_all(self, wanted: Sequence[str] | None) -> list[str]:
        """The columns of X that a flag names, with vectors spread out."""
        names = find_columns(wanted or (), self.names, self.source)
        columns = (column for name in names for column in self.vectors.get(name, [name]))
        return [self.find(column, self.X.columns) for column in columns]


def read_file(file: Path, flags: ReadFlags) -> "Table":
    """The whole table, described on standard error. Pass the columns that you use to `Table.require`."""
    from infobound.files.tables import read_table

    table = read_table(file, flags.options, strict=False)
    note(table.describe())
    return table


def name_suspects(data: FileColumns, flags: TableFlags) -> None:
    """Tell the user of columns that look like an id or a leak of the target."""
    from infobound.compression.suspects import suspects_in
    from infobound.decoders.targets import label_frame

    single = data.X.drop(columns=[column for columns in data.vectors.values() for column in columns])
    for remark in suspects_in(single, label_frame(data.y), flags.target_type) if single.shape[1] else ():
        note(remark)


def read_labels(file: Path, flags: ReadFlags, rows: int) -> "pd.Series":
    """A file of one column, with a label for each of so many rows."""
    table = read_file(file, ReadFlags(header=flags.header, missing=flags.missing))
    frame = table.frame
    if frame.shape[1] != 1:
        raise InputError(f"--labels needs a file of one column, and {file.name} has {frame.shape[1]}.")
    if len(frame) != rows:
        hint = ": say with --header or --no-header whether its first line is a label" * (
            abs(len(frame) - rows) == 1
        )
        raise InputError(f"{file.name} has {len(frame):,} labels for {rows:,} rows{hint}.")
    if isinstance(flags, TableFlags) and flags.target_type != "class":
        remedy = "delete those rows from both files, or pass --target-type class if WORD is a class"
        table.require_labels(frame.columns[0], remedy)
    return frame.iloc[:, 0]


def read_inputs(
    file: Path, target: str | None, flags: TableFlags, aside: str | None = None, roles: Roles = None
) -> FileColumns:
    return split_table(read_file(file, flags), target, flags, aside, roles)


def split_table(
    table: "Table", target: str | None, flags: TableFlags, aside: str | None = None, roles: Roles = None
) -> FileColumns:
    names = [*table.reading["columns"], *table.vectors]
    target, aside, weights = (
        None if name is None else find_column(name, names, table.source)
        for name in (target, aside, flags.weights)
    )
    groups = find_columns(flags.groups or (), names, table.source)
    for name in (*groups, aside, weights):
        if target and name == target:
            raise InputError(
                f"Column {target!r} is the target, and cannot also give groups, weights or time."
            )
        if name in table.vectors:
            raise InputError(f"{name!r} holds vectors, but groups, weights or time need a single column.")

    def spread(wanted: Sequence[str]) -> list[str]:
        return [column for name in wanted for column in table.vectors.get(name, [name])]

    used = set(spread([name for name in (target, *groups, aside, weights) if name]))
    filled: list[str] = []
    for flag, given in (roles or {}).items():
        filled += spread(find_columns(given or (), names, table.source))
        if taken := used.intersection(filled):
            raise InputError(f"{flag} needs a column that has no other role, and {min(taken)!r} is not one.")
    dropped = spread(find_columns(flags.drop or (), names, table.source))
    dropped = [name for name in dropped if name not in filled]
    kept = {*(spread(find_columns(flags.keep, names, table.source)) if flags.keep else names), *filled}
    # Copied rows are told by their measurements, which stay in use. A single id does not.
    measured = (
        groups if len(groups) > 1 or any(_has_fractions(table.frame.get(name)) for name in groups) else []
    )
    kept -= used.difference(measured) | set(dropped)
    features = [name for name in table.frame.columns if name in kept]
    if not features:
        raise InputError(
            f"{table.source} has no column left to use{f' besides the target {target!r}' * bool(target)}."
        )
    if blank := sorted(used.union(filled).difference(table.frame.columns)):
        raise InputError(f"Column {blank[0]!r} of {table.source} is blank in every row.")
    # Groups and classes are only told apart, so any text will do for them.
    table.require(filter(None, [*features, aside, weights, None if flags.target_type == "class" else target]))
    if target in table.frame and target not in find_columns(flags.text or (), names, table.source):
        remedy = f"pass --missing WORD --drop-missing if that is a gap, or --text {target!r} if it is a class"
        table.require_labels(str(target), remedy)
    if both := [name for name in groups if name in kept]:
        note(f"The groups' column(s) {listing(both)} are also inputs (--drop leaves a column out).")
    if dropped:
        note(f"Left out {listing(dropped)}.")
    needed = spread([name for name in (target, *groups, weights, aside) if name]) + filled
    frame = labelled_rows(table.frame, list(dict.fromkeys(needed)), flags.drop_missing)
    return FileColumns(
        X=frame[features],
        y=_as_target(frame[table.vectors.get(target, target)], target, flags.target_type) if target else None,
        target=target or "",
        groups=frame[groups] if groups else None,
        weights=frame[weights] if weights else None,
        aside=frame[aside] if aside else None,
        reading={
            **table.reading,
            "target": spread([target] if target else []),
            "groups": groups,
            "weights": weights,
        },
        vectors={
            name: [column for column in columns if column in kept]
            for name, columns in table.vectors.items()
            if kept.intersection(columns)
        },
        source=table.source,
        names=names,
    )


def _has_fractions(values: "pd.Series | None") -> bool:
    return values is not None and values.dtype.kind == "f" and bool((values % 1 > 0).any())


def labelled_rows(frame: "pd.DataFrame", needed: list[str], drop_missing: bool) -> "pd.DataFrame":
    gaps = frame[needed].isna()
    missing = gaps.any(axis=1).to_numpy()
    if not missing.any():
        return frame
    columns = listing(list(gaps.columns[gaps.any()]))
    if missing.all():
        raise InputError(f"No row has a value for {columns}.")
    if not drop_missing:
        raise InputError(
            f"{missing.sum():,} of {len(frame):,} rows have no value for {columns}, first data row "
            f"{missing.argmax() + 1:,}: fill them in, or leave them out with --drop-missing."
        )
    note(f"Dropped {missing.sum():,} of {len(frame):,} rows with no value for {columns}.")
    return frame[~missing].reset_index(drop=True)


def _as_target(y: "pd.Series | pd.DataFrame", name: str, target_type: str) -> "pd.Series | pd.DataFrame":
    if target_type == "class":
        return y.astype("category")
    if target_type == "numeric":
        try:
            return y.astype("float64")
        except (TypeError, ValueError) as error:
            raise InputError(f"--target-type is numeric, but {name!r} does not hold numbers only.") from error
    return y
