"""`review_rows`: the check that every job makes before it certifies."""

from dataclasses import replace

import numpy as np
import pandas as pd

from infobound.data.checks import Array, row_codes
from infobound.data.errors import InputError
from infobound.data.sampling import Sampling
from infobound.dependence.coded import (
    MANY,
    WINDOW,
    CodedColumn,
    CodedRows,
    Symptom,
    classes_of_numbers,
    windows,
)
from infobound.dependence.neighbours import find_near_repeats
from infobound.dependence.order import OrderedRows, find_order, rows_at_cuts, runs_across_cuts
from infobound.dependence.repeats import find_repeats
from infobound.dependence.stretches import left_out_nats
from infobound.measures.units import nats_per

_MOST_ROWS = 4096 * WINDOW
_MOST_ROWS_OF_A_CODE = 32 * WINDOW
"""One column of codes is counted so quickly that reading more of it would cost more than the job."""
_NOTHING_SURVIVES = "no information survives when whole stretches are left out"
_REMEDY_FOR_SERIES = (
    "If the rows come from many customers or separate series, pass as groups a column that tells those "
    "apart. Blocks of one series are not independent: certify its changes from row to row instead"
)


def _rows_to_read(frame: pd.DataFrame, groups: Array | None, rows: Array | None) -> Array | None:
    """Of ``rows``, the first of each group, and of very many only some runs. None stands for all."""
    if groups is not None:
        rows = np.arange(len(frame)) if rows is None else rows
        rows = rows[~pd.Index(groups[rows]).duplicated()]
    count = len(frame) if rows is None else len(rows)
    if count <= _MOST_ROWS_OF_A_CODE:
        return rows
    is_code = frame.shape[1] == 1 and frame[frame.columns[0]].dtype.kind != "f"
    most = _MOST_ROWS_OF_A_CODE if is_code else _MOST_ROWS
    if count <= most:
        return rows
    return windows(count, most) if rows is None else rows[windows(count, most)]


def _in_runs(sample: CodedRows) -> tuple[tuple[str, ...], ...]:
    """Columns whose values come in runs, as a customer's id does when the rows are sorted by customer."""
    columns = [c for c in sample.fine if not c.tells_time and (c.values[1:] == c.values[:-1]).mean() > 0.4]
    return tuple((column.name,) for column in sorted(columns, key=lambda c: (not c.is_id, c.distinct)))


def _examine(
    frame: pd.DataFrame, labels: pd.DataFrame, groups: Array | None, rows: Array | None
) -> Symptom | float | None:
    """A reason to withhold, or the left-out nats of a series whose information survives, or None."""
    if groups is not None and (cuts := rows_at_cuts(groups if rows is None else groups[rows])) is not None:
        # One row from each of a few long blocks is too little to show a series, but their seams show it.
        seams = CodedRows.of(frame, labels, cuts if rows is None else rows[cuts])
        if runs_across_cuts(seams):
            series = CodedRows.of(frame, labels, _rows_to_read(frame, None, rows))
            cause = f"each takes up where the last left off, and {_NOTHING_SURVIVES}"
            return left_out_nats(series.in_windows) or Symptom(cause, _REMEDY_FOR_SERIES)
    found = _examine_sample(CodedRows.of(frame, labels, _rows_to_read(frame, groups, rows)))
    if groups is not None and isinstance(found, Symptom):
        return replace(found, cause=f"even with one row from each, {found.cause}")
    return found


def _examine_sample(sample: CodedRows) -> Symptom | float | None:
    if len(sample) < MANY or sample.shares.max() == 1:
        return None
    if found := find_repeats(sample):
        return found
    ordered = find_order(sample)
    if not isinstance(ordered, OrderedRows):
        return ordered or find_near_repeats(sample)
    if nats := left_out_nats(ordered.sample):
        return find_near_repeats(sample) or nats
    return Symptom(
        f"{ordered.order}, neighbouring rows are alike in the label and in other columns, and "
        f"{_NOTHING_SURVIVES}",
        _REMEDY_FOR_SERIES,
        _in_runs(sample),
    )


def _remedy(found: Symptom, frame: pd.DataFrame, labels: pd.DataFrame, rows: Array | None) -> str:
    """Columns are named as groups only if the table passes the check with them."""
    for names in found.groups[:3]:
        if not isinstance(_examine(frame, labels, row_codes(frame[list(names)]), rows), Symptom):
            listed = f"column {names[0]!r}" if len(names) == 1 else f"columns {list(names)}"
            return f"Pass the {listed} as groups (--groups {','.join(names)})"
    return found.remedy


def passes_as_it_is(name: str, codes: Array, labels: Array) -> bool:
    """Whether `review_rows` would find nothing in a short column of integers and its label.

    It spares the data frames, which take longer to make than such a check does.
    """
    if len(codes) > _MOST_ROWS_OF_A_CODE:
        return False
    sample = CodedRows((CodedColumn(name, "number", codes),), classes_of_numbers(labels))
    return _examine_sample(sample) is None


def review_rows(
    frame: pd.DataFrame | None,
    labels: pd.DataFrame,
    groups: Array | None = None,
    *,
    independent: bool = False,
    unit: str = "nats",
    rows: Array | None = None,
) -> Sampling:
    """What a certificate from these rows may say about how they were drawn, or why none may be given.

    The check may read every row, since withholding a certificate cannot raise the miss rate.

    Args:
        frame: The columns that the job reads, in the user's order of rows. None where the label is a
            function of the input, so that related rows cannot make information up.
        groups: From `group_codes`. It is then the groups that must be independent.
        rows: The rows that the job uses, in time order, if that is not all of them as they stand.
    """
    if not isinstance(independent, bool | np.bool_):
        raise InputError(f"independent must be True or False, not {independent!r}.")
    sampling = Sampling(grouped=groups is not None, vouched=bool(independent), unit=unit)
    if independent or frame is None or (found := _examine(frame, labels, groups, rows)) is None:
        return sampling
    if not isinstance(found, Symptom):
        return replace(sampling, left_out=found / nats_per(unit))
    return replace(
        sampling,
        withheld=f"the {sampling.units} are not independent: {found.cause}. "
        f"{_remedy(found, frame, labels, rows)}. If you know that they are independent, say so with "
        "independent=True (--independent).",
    )
