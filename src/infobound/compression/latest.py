"""The latest rows of a table, set aside to show what a code fitted on the past keeps later."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from infobound.compression.families.base import Family
from infobound.data.checks import as_frame
from infobound.data.holdout import Holdout
from infobound.information.bound import mutual_information

_MAX_ROWS = 100_000


@dataclass(frozen=True)
class Latest:
    frame: pd.DataFrame
    labels: pd.DataFrame
    note: str

    @classmethod
    def of(cls, holdout: Holdout, time: Any, frame: pd.DataFrame, labels: pd.DataFrame) -> Self:
        start, rows = as_frame(time, "time").iloc[holdout.latest[0], 0], holdout.unseen_latest()[:_MAX_ROWS]
        start = start.date() if isinstance(start, pd.Timestamp) and start == start.normalize() else start
        note = (
            f"The latest {len(holdout.latest):,} rows, from {start} on, were set aside. The certificate is "
            "about the earlier ones."
        )
        if holdout.grouped:
            note += f" Their figure takes one row from each of {len(rows):,} groups that did not train."
        return cls(frame.take(rows), labels.take(rows), note)

    def compare(
        self, family: Family, name: str, estimate: float, kind: str, unit: str
    ) -> list[dict[str, Any]]:
        """A candidate's ``estimate`` from the earlier rows, beside what it keeps on these."""
        later = None
        if len(self.frame) > 1:
            variables = family.variables(name, family.encode(self.frame, name))
            later = mutual_information(
                variables.set_axis(self.labels.index),
                self.labels,
                target_type="class" if kind == "class" else "numeric",
                unit=unit,
                independent=True,  # only the estimate is used
            ).estimate
        return [
            {"rows": rows, f"estimate ({unit})": value}
            for rows, value in (("earlier", estimate), ("latest", later))
        ]
