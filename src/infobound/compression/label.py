"""The label as `compress` read it, so that new rows can be read alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array
from infobound.data.errors import InputError
from infobound.data.schema import Column, as_text, kind_of
from infobound.decoders.plans import check_classes
from infobound.decoders.quantisers import Bins
from infobound.decoders.targets import Labels, TargetKind


def _texts(frame: pd.DataFrame) -> list[str]:
    return [" / ".join(map(as_text, row)) for row in frame.astype(object).itertuples(index=False)]


@dataclass(frozen=True)
class Label:
    name: str | None
    """None when the vectors are their own label."""
    kind: TargetKind
    classes: Sequence[str]
    """Those of the training rows, commonest first."""
    columns: Sequence[str]

    @classmethod
    def of(cls, labels: Labels, named: bool) -> "Label":
        check_classes(len(labels.examples))
        frame = labels.frame
        name = "y" if frame.shape[1] > 1 or frame.columns[0] == "x0" else str(frame.columns[0])
        columns = [name] if frame.shape[1] == 1 else list(frame.columns)
        return cls(
            name if named else None,
            labels.kind,
            _texts(frame.take(labels.examples)),
            columns if named else [],
        )

    def levels(self, frame: pd.DataFrame, edges: Sequence[float] | None) -> tuple[Array, int] | None:
        """New labels as levels that were fixed at fitting, and how many such levels there are."""
        if self.kind == "numeric" and edges is not None:
            values = frame.iloc[:, 0]
            numbers = Column(str(self.name), "date" if kind_of(values) == "date" else "number").encode(values)
            return Bins(np.array(edges))(numbers), len(edges) + 1
        if self.kind != "class":
            return None
        texts = frame.iloc[:, 0] if frame.shape[1] == 1 else pd.Series(_texts(frame))
        distinct = tuple(dict.fromkeys(self.classes))
        codes = Column("", "category", distinct).encode(texts).astype(np.int64)
        if (codes == len(distinct)).all():
            raise InputError(f"None of the new labels is a fitted class, such as {self.classes[0]!r}.")
        return codes, len(distinct) + 1

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "classes": list(self.classes), "columns": list(self.columns)}
