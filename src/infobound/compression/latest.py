"""The latest rows of a table, set aside to show what a code fitted on the past keeps later."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from infobound.compression.families.base import Family
from infobound.data.checks import Array, as_frame, no_missing
from infobound.data.errors import InputError
from infobound.data.schema import as_numbers, kind_of
from infobound.information.bound import mutual_information

_SHARE = 0.2
_MAX_ROWS = 100_000


@dataclass(frozen=True)
class Latest:
    frame: pd.DataFrame
    labels: pd.DataFrame
    earlier: Array
    """The rows that are left to fit and test on."""
    note: str

    @classmethod
    def of(cls, time: Any, frame: pd.DataFrame, labels: pd.DataFrame) -> Self:
        column = as_frame(time, "time")
        no_missing(column, "time")
        if column.shape[1] > 1 or kind_of(column.iloc[:, 0]) == "category":
            raise InputError("time must be one column of dates or numbers.")
        times = as_numbers(column.iloc[:, 0])
        later = times[times > times.min()]
        late = times >= max(np.quantile(times, 1 - _SHARE, method="higher"), later.min(initial=np.inf))
        if late.sum() < 2:
            raise InputError("time must set at least two rows after the others, but it barely varies.")
        rows = np.flatnonzero(late)
        note = (
            f"The latest {len(rows):,} rows, from {column.iloc[rows[times[rows].argmin()], 0]} on, were set "
            "aside. The certificate is about the earlier ones."
        )
        rows = rows[:: 1 + len(rows) // _MAX_ROWS]
        return cls(frame.take(rows), labels.take(rows).reset_index(drop=True), np.flatnonzero(~late), note)

    def compare(
        self, family: Family, name: str, estimate: float, kind: str, unit: str
    ) -> list[dict[str, Any]]:
        """A candidate's ``estimate`` from the earlier rows, beside what it keeps on these."""
        variables = family.variables(name, family.encode(self.frame, name))
        target_type = "class" if kind == "class" else "numeric"
        later = mutual_information(variables, self.labels, target_type=target_type, unit=unit).estimate
        return [
            {"rows": rows, f"estimate ({unit})": value}
            for rows, value in (("earlier", estimate), ("latest", later))
        ]
