"""Columns and rows that make a table mislead."""

import numpy as np
import pandas as pd

from infobound.compression.families.screening import Screening
from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import as_numbers, kind_of
from infobound.data.streams import Streams
from infobound.decoders.table_plan import column_values, plan_table
from infobound.decoders.targets import Target, read_target
from infobound.dependence.coded import ID_NAME
from infobound.measures.plugin import entropy

_MIN_ROWS = 30
_JUDGED_ROWS = 10_000
_JUDGED_COLUMNS = 100
_SCREENED_ROWS = 300


def _unlike_ids(frame: pd.DataFrame) -> pd.Index:
    """Number columns whose first rows hold a fraction or a repeat. A wide table's are found all at once."""
    head = frame.iloc[:200].select_dtypes("number", exclude="timedelta")
    values = np.sort(head.to_numpy(np.float64, na_value=np.nan), axis=0)
    repeats = (values[1:] == values[:-1]) & (np.abs(values[1:]) < 2**53)
    return head.columns[repeats.any(axis=0) | (values != np.rint(values)).any(axis=0)]


def id_columns(frame: pd.DataFrame, positions: Array, rows: int) -> list[str]:
    """Columns that name or count rows. ``positions`` places the frame's rows among all ``rows``.

    In a file sorted by its label a row number predicts the label perfectly, and nothing for new rows.
    """
    found = []
    for name in frame.columns.difference(_unlike_ids(frame), sort=False) if len(frame) >= _MIN_ROWS else ():
        values = frame[name]
        if kind_of(values) == "date" or not values.iloc[:200].is_unique:
            continue
        if kind_of(values) == "number":
            numbers = as_numbers(values)
            if not np.isfinite(numbers).all() or (numbers != np.rint(numbers)).any():
                continue
            steps = np.diff(numbers[np.argsort(positions)])
            if not (np.ptp(numbers) < 1.5 * rows or (steps > 0).all() or ID_NAME.search(str(name))):
                continue
        if values.is_unique:
            found.append(str(name))
    return found


def _linear_leak(frame: pd.DataFrame, y: Array) -> list[str]:
    """Columns of which a numeric label is an exact weighted sum."""
    numbers = frame.select_dtypes("number").astype(np.float64)
    numbers = numbers.loc[:, np.isfinite(numbers).all() & (numbers.max() > numbers.min())]
    if not 0 < numbers.shape[1] < len(frame) / 3:
        return []
    scaled, y = (numbers / numbers.abs().max()).to_numpy(), y / np.abs(y).max()
    scaled, y = (scaled - scaled.mean(axis=0)) / scaled.std(axis=0), (y - y.mean()) / y.std()
    weights = np.linalg.lstsq(scaled, y)[0]
    return list(numbers.columns[np.abs(weights) > 0.01]) if np.std(y - scaled @ weights) < 0.005 else []


def warnings_about(frame: pd.DataFrame, target: Target) -> list[str]:
    frame, y = frame.iloc[:_JUDGED_ROWS], target.values[:_JUDGED_ROWS]
    if len(frame) < _MIN_ROWS or target.kind == "vector" or y.min() == y.max():
        return []
    leaks, notes, likeliest = [], [], frame
    if frame.shape[1] > _JUDGED_COLUMNS:
        likeliest = frame[Screening.of(frame.iloc[:_SCREENED_ROWS], target).strongest(_JUDGED_COLUMNS)]
    if target.kind == "numeric":
        ranks = likeliest.select_dtypes("number").rank()
        ranks = ranks.loc[:, ranks.max() > ranks.min()]
        close = ranks.columns[ranks.corrwith(pd.Series(y, frame.index).rank()).abs() > 0.985]
        leaks = list(
            dict.fromkeys([*close, *_linear_leak(frame if frame.shape[1] < len(y) / 3 else likeliest, y)])
        )
    else:
        sample, whole = Target("class", y, target.streams), entropy(np.bincount(y))
        for name in likeliest.columns:
            if plan_table(*column_values(frame[[name]]), sample, len(y)).forecast.estimate > 0.93 * whole:
                leaks.append(name)
    if leaks:
        notes.append(
            f"Possible leak: the target follows almost exactly from {', '.join(map(repr, leaks))}. "
            "Drop what would not be known before the target is."
        )
    if named := [name for name in frame.columns if ID_NAME.search(name) and frame[name].nunique() > 50]:
        notes.append(
            f"{named[0]!r} looks like an id. If rows that share one are related, declare it as groups."
        )
    return notes


def suspects_in(frame: pd.DataFrame, labels: pd.DataFrame, target_type: str) -> list[str]:
    """Notes for a job that uses its columns as they are, whatever these say."""
    streams = Streams.of(0)
    rows = streams("suspects").permutation(len(frame))[:_JUDGED_ROWS]
    sample = frame.take(rows)
    notes = [
        f"{name!r} looks like a row id: drop it unless it means something."
        for name in id_columns(sample, rows, len(frame))
    ]
    return notes + warnings_about(
        sample, Target(*read_target(labels.take(rows), len(rows), target_type), streams)
    )


def copied_rows(frame: pd.DataFrame) -> list[str]:
    """A note if many rows repeat although their values are too varied to repeat by chance."""
    frame = frame.iloc[: 10 * _JUDGED_ROWS, :: 1 + frame.shape[1] // 48]
    copies = int(frame.duplicated().sum())
    if copies <= len(frame) / 50 or frame.nunique().max() <= max(100, 0.5 * (len(frame) - copies)):
        return []
    return [
        f"{copies / len(frame):.0%} of the rows are exact copies of others. Unless each is a draw of its "
        "own, pass the columns as groups."
    ]


def screen_columns(
    frame: pd.DataFrame, positions: Array, rows: int, target: Target, keep_ids: bool
) -> tuple[list[str], list[str]]:
    """The columns to leave out, and notes on those and on others that may mislead."""
    ids = id_columns(frame, positions, rows)
    listed = ", ".join(map(repr, ids))
    if keep_ids or not ids:
        return [], [f"Kept although it looks like a row id: {listed}."] * bool(ids) + warnings_about(
            frame, target
        )
    if len(ids) == frame.shape[1]:
        raise InputError(f"Every column looks like a row id ({listed}); keep_ids (--keep-ids) uses them.")
    note = f"Left out as a row id: {listed}. Use keep_ids=True (--keep-ids) if that is wrong."
    return ids, [note, *warnings_about(frame.drop(columns=ids), target)]
