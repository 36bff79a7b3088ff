"""The label as `compress` read it, so that new rows can be read alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from infobound.data.checks import Array, as_frame
from infobound.data.errors import InputError
from infobound.data.levels import as_text, skeleton
from infobound.data.schema import Column, kind_of
from infobound.decoders.plans import check_classes
from infobound.decoders.quantisers import Bins
from infobound.decoders.targets import Labels, TargetKind


def _texts(frame: pd.DataFrame) -> list[str]:
    return [" / ".join(map(as_text, row)) for row in frame.astype(object).itertuples(index=False)]


def _dtype(frame: pd.DataFrame) -> str | None:
    values = frame.iloc[:, 0]
    dtype = values.dtype if values.dtype.kind != "O" else pd.Series(values.tolist()).dtype
    return (
        str(getattr(dtype, "numpy_dtype", dtype)) if frame.shape[1] == 1 and dtype.kind in "biufMm" else None
    )


@dataclass(frozen=True)
class Label:
    name: str | None
    """None when the vectors are their own label."""
    kind: TargetKind
    classes: Sequence[str]
    """Those of the training rows, commonest first."""
    columns: Sequence[str]
    dtype: str | None = None
    """Of classes that are no text."""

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
            _dtype(frame.take(labels.examples)) if labels.kind == "class" else None,
        )

    @property
    def typed_classes(self) -> Array:
        """The classes in the type that the label had."""
        texts = pd.Series(list(self.classes), dtype=object)
        if self.dtype is None:
            return np.array(self.classes)
        return (texts == "True" if self.dtype == "bool" else texts.astype(self.dtype)).to_numpy()

    def respelled(self, y: Any) -> pd.DataFrame:
        """New labels. One that differs from a single class in case, spaces or a full stop is that class."""
        frame = as_frame(y, "y")
        if self.kind != "class" or frame.shape[1] > 1:
            return frame
        texts = Column("", "category", tuple(dict.fromkeys(self.classes))).spell(frame.iloc[:, 0])
        copies = Counter(map(skeleton, self.classes))
        alike = {skeleton(name): name for name in self.classes if copies[skeleton(name)] == 1}
        return texts.map(
            {text: alike.get(skeleton(text), text) for text in texts.dropna().unique()}
        ).to_frame()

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
